"""Langfuse traces whose scores are complaints, as events."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.core.hashing import canonical_json
from eval_assets.core.scalars import Cell, as_text, is_blank, plain
from eval_assets.feedback.batches import Batch, read_batch
from eval_assets.files.csv_files import cell_json_or_text
from eval_assets.files.names import fold, quoted
from eval_assets.files.rows import Row

TRACE_FIELDS = ("id", "timestamp", "input", "output", "scores")
OBSERVATION_FIELDS = ("parentObservationId", "isRootObservation", "startTime")
SCORE_FIELDS = ("traceId", "subject", "name", "value", "stringValue", "dataType", "comment")
BAD_LABELS = ("false", "bad", "negative", "thumbsdown", "down", "dislike", "incorrect", "wrong", "fail", "👎")
TEXT_KEYS = ("messages", "input", "question", "query", "prompt", "output", "answer", "text", "content")
# Scores that are named for a fault, so that high is bad.
FAULTS = ("hallucinat", "toxic", "harmful", "thumbsdown", "dislike")
MIDDLE = 0.5
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+")  # 1,250 may be a thousand and more


@dataclass(frozen=True)
class Complaints:
    """The traces that count as feedback, the rule that chose them, and counts of the rest."""

    batch: Batch
    left_out: dict[str, int]
    rule: str


def read_traces(path: Path, scores_path: Path | None, limits: Mapping[str, float]) -> Complaints:
    """Read a Langfuse export. With `limits`, only those scores count, as complaints when below them."""
    batch = read_batch(path, str(path), (*TRACE_FIELDS, *OBSERVATION_FIELDS, "traceId"))
    listed = _scores_by_trace(scores_path) if scores_path else {}
    if not (traces := without_inner_steps(batch.rows)) and batch.rows:
        raise InputError(
            "no observation is the root of its trace. Export the root ones too.", file=batch.name
        )
    batch.rows = []
    left_out, names = {"unscored": 0, "no_complaint": 0}, set()
    for trace in traces:
        fields = trace.fields | {"id": trace.fields.get("traceId") or trace.fields.get("id")}
        try:
            scores = _own_scores(fields) + listed.get(as_text(fields.get("id") or "").strip(), [])
            names |= {score["name"] for score in scores}
            if complaints := sorted({_describe(score) for score in scores if _is_complaint(score, limits)}):
                batch.rows.append(Row(trace.line, _event(fields, complaints)))
            else:
                left_out["no_complaint" if scores else "unscored"] += 1
        except ValueError as error:
            batch.reject(trace.line, str(error))
    if traces and left_out["unscored"] == len(traces):
        problem = "no trace has a score. Export these traces' scores too, and give that file with --scores."
        raise InputError(problem, file=batch.name)
    if missing := [name for name in limits if name not in names]:
        raise InputError(f'No score is named "{missing[0]}". Choose from: {", ".join(sorted(names))}.')
    return Complaints(batch, left_out, _rule(limits))


def without_inner_steps(rows: list[Row]) -> list[Row]:
    """Of Langfuse's observations, keep each trace's root, which stands for the request. Other rows all stay."""
    kept = []
    for row in rows:
        fields = row.fields
        if "parentObservationId" not in fields:
            kept.append(row)
        elif is_blank(fields["parentObservationId"]) or fold(str(fields.get("isRootObservation"))) == "true":
            kept.append(Row(row.line, {"timestamp": fields.get("startTime"), **fields}))
    return kept


def _rule(limits: Mapping[str, float]) -> str:
    if limits:
        below = ", or ".join(f"{name} below {limit:g}" for name, limit in limits.items())
        return f"A complaint is {below}."
    return (
        f"A complaint is a score below {MIDDLE}, False, or a label such as bad or incorrect. For a score named "
        "for a fault, such as toxicity, it is the reverse. For another scale, give --below NAME=LIMIT."
    )


def _scores_by_trace(path: Path) -> dict[str, list[dict[str, Any]]]:
    batch = read_batch(path, str(path), SCORE_FIELDS)
    if batch.rejected:  # a lost score would pass a complaint off as a good trace
        raise InputError(batch.rejections[0].reason, file=batch.rejections[0].place)
    if batch.rows and not {"traceId", "subject"} & set(batch.columns):
        cure = "Give an export of Langfuse's scores, with `subject` among its `fields`."
        raise InputError(f"there is no column traceId or subject. {cure}", file=batch.name)
    scores = defaultdict(list)
    for row in batch.rows:
        scores[str(_trace_of(row.fields)).strip()].append(_named(row.fields))
    return scores


def _trace_of(score: dict[str, Any]) -> Any:
    match cell_json_or_text(score.get("subject")):
        case {"kind": "trace", "id": trace} | {"traceId": trace}:
            return trace
    return score.get("traceId")


def _own_scores(trace: dict[str, Any]) -> list[dict[str, Any]]:
    """One trace from the API holds its scores. A list of traces holds only their ids."""
    scores = cell_json_or_text(trace.get("scores"))
    return [_named(score) for score in scores if isinstance(score, dict)] if isinstance(scores, list) else []


def _named(score: dict[str, Any]) -> dict[str, Any]:
    return {**score, "name": str(score.get("name") or "").strip() or "score"}


def _value(score: dict[str, Any]) -> float | str:
    label, value = score.get("stringValue"), score.get("value")
    # A category's number is only its place in a list.
    text = as_text(label if not is_blank(label) else "" if is_blank(value) else value).strip()
    if _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text


def _is_complaint(score: dict[str, Any], limits: Mapping[str, float]) -> bool:
    value, name = _value(score), score["name"]
    if limits and name not in limits:
        return False
    if isinstance(value, str):
        if fold(str(score.get("dataType"))) == "numeric":  # a complaint must not pass for a good trace
            raise ValueError(
                f"its score {quoted(name)} is {quoted(value)}. Write it as a number, such as 0.25."
            )
        return fold(value) in BAD_LABELS
    if not limits and fold(name).startswith(FAULTS):
        return value > MIDDLE
    return math.isfinite(value) and value < limits.get(name, MIDDLE)


def _describe(score: dict[str, Any]) -> str:
    value, comment = _value(score), score.get("comment")
    verdict = f"{score['name']} = {value if isinstance(value, str) else format(value, 'g')}"
    return verdict if is_blank(comment) else f"{verdict}: {as_text(comment)}"


def _event(trace: dict[str, Any], complaints: list[str]) -> dict[str, Any]:
    asked = _unwrapped(trace.get("input"))
    return {
        "id": trace.get("id"),
        "input": canonical_json(plain(asked)) if isinstance(asked, dict) else asked,
        "output": _unwrapped(trace.get("output")),
        "comment": "\n".join(complaints),
        "time": trace.get("timestamp"),
    }


def _unwrapped(value: Any) -> Any:
    """A trace's input and output are any JSON, and an export may spell that JSON as text."""
    if isinstance(value, str):
        value = cell_json_or_text(Cell(value))
    if not isinstance(value, dict):
        return value
    if value.keys() == {"args", "kwargs"}:  # as the `observe` decorator records a call
        args = value["args"]
        return _unwrapped(args[0] if isinstance(args, list) and len(args) == 1 else value["kwargs"] or args)
    return next((_unwrapped(value[key]) for key in TEXT_KEYS if value.get(key)), value)
