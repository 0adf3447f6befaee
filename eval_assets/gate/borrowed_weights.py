"""Weights that are in no commit, which the base therefore takes from the working tree."""

from eval_assets.models.local_files import borrowed_folder
from eval_assets.runs.suite import Subject


def doubt_about_weights(base: Subject, last_run: Subject | None, measures: bool) -> str | None:
    """Say why borrowed weights cannot stand for the base's, if so.

    `last_run` is the subject of the default branch's latest run, which is the only record of its weights.
    """
    recorded = _folders(last_run) if last_run else {}
    for name, content in _folders(base).items():
        if not borrowed_folder(name, base.access.workspace) or recorded.get(name) == content:
            continue
        if name in recorded:
            return (
                f"Git ignores the weights in {name}, and they have changed since the default branch was last "
                "run, so the base cannot be measured. Put the old ones back, and give the new ones a folder "
                "of their own. To accept them unmeasured, run `eval-assets run` on the default branch."
            )
        if not measures:
            return (
                f"Git ignores the weights in {name}, so it is not known whether they have changed. "
                "Run `eval-assets run` on the default branch with its weights."
            )
    return None


def _folders(subject: Subject) -> dict[str, str]:
    """The hash of each model folder that the subject uses, by its name."""
    models = [subject.model, *subject.model.get("models", ())]
    found = {
        model["local"]: model["files"]
        for model in models
        if isinstance(model, dict) and "local" in model and "files" in model
    }
    if subject.retrieval and "embedding_files" in subject.retrieval:
        found[subject.retrieval["embedding"]] = subject.retrieval["embedding_files"]
    return found
