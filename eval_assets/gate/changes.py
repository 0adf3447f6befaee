"""Each suite as the base has it and as the change has it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from eval_assets.code.workspace import Workspace
from eval_assets.config.locations import CONFIG_FILE
from eval_assets.config.project import Project
from eval_assets.config.subjects import read_subject, read_suite
from eval_assets.config.yardsticks import read_yardstick
from eval_assets.errors import InputError
from eval_assets.gate.branches import Branches
from eval_assets.gate.edits import Edit
from eval_assets.golden.versions import GoldenSet
from eval_assets.models.endpoints import http_identity
from eval_assets.runs.suite import Rules, Subject, Suite, Yardstick

NO_YARDSTICK = Yardstick(GoldenSet(()), Rules())


@dataclass(frozen=True)
class Change:
    name: str
    base_commit: str
    base: Suite | None  # None for a new suite, and where `problem` says why
    own: Suite | None  # None if the change removes the suite
    subject: Subject | None  # for a removed suite, the base's target in the change's files
    problem: str | None = None  # why the base cannot be read
    moved_from: str | None = None  # an evals.yaml that the change deletes elsewhere

    @property
    def measured(self) -> Suite:
        """The change's subject under the base's yardstick."""
        if self.base is None:
            assert self.own
            return self.own
        team = (self.own or self.base).team
        return replace(self.base, subject=self.subject or self.base.subject, team=team)

    @cached_property
    def edit(self) -> Edit:
        changed = self.own or self.measured
        name = self.name if self.own else f"{self.name}, removed"
        return Edit.between(self.base, changed, name, self.base_commit)

    @property
    def keeps_the_subject(self) -> bool:
        return bool(self.base and self.subject == self.base.subject and self.base.subject.is_versioned)

    def with_yardsticks(self, revise: Callable[[Yardstick], Yardstick]) -> "Change":
        base, own = (
            suite and replace(suite, yardstick=revise(suite.yardstick)) for suite in (self.base, self.own)
        )
        return replace(self, base=base, own=own)

    def live_base(self) -> Subject | None:
        """None where only a recording can stand for the base: one URL serves one version."""
        assert self.base and self.subject
        subject, url = self.base.subject, self.base.yardstick.gate.baseline_url
        if subject.model["kind"] != "http" or self.keeps_the_subject:
            return subject
        if url and subject.access.target:
            target = subject.access.target.model_copy(update={"http": url})
            model = {"version": target.version, "kind": "http", **http_identity(target)}
            subject = replace(subject, model=model, access=replace(subject.access, target=target))
        address = [
            (side.model.get("endpoint"), side.model.get("routing")) for side in (subject, self.subject)
        ]
        return None if address[0] == address[1] else subject


def read_changes(project: Project, base: Workspace, commit: str, chosen: str | None) -> list[Change]:
    """The change's own faults raise InputError. The base's do not, since the change may be their cure."""
    reader = _Reader(project, base, commit)
    removed = [name for name in reader.base_suites if name not in project.config.suites]
    if chosen in removed or (removed and not chosen and not project.config.suites):
        return [reader.read(name) for name in ([chosen] if chosen else removed)]
    return [reader.read(name) for name in [*project.suite_names(chosen), *([] if chosen else removed)]]


class _Reader:
    def __init__(self, project: Project, base: Workspace, commit: str) -> None:
        self._project, self._commit = project, commit
        self._base: Project | None = None
        self._problem: str | None = None
        if (base.root / CONFIG_FILE).exists():
            try:
                self._base = Project(base, base.counterparts(project.our_files, project.workspace))
            except InputError as error:
                self._problem = str(error)
        self.base_suites = list(self._base.config.suites) if self._base else []

    def read(self, name: str) -> Change:
        own = read_suite(self._project, name) if name in self._project.config.suites else None
        change = Change(name, self._commit, None, own, own.subject if own else None, self._problem)
        if self._base is None:
            deleted = Branches(self._project.workspace.repository).deleted_since(self._commit)
            return replace(change, moved_from=next((f for f in deleted if Path(f).name == CONFIG_FILE), None))
        if name not in self.base_suites:
            return change
        try:
            base = read_suite(self._base, name)
        except InputError as error:
            if own is None:  # a suite that was broken is removed: there is nothing to measure on either side
                return replace(change, base=Suite(name, None, Subject({"kind": "unreadable"}), NO_YARDSTICK))
            return replace(change, problem=str(error))
        return replace(
            change, base=base, subject=change.subject or self._as_the_base_names_it(self._base, name)
        )

    def _as_the_base_names_it(self, base: Project, name: str) -> Subject | None:
        """Removing a suite must not hide what the change does to its target."""
        ours, loaded = self._project.workspace, read_yardstick(base, name)
        loaded = replace(loaded, files=frozenset(ours.counterparts(loaded.files, base.workspace)))
        with suppress(InputError):
            return read_subject(Project(ours, self._project.our_files, base.workspace), name, loaded)
        return None
