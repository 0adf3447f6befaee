"""Write the manual's generated pages from the code. Run it as `python docs/generate.py`."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from eval_assets.checks import CHECK_TYPES
from eval_assets.cli.app import COMMANDS, app, load_command
from eval_assets.core.settings import TARGET_SETTINGS, TOOL_CLASS_SETTINGS
from eval_assets.project.config import ProjectConfig

Schema = dict[str, Any]
REFERENCE = Path(__file__).parent / "reference"
NOTICE = "<!-- Written by docs/generate.py. Edit the descriptions in the code, and run that script. -->"
SCHEMA = ProjectConfig.model_json_schema()
TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
OF_EVERY_CHECK = ("settles", "extract")


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    """Format a Markdown table, or nothing if there is no row."""
    lines = ["| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]) if lines else ""


def commands() -> Iterator[str]:
    """Describe each command with its arguments and options."""
    yield "# Commands"
    yield (
        "`eval-assets COMMAND --help` prints the same descriptions. Where `SUITE` is optional and you leave it "
        "out, `run`, `gate` and `fan-out` take every suite, and the others take the project's only suite. "
        "[Exit codes and JSON](output.md) have a page of their own."
    )
    yield table(["Command", "Purpose"], ([f"[`{n}`](#{n})", line] for n, (_, line) in COMMANDS.items()))
    yield "These options go before the command, as in `eval-assets -C ../shop run`:"
    yield _parameters(typer.main.get_command(app))
    for name in COMMANDS:
        yield from _command(name, load_command(name), "##")


def _command(name: str, command: Any, level: str) -> Iterator[str]:
    yield f"{level} {name}"
    yield " ".join((command.help or "").split())
    if hasattr(command, "commands"):
        for child, each in command.commands.items():
            yield from _command(f"{name} {child}", each, level + "#")
        return
    arguments = [_spelling(p) for p in command.params if p.param_type_name == "argument"]
    options = ["[OPTIONS]"] * (len(arguments) < len(command.params))
    yield f"```sh\n{' '.join(['eval-assets', name, *arguments, *options])}\n```"
    yield _parameters(command)


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        name = (parameter.metavar or parameter.name).upper().strip("[].") + "..." * (parameter.nargs < 0)
        return name if parameter.required else f"[{name}]"
    value = parameter.metavar or parameter.name.upper()
    return ", ".join(parameter.opts + parameter.secondary_opts) + ("" if parameter.is_flag else f" {value}")


def _parameters(command: Any) -> str:
    def default(parameter: Any) -> str:
        if parameter.required:
            return "required"
        return f"`{parameter.default}`" if parameter.default or type(parameter.default) is int else ""

    shown = sorted(
        (p for p in command.params if not getattr(p, "hidden", False)),
        key=lambda p: p.param_type_name != "argument",
    )
    return table(
        ["Argument or option", "Default", "Meaning"],
        ([f"`{_spelling(p)}`", default(p), p.help or ""] for p in shown),
    )


def settings() -> Iterator[str]:
    """Describe each section of evals.yaml."""
    yield "# Settings of evals.yaml"
    yield (
        "This page lists every key of `evals.yaml`. [Set up a suite](../guides/suites.md) shows a whole file, "
        "and [Checks](checks.md) lists what can stand under `checks`. `NAME` is a name of your choice."
    )
    yield from _section("", SCHEMA)
    yield "## Settings by kind of target"
    yield "A target has exactly one of these keys. A setting that does not belong to its kind is an error."
    yield table(
        ["Kind", "Further settings"],
        (
            [f"`{kind}`", ", ".join(f"`{n}`" for n in sorted(names))]
            for kind, names in TARGET_SETTINGS.items()
        ),
    )
    further = ", ".join(f"`{name}`" for name in sorted(TOOL_CLASS_SETTINGS))
    yield f"A `model` target whose `run_tools` names a class also takes these: {further}."


def _section(path: str, model: Schema) -> Iterator[str]:
    yield f"## {path or 'Top level'}"
    yield model.get("description", "")
    yield _fields(model, model["properties"])
    for name, field in model["properties"].items():
        for option in field.get("anyOf", [field]):
            named = [option.get("additionalProperties"), *option.get("patternProperties", {}).values()]
            for inner, suffix in [(option, ""), *((each, ".NAME") for each in named)]:
                if isinstance(inner, dict) and "$ref" in inner:
                    nested = SCHEMA["$defs"][inner["$ref"].rpartition("/")[2]]
                    yield from _section(f"{path}.{name}{suffix}".lstrip("."), nested)


def checks() -> Iterator[str]:
    """Describe each type of check."""
    models = {kind: SCHEMA["$defs"][model.__name__] for kind, model in CHECK_TYPES.items()}
    yield "# Checks"
    yield (
        "A check is a rule that passes or fails an answer with no model call. "
        "[Score answers with rules](../guides/scoring.md) shows how to use checks, and "
        "[How checks read an answer](check-rules.md) gives the details of matching."
    )
    yield table(["Type", "Passes when"], ([f"[`{k}`](#{k})", m["description"]] for k, m in models.items()))
    yield "Every check takes these settings:"
    yield _fields(models["equals"], OF_EVERY_CHECK)
    for kind, model in models.items():
        yield f"## {kind}"
        yield model["description"]
        yield _fields(model, [name for name in model["properties"] if name not in ("type", *OF_EVERY_CHECK)])


def _fields(model: Schema, names: Iterable[str]) -> str:
    fields = model["properties"]
    required = [*model.get("required", ()), *(each["required"][0] for each in model.get("anyOf", ()))]
    spellings: dict[str, list[str]] = {}  # the schema repeats a setting, title and all, for each spelling
    for name in names:
        spellings.setdefault(json.dumps(fields[name]), []).append(name)

    def row(same: list[str]) -> list[str]:
        field = fields[same[0]]
        value = field.get("default")
        default = "" if value in (None, []) or isinstance(value, dict) else f"`{json.dumps(value)}`"
        return [
            " or ".join(f"`{name}`" for name in same),
            _type(field),
            "required" if same[0] in required else default,
            field.get("description", ""),
        ]

    return table(["Setting", "Type", "Default", "Meaning"], map(row, spellings.values()))


def _type(field: Schema) -> str:
    if "anyOf" in field:
        return " or ".join(dict.fromkeys(_type(one) for one in field["anyOf"] if one.get("type") != "null"))
    if "enum" in field:
        return " or ".join(f"`{value}`" for value in field["enum"])
    kind = field.get("type", "object")
    if isinstance(kind, list):
        return "text"
    bounds = " and ".join(f"{sign} {field[key]:g}" for key, sign in BOUNDS.items() if key in field)
    return "list" if kind == "array" else f"{TYPES.get(kind, kind)} {bounds}".strip()


def pages() -> dict[Path, str]:
    """Give each generated page's path and text."""
    return {
        REFERENCE / f"{page.__name__}.md": "\n\n".join(filter(None, [NOTICE, *page()])) + "\n"
        for page in (commands, settings, checks)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
