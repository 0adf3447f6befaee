"""Differences, versions, flaws and imports as lines for a terminal."""

import json
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from eval_assets.core.cases import Case
from eval_assets.core.formatting import counted, snippet, some_of
from eval_assets.core.keyed_diff import KeyedDiff
from eval_assets.datasets.golden_files import set_fields
from eval_assets.datasets.inspection import Flaws
from eval_assets.golden.importing.merging import Imported
from eval_assets.golden.revisions import Revision

WIDTH = 300


def difference_json(cases: KeyedDiff) -> dict[str, Any]:
    """Give the added, removed and edited cases as `golden diff --json` prints them."""

    def fields(case_id: str) -> dict[str, Any]:
        diff = KeyedDiff(*(Case.from_json(side[case_id]).to_dict() for side in (cases.old, cases.new)))
        return {name: {"before": diff.old[name], "after": diff.new[name]} for name in diff.edited}

    return {
        "added": [set_fields(Case.from_json(cases.new[case_id])) for case_id in cases.added],
        "removed": [set_fields(Case.from_json(cases.old[case_id])) for case_id in cases.removed],
        "edited": [{"id": case_id, "fields": fields(case_id)} for case_id in cases.edited],
    }


def difference_lines(difference: dict[str, Any]) -> Iterator[str]:
    """List what `difference_json` gave, field by field."""
    for sign, cases in (("+", difference["added"]), ("-", difference["removed"])):
        for case in cases:
            yield f"{sign} {snippet(case['id'])}"
            for name, value in case.items():
                if name != "id":
                    yield f"    {sign} {name}: {snippet(_spelt(value), WIDTH)}"
    for case in difference["edited"]:
        yield f"~ {snippet(case['id'])}"
        for name, sides in case["fields"].items():
            texts = list(map(_spelt, sides.values()))
            same = len(commonprefix(texts))  # noqa: RUF071 (these are no paths)
            start = same - 40 if same > WIDTH // 2 else 0  # so that the cut never hides the edit
            for sign, text in zip("-+", texts, strict=True):
                yield f"    {sign} {name}: {'…' * bool(start)}{snippet(text[start:], WIDTH)}"
    yield _counts(difference)


def revision_lines(revision: Revision) -> Iterator[str]:
    """Describe one version of a golden set, and the feedback that its new cases came from."""
    who = f"{revision.commit[:12]}  {revision.date[:10]}  {snippet(revision.author)}"
    yield f"{revision.version or 'no version'}  {who}  {snippet(revision.subject)}"
    if revision.problem:
        yield f"    Unreadable: {snippet(revision.problem, WIDTH)}"
        return
    yield f"    {counted(revision.cases, 'case')}: {_counts(revision.difference.by_kind)}"
    for link in revision.promoted:
        notes = ", ".join(str(link[name]) for name in ("source", "curator", "date") if link[name])
        yield "    " + snippet(f"{link['id']} came from feedback {link['feedback_id']} ({notes})", WIDTH)


def flaw_lines(flaws: Flaws) -> Iterator[str]:
    """List the flaws of a golden set."""
    if flaws.empty_buckets:
        yield f"Empty buckets: {', '.join(flaws.empty_buckets)}"
    for ids in flaws.duplicates:
        yield f"Duplicates: {some_of(ids, len(ids))}"
    if ids := flaws.answers_in_prompt:
        yield f"Answers in the prompt: {some_of(ids, len(ids))}"
    if not flaws:
        yield "No empty bucket, no duplicate and no answer in the prompt."


def import_lines(report: Imported) -> Iterator[str]:
    """Say what an import added, and what it could not carry over."""
    added = f"Added {counted(len(report.added), 'case')} from {report.format} to {report.file}"
    yield f"{added}; {len(report.already_there):,} already there."
    if report.not_carried:
        yield "Not carried over:"
    alike = defaultdict(list)
    for loss in report.not_carried:
        alike[loss.what].append(loss)
    for loss, *others in alike.values():
        place = filter(None, (loss.file, loss.line and f"line {loss.line}", loss.case))
        more = f" and {len(others):,} more" if others else ""
        yield "  " + snippet(f"{', '.join(map(str, place))}{more}: {loss.what}", 2 * WIDTH)


def _counts(by_kind: dict[str, Any]) -> str:
    return ", ".join(f"{len(cases):,} {kind}" for kind, cases in by_kind.items())


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
