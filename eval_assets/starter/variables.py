"""The environment variables that a project needs from a repository's secrets."""

import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from eval_assets.config.environment import VARIABLE
from eval_assets.config.project import Project
from eval_assets.config.schema import ModelConfig
from eval_assets.models.endpoints import UNLIKE_A_KEY, has_openais_host

SECRET_NAME = re.compile(r"(?!GITHUB_)[A-Z_]\w*", re.ASCII | re.I)


def secret_names(project: Project) -> list[str]:
    """All but GITHUB_TOKEN, which every job has."""
    found = {name: keys for name, keys in _named(project) if name != "GITHUB_TOKEN"}
    for name, keys in found.items():
        if not SECRET_NAME.fullmatch(name):
            rule = "Use A-Z, digits and _, and start with neither a digit nor GITHUB_."
            raise project.error(f"a variable here has a name that no GitHub secret can have. {rule}", *keys)
    return sorted(found)


def _named(project: Project) -> Iterator[tuple[str, tuple[str, ...]]]:
    texts: dict[tuple[str, ...], list[str | None]] = {}
    for name, model in project.config.models.items():
        if variable := model.api_key_env:
            keys = ("models", name, "api_key_env")
            # A key pasted in place of a name must be neither printed nor written.
            if variable not in os.environ and not UNLIKE_A_KEY.fullmatch(variable):
                cure = "Give the bare name of the variable that holds the key, such as OPENAI_API_KEY."
                raise project.error(f"`api_key_env` is no variable's name. {cure}", *keys)
            yield variable, keys
        else:
            with project.blaming("models", name, "base_url"):
                if _takes_openais_key(model):
                    yield "OPENAI_API_KEY", ("models", name)
        texts["models", name] = [model.base_url, *model.headers.values(), *model.query.values()]
    for name, suite in project.config.suites.items():
        texts["suites", name, "target"] = [suite.target.http, *suite.target.headers.values()]
        texts["suites", name, "gate"] = [suite.gate.baseline_url]
    for place, values in texts.items():
        yield from ((variable, place) for value in values for variable in VARIABLE.findall(value or ""))


def _takes_openais_key(model: ModelConfig) -> bool:
    if model.local or "authorization" in map(str.lower, model.headers):
        return False
    return not model.base_url or has_openais_host(urlsplit(model.base_url.strip()))
