"""Golden sets and recorded outputs, which may be large. The same bytes are parsed only once."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.hashing import digest
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import DataFile
from eval_assets.datasets.answer_files import read_outputs
from eval_assets.datasets.golden_files import Setting, read_golden
from eval_assets.files.text_files import content_hash
from eval_assets.runs.subject import version_of
from eval_assets.runs.yardstick import Yardstick, require_scorable
from eval_assets.store.calls import Call
from eval_assets.store.work_cache import WorkCache

Parsed = TypeVar("Parsed")
Key = tuple[str, ...]


class ParsedFiles:
    """Reads files for one command, by their content, since both sides of a gate mostly have the same."""

    def __init__(self, cache: WorkCache) -> None:
        self._cache = cache
        self._known: dict[Key, Any] = {}
        self._new: dict[Key, Any] = {}  # those that the cache lacks

    def golden(self, path: Path, file: DataFile, setting: Setting) -> GoldenSet:
        """Read a golden set or a reserve as `read_golden` does."""
        return GoldenSet(*self._parsed(_cases, path, file, tuple[tuple[Case, ...], str], setting))

    def outputs(self, path: Path, file: DataFile) -> tuple[dict[str, Any], str]:
        """Read recorded outputs as the `model` part of a tuple, and give that part's version too."""
        return self._parsed(_outputs, path, file, tuple[dict[str, Any], str])

    def require_scorable(self, yardstick: Yardstick, name: str, golden_file: str) -> None:
        """Refuse a case that would pass or fail whatever its answer, unless this scoring is known to have none."""
        self.unless_cleared(
            ("scorable", name, digest(yardstick.versions)),
            lambda: require_scorable(yardstick.scorings[name], yardstick.cases_of(name), golden_file),
        )

    def unless_cleared(self, key: Key, search: Callable[[], Parsed | None]) -> Parsed | None:
        """Search many cases for something, unless a search under this key has found nothing before."""
        if self._find(key, bool):
            return None
        if (found := search()) is None:
            self._known[key] = self._new[key] = True
        return found

    def keep(self) -> None:
        """Keep what was found for later commands. The store must exist, which a faulty project never makes."""
        while self._new:
            self._cache.keep(*self._new.popitem())

    def _find(self, key: Key, kind: type[Parsed]) -> Parsed | None:
        if key not in self._known:
            self._known[key] = self._cache.find(key, kind)
        return cast(Parsed | None, self._known[key])

    def _parsed(
        self, parse: Callable[..., Parsed], path: Path, file: DataFile, kind: type[Parsed], *options: str
    ) -> Parsed:
        if (content := content_hash(path)) is None:
            return parse(path, file, *options)
        key = parse.__name__, path.name, file.model_dump_json(), content, *options
        if (parsed := self._find(key, kind)) is None:
            parsed = parse(path, file, *options)
            if content_hash(path) == content:  # or else it was edited meanwhile
                self._known[key] = self._new[key] = parsed
        return parsed


def _cases(path: Path, file: DataFile, setting: Setting) -> tuple[tuple[Case, ...], str]:
    golden = read_golden(path, file, setting)
    return golden.cases, golden.version


def _outputs(path: Path, file: DataFile) -> tuple[dict[str, Any], str]:
    outputs, secrets = read_outputs(path, file), Secrets()
    content: dict[str, Any] = {"rows": {}}
    answers = secrets.seal([made.answer.to_json() for made in outputs.values()])
    models = secrets.mask([made.model for made in outputs.values()])
    for ((case_id, sample), made), answer, model in zip(outputs.items(), answers, models, strict=True):
        rows = content.setdefault("later_rows", {}).setdefault(str(sample), {}) if sample else content["rows"]
        rows[case_id] = Call(answer, model, made.usage, made.cost, made.latency).to_json()
    content["kind"] = "outputs"
    return content, version_of(content)
