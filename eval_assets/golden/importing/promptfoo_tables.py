"""promptfoo's tests as rows of a table."""

import re
from pathlib import Path
from typing import Any

from eval_assets.files.names import fold
from eval_assets.files.rows import Row, read_rows
from eval_assets.files.text import read_text

COLUMNS = ("__expected", *(f"__expected{number}" for number in range(10)), "__description")
# Any other text before a colon is part of an answer, as in "Total: 5".
_ASSERTION = re.compile(
    r"""((?:not-)?(?:i?contains(?:-[a-z]+)?|is-(?:json|xml|sql|html|refusal|valid-[a-z-]+)|equals|regex|starts-with
    |javascript|fn|eval|python|ruby|webhook|grade|llm-rubric|g-eval|factuality|model-graded-[a-z]+|similar(?::cosine)?
    |answer-relevance|(?:context|conversation)-(?:faithfulness|recall|relevance)|classifier|moderation|guardrails
    |cost|latency|levenshtein|perplexity(?:-score)?|rouge-[nls]|bleu|gleu|meteor|select-best|max-score|pi
    |finish-reason|word-count|tool-call-f1|search-rubric|trace-[a-z-]+))(?:\([\d.]+\))?(?::(.*))?""",
    re.DOTALL | re.VERBOSE,
)


def table_tests(path: Path, name: str) -> list[Row]:
    text = read_text(path, name)
    # A table that leaves its assertions to `defaultTest` has no column that we could know.
    first = [cell.strip(' "') for cell in re.split(r"[,;\t]", text.lstrip().partition("\n")[0])]
    columns = COLUMNS if re.search("__expected|__description", text, re.I) else list(filter(None, first))
    return [Row(row.line, _test(row.fields)) for row in read_rows(path, name, columns=columns)]


def _test(cells: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for column, cell in sorted(cells.items()):  # the order of columns must not make another case
        text = str.__str__(cell)
        if not column.startswith("__"):
            test["vars"][column] = text
        elif not text.strip():
            continue
        elif fold(column).startswith("__expected"):
            test["assert"].append(_assertion(text.strip()))
        elif column.startswith("__metadata:"):
            test["metadata"][column.partition(":")[2]] = text
        else:
            test[column.removeprefix("__")] = text
    return test


def _assertion(text: str) -> dict[str, Any]:
    if found := _ASSERTION.fullmatch(text):
        return {"type": found[1], "value": found[2] and found[2].strip()}
    return {"type": "equals", "value": text}
