"""promptfoo's configurations and lists of tests."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from eval_assets.core.errors import InputError
from eval_assets.files.json_files import parse_json
from eval_assets.files.names import fold, quoted
from eval_assets.files.rows import Row, read_rows
from eval_assets.files.text_files import read_text
from eval_assets.files.yaml_files import read_yaml
from eval_assets.golden.importing.assertions import checks_from
from eval_assets.golden.importing.samples import Draft, input_from, is_empty, text_of

MOST_COMBINATIONS = 1000
_CONFIG_KEYS = {"tests", "defaultTest", "scenarios", "providers"}
_CARRIED = ("description", "vars", "assert", "metadata", "options")
_APPLIED = ("disableDefaultAsserts", "disableVarExpansion")
_TRANSFORMS = {"transform", "postprocess"}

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


def read_config(path: Path, name: str) -> dict[str, Any] | None:
    """Read a promptfoo configuration. Any other file gives None, and reading its rows reports any fault."""
    if (suffix := path.suffix.lower()) not in (".json", ".yaml", ".yml"):
        return None
    try:
        data = parse_json(read_text(path, name)) if suffix == ".json" else read_yaml(path, name).data
    except (InputError, ValueError):
        return None
    return data if isinstance(data, dict) and _CONFIG_KEYS & set(data) else None


def promptfoo_drafts(path: Path, name: str) -> Iterator[Draft]:
    """Draft a case for each test of a promptfoo configuration or test file."""
    if (config := read_config(path, name)) is None:
        yield from _file_drafts(path, name, {}, path.parent)
        return
    if others := [key for key in config if key not in ("tests", "defaultTest", "description")]:
        yield Draft(name, None, None, [f"`{key}` of the configuration" for key in others])
    default, tests = config.get("defaultTest") or {}, config.get("tests") or []
    try:
        if isinstance(default, str):
            default = read_yaml(_named_file(default, path.parent), default).data
        default = _mapping(default, "defaultTest")
    except ValueError as error:
        raise InputError(f"{error}. Write `defaultTest` out in this file.", file=name) from None
    document = None if path.suffix.lower() == ".json" else read_yaml(path, name)
    for index, test in enumerate(tests if isinstance(tests, list) else [tests]):
        line = document.line_of(["tests", index]) if document else None
        if not isinstance(test, str):
            yield from _drafts(test, default, path.parent, name, line)
            continue
        try:
            for file in _named_files(test, path.parent):
                yield from _file_drafts(
                    file, str(file.relative_to(path.parent.resolve())), default, path.parent
                )
        except (ValueError, InputError) as error:
            yield Draft(name, line, None, [f"the tests in {quoted(test)}: {error}"])


def _file_drafts(path: Path, name: str, default: dict[str, Any], folder: Path) -> Iterator[Draft]:
    is_table = path.suffix.lower() in (".csv", ".tsv")
    for row in _table_tests(path, name) if is_table else read_rows(path, name, columns=("vars", "assert")):
        yield from _drafts(row.fields, default, folder, name, row.line)


def _drafts(test: Any, default: dict[str, Any], folder: Path, name: str, line: int | None) -> list[Draft]:
    try:
        test = _mapping(test, "the test")
        options, metadata = (
            _mapping(default.get(key), key) | _mapping(test.get(key), key) for key in ("options", "metadata")
        )
        own, shared = (_mapping(each.get("vars"), "vars") for each in (test, default))
        if not (own or shared):
            raise ValueError("it has no `vars`, and so no input")
        combinations = _combinations(shared | own, not options.get("disableVarExpansion"), folder)
    except (ValueError, InputError) as error:
        return [Draft(name, line, None, [f"the test is left out: {error}"])]
    settings = [key for key, value in (default | test).items() if key not in _CARRIED and not is_empty(value)]
    lost = [f"the setting `{key}`" for key in (*settings, *options) if key not in _APPLIED]
    if test.get("description"):
        metadata["description"] = text_of(test["description"])
    drafts = []
    for variables in combinations:
        losses, checks = list(lost), []
        for source in [test] if options.get("disableDefaultAsserts") else [default, test]:
            if source.get("assert") and _TRANSFORMS & set(options):
                losses.append("the assertions, which look at the result of a `transform`")
            else:
                checks += checks_from(source.get("assert") or [], variables, losses)
        fields = input_from({key: variables[key] for key in own}, variables)
        drafts.append(Draft(name, line, {**fields, "checks": checks, "metadata": metadata}, losses))
    return drafts


def _combinations(variables: dict[str, Any], expands: bool, folder: Path) -> list[dict[str, Any]]:
    """promptfoo makes a test of each item in a list of texts."""
    choices = [
        value if expands and isinstance(value, list) and value and isinstance(value[0], str) else [value]
        for value in variables.values()
    ]
    if prod(map(len, choices)) > MOST_COMBINATIONS:
        raise ValueError(f"its lists make more than {MOST_COMBINATIONS:,} cases")
    loaded = [[_loaded(value, folder) for value in values] for values in choices]
    return [dict(zip(variables, values, strict=True)) for values in product(*loaded)]


def _loaded(value: Any, folder: Path) -> Any:
    if not (isinstance(value, str) and value.startswith(("file://", "package:"))):
        return value
    if not value.lower().endswith((".txt", ".md")):
        raise ValueError(f"the variable {quoted(value)} is not a .txt or .md file")
    return read_text(_named_file(value, folder), value).strip()


def _named_file(reference: str, folder: Path) -> Path:
    first, *others = _named_files(reference, folder)
    if others:
        raise ValueError(f"{quoted(reference)} names several files")
    return first


def _named_files(reference: str, folder: Path) -> list[Path]:
    """Someone else's file must not copy any file of this machine into a golden set."""
    pattern, folder = Path(reference.removeprefix("file://")), folder.resolve()
    is_inside = pattern.parts and not pattern.is_absolute() and ".." not in pattern.parts
    files = sorted(file.resolve() for file in folder.glob(str(pattern))) if is_inside else []
    if not files or not all(file.is_relative_to(folder) for file in files):
        raise ValueError(f"{quoted(reference)} is no file in the imported file's folder or below it")
    return files


def _mapping(value: Any, what: str) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise ValueError(f"{what} is {quoted(text_of(value))}, not a mapping")
    return value or {}


def _table_tests(path: Path, name: str) -> list[Row]:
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
