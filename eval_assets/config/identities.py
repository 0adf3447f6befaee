"""A configured model as it is versioned."""

from typing import Any

from eval_assets.config.project import Project
from eval_assets.models.endpoints import hosted_identity
from eval_assets.models.local import local_identity


def model_identity(project: Project, name: str) -> dict[str, Any]:
    model = project.config.models[name]
    with project.blaming("models", name):
        if model.local:
            return {**local_identity(model, project.workspace), "kind": "local"}
        return {**hosted_identity(model), "kind": "hosted"}
