"""Where a local model's files are: in a folder, in the hub's cache, or still on the hub."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from eval_assets.code.workspace import Workspace
from eval_assets.errors import InputError, RunStopped
from eval_assets.hashing import digest

HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
VOCABULARIES = ["tokenizer.json", "vocab.*", "*.model"]
SMALL_FILES = [
    *VOCABULARIES,
    "*config*.json",
    "*tokens*.json",
    "chat_template.*",
    "merges.txt",
    "modules.json",
    "[0-9]_*/*.safetensors",  # the later layers of a sentence-transformers model
]
WEIGHTS = ["model.safetensors", "pytorch_model.bin"]  # in order of preference


@dataclass(frozen=True)
class ModelSource:
    name: str
    revision: str | None = None
    folder: Path | None = None
    content: str | None = None  # the hash of the folder's files


def find_model(name: str, revision: str | None = None, workspace: Workspace | None = None) -> ModelSource:
    """Tell a folder from a hub name, with no heavy import and no network."""
    roots = [workspace.root if workspace else Path.cwd()]
    if workspace and workspace.origin:
        # Weights are seldom committed, so the checkout of a ref borrows those of the work tree.
        roots.append(workspace.origin / workspace.root.relative_to(workspace.repository))
    for root in roots:
        folder = root / os.path.expanduser(name)
        if not os.path.isdir(folder):
            continue
        if not (folder / "config.json").is_file():
            raise model_error(name, "is a folder with no config.json. Name one that save_pretrained wrote.")
        if revision:
            raise model_error(name, "is a folder, which has no hub revision. Remove `revision`.")
        return ModelSource(name, folder=folder.resolve(), content=_folder_hash(folder.resolve()))
    if not HUB_NAME.fullmatch(name):
        raise model_error(name, "is neither a folder nor a hub name such as google/flan-t5-small. Fix it.")
    return ModelSource(name, revision)


def model_error(name: str, problem: str) -> InputError:
    return InputError(f'the model "{name}" {problem}')


def fetch(source: ModelSource, marker: str) -> Path:
    """The model's folder. The hub is asked only if the cache lacks the model or the file `marker`."""
    if source.folder:
        return source.folder
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(source.name, marker, revision=source.revision)
        if isinstance(cached, str) and has_weights(folder := Path(cached).parent) and has_vocabulary(folder):
            return folder
        return _download(source)
    except errors.GatedRepoError as error:
        raise model_error(source.name, "is gated. Accept its terms on the hub and set HF_TOKEN.") from error
    except errors.RevisionNotFoundError as error:
        raise model_error(source.name, f'has no revision "{source.revision}". Fix `revision`.') from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        cure = "Check the spelling, or set HF_TOKEN if it is private."
        raise model_error(source.name, f"is not a folder and is not on the hub. {cure}") from error
    except errors.LocalEntryNotFoundError as error:
        cure = "Check the spelling and the network, or download the model and name its folder."
        raise model_error(source.name, f"is not cached and the hub did not give it. {cure}") from error
    except Exception as error:  # the hub passes on the faults of whichever HTTP client it uses
        raise RunStopped(f'The download of "{source.name}" broke off: {error}. Run again.') from error


def has_vocabulary(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in VOCABULARIES)


def has_weights(folder: Path) -> bool:
    for name in WEIGHTS:
        index = folder / f"{name}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else [name]
        if all((folder / shard).is_file() for shard in set(shards)):
            return True
    return False


def _download(source: ModelSource) -> Path:
    from huggingface_hub import snapshot_download

    # Weights come last, so an interrupted download never looks complete.
    folder = Path(snapshot_download(source.name, revision=source.revision, allow_patterns=SMALL_FILES))
    for name in WEIGHTS:
        if not has_weights(folder):
            patterns = [name, f"{name}.index.json", name.replace(".", "*-of-*.")]
            snapshot_download(source.name, revision=folder.name, allow_patterns=patterns)
    return folder


def _folder_hash(folder: Path) -> str:
    hashes = {}
    for path in folder.rglob("*"):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            stat = path.stat()
            hashes[relative.as_posix()] = _file_hash(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return digest(hashes)


@cache
def _file_hash(path: Path, stamp: tuple[int, ...]) -> str:
    """Weights run to gigabytes, so a file is read again only under a new `stamp`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
