"""Differences, versions, flaws and imports as lines for a terminal."""

import json
from collections.abc import Iterator
from os.path import commonprefix
from typing import Any

from eval_assets.core.formatting import counted, snippet, some_of
from eval_assets.datasets.golden_files import set_fields
from eval_assets.datasets.inspection import Difference, Flaws, lineage
from eval_assets.golden.importing.merging import Imported
from eval_assets.golden.revisions import Revision

WIDTH = 300


def difference_lines(difference: Difference) -> Iterator[str]:
    """List the added, removed and edited cases, field by field."""
    for sign, cases in (("+", difference.added), ("-", difference.removed)):
        for case in cases:
            yield f"{sign} {snippet(case.id)}"
            for name, value in set_fields(case).items():
                if name != "id":
                    yield f"    {sign} {name}: {snippet(_spelt(value), WIDTH)}"
    for case_id, fields in difference.edited.items():
        yield f"~ {snippet(case_id)}"
        for name, values in fields.items():
            texts = list(map(_spelt, values))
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
    yield f"    {counted(revision.cases, 'case')}: {_counts(revision.difference)}"
    for link in lineage(revision.difference.added):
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
    for loss in report.not_carried:
        place = filter(None, (loss.file, loss.line and f"line {loss.line}", loss.case))
        yield "  " + snippet(f"{', '.join(map(str, place))}: {loss.what}", 2 * WIDTH)


def _counts(difference: Difference) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in difference.counts.items())


def _spelt(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
