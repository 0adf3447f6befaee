"""Keeping secrets out of a suite, all of whose content is stored, shared and shown in reports.

Files that the user can mend are refused. A gate's base is masked instead, so that the mending can be gated.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple

from eval_assets.core.cases import Case, GoldenSet
from eval_assets.core.errors import InputError
from eval_assets.core.formatting import snippet
from eval_assets.core.hashing import canonical_json
from eval_assets.core.secrets import Secrets
from eval_assets.core.settings import DataFile, GateConfig
from eval_assets.files.text_files import read_text
from eval_assets.judge.labels import LabelSet
from eval_assets.project.config import Project
from eval_assets.project.locations import CONFIG_FILE
from eval_assets.project.yardsticks import read_yardstick
from eval_assets.runs.subject import SCORING_PARTS, Subject
from eval_assets.runs.yardstick import SCORE, Rules, Scoring, Yardstick

CASES_AT_ONCE = 50  # one search of many is faster than one of each
LONGEST_LEAD = 30  # characters that a message quotes before a secret


@dataclass(frozen=True)
class _Piece:
    """Some of a suite's content, with its place if that is known."""

    content: Any
    file: str | None = None
    line: int | None = None


def screened_yardstick(project: Project, suite: str) -> Yardstick:
    """Read a suite's yardstick, with no secret in it."""
    loaded, settings = read_yardstick(project, suite), project.settings(suite)
    judges = {SCORE: settings.judge} | {name: metric.judge for name, metric in settings.metrics.items()}
    labels = {name: DataFile.of(each.labels).path for name, each in judges.items() if each and each.labels}
    piece = _first_with_secret(_pieces_of(loaded.yardstick, settings.golden_file.path, labels))
    if reserve := loaded.yardstick.reserve:
        piece = piece or _secret_in_reserve(project, reserve, DataFile.of(settings.reserve or "").path)
    if piece and project.refuses_secrets:
        raise _refusal(piece if piece.file else _placed(piece, project, sorted(loaded.files)))
    return _masked(loaded.yardstick) if piece else loaded.yardstick


def screened_subject(project: Project, suite: str, subject: Subject) -> Subject:
    """Give a subject with no secret in it. Recorded outputs are answers, whose secrets are sealed already."""
    target = project.settings(suite).target
    parts = {"prompt": subject.prompt, "retrieval": subject.retrieval}
    parts |= {} if subject.kind == "outputs" else {"model": subject.model}
    if not (piece := _first_with_secret([_Piece(parts)])):
        return subject
    if not project.refuses_secrets:
        return replace(subject, **Secrets().withhold(parts))
    index = target.retrieval and target.retrieval.index
    names = [target.prompt, target.tools, *(f"{index}/{name}" for name in subject.documents)]
    paths = [project.workspace.root / name for name in names if isinstance(name, str)]
    raise _refusal(_placed(piece, project, paths))


def refuse_secrets(yardstick: Yardstick) -> None:
    """Raise an InputError if a yardstick that belongs to no project holds a secret."""
    Secrets(folders=[Path.cwd()])
    if piece := _first_with_secret(_pieces_of(yardstick, "dataset", {SCORE: "labels"})):
        raise _refusal(piece if piece.file else replace(piece, file="scorer"))


def _secret_in_reserve(project: Project, reserve: GoldenSet, file: str) -> _Piece | None:
    """Only the search for a secret's shape is slow, and only that gives the same in every environment."""

    def search() -> _Piece | None:
        return _first_with_secret(_suspect_cases(reserve.cases, file))

    if Secrets().occur_in(msgspec.json.encode(reserve.cases, enc_hook=str)):
        return search()
    return project.parsed.unless_cleared(("secrets", reserve.version), search)


def _suspect_cases(cases: Sequence[Case], golden_file: str) -> Iterator[_Piece]:
    secrets = Secrets()
    for start in range(0, len(cases), CASES_AT_ONCE):
        some = cases[start : start + CASES_AT_ONCE]
        if secrets.is_in(canonical_json([*map(astuple, some)])):
            for number, case in enumerate(some, start + 1):
                file = golden_file if case.line else f"{golden_file}, case {number}"
                yield _Piece(case.to_json(), file, case.line)


def _pieces_of(yardstick: Yardstick, golden_file: str, label_files: dict[str, str]) -> Iterator[_Piece]:
    yield from _suspect_cases(yardstick.golden.cases, golden_file)
    for metric, scoring in reversed([*yardstick.scorings.items()]):  # `score` may only repeat a named metric
        if scoring.labels:
            for label, row in zip(scoring.labels.labels, scoring.labels.snapshot(), strict=True):
                yield _Piece(row, label_files.get(metric), label.line)
    yield _Piece(
        [*map(yardstick.content, SCORING_PARTS), yardstick.gate.model_dump(), yardstick.reserve_rules.models]
    )


def _first_with_secret(pieces: Iterable[_Piece]) -> _Piece | None:
    secrets = Secrets()
    suspects = (piece for piece in pieces if secrets.is_in(canonical_json(piece.content)))
    # JSON's own punctuation may complete a shape, so the texts themselves decide.
    return next((piece for piece in suspects if _first_text(piece.content, secrets)), None)


def _first_text(content: Any, secrets: Secrets) -> str | None:
    if isinstance(content, dict):
        content = list(content.items())
    if isinstance(content, list | tuple):
        return next(filter(None, (_first_text(each, secrets) for each in content)), None)
    return content if isinstance(content, str) and secrets.is_in(content) else None


def _placed(piece: _Piece, project: Project, paths: Iterable[Path]) -> _Piece:
    """Find the first of the files, or else evals.yaml, that holds a secret."""
    root, secrets = project.workspace.root, Secrets()
    for path in (*paths, root / CONFIG_FILE):
        name = os.path.relpath(path, root)
        with suppress(InputError):
            if secrets.is_in(text := read_text(path, name)):
                return _Piece(text, name, secrets.before_first(text).count("\n") + 1)
    return replace(piece, file=CONFIG_FILE)


def _refusal(piece: _Piece) -> InputError:
    secrets = Secrets()
    text = _first_text(piece.content, secrets) or ""
    before = secrets.before_first(text).rpartition("\n")[2]
    lead = snippet(secrets.scrub(before)[-LONGEST_LEAD:])
    place = f' after "{lead}"' if lead else ""
    return InputError(
        f"there is a key or a password{place}, which reports and the store would show. Take it out, and "
        "revoke it if it is real. To test with a made-up key, put the word EXAMPLE in it.",
        file=piece.file,
        line=piece.line,
    )


def _masked(yardstick: Yardstick) -> Yardstick:
    withhold = Secrets().withhold

    def clean(name: str, scoring: Scoring) -> Scoring:
        labels = scoring.labels and LabelSet.restore(withhold(scoring.labels.snapshot()))
        return replace(masked.scorings[name], labels=labels)

    def cleaned(cases: GoldenSet) -> GoldenSet:
        return GoldenSet.from_json(withhold([case.to_json() for case in cases.cases]))

    masked = Yardstick.from_content({part: withhold(yardstick.content(part)) for part in SCORING_PARTS})
    return replace(
        yardstick.with_each_scoring(clean),
        golden=cleaned(yardstick.golden),
        reserve=yardstick.reserve and cleaned(yardstick.reserve),
        reserve_rules=Rules.from_json(withhold(yardstick.reserve_rules.to_json())),
        episodes=masked.episodes,
        gate=GateConfig(**withhold(yardstick.gate.model_dump(exclude_unset=True))),
    )
