"""A gate's report as Markdown and as JUnit XML, in which other people's text stays text."""

import re
from collections.abc import Callable, Iterator, Sequence
from xml.etree import ElementTree as xml

from eval_assets.core.formatting import snippet
from eval_assets.gate.report import GateReport
from eval_assets.reports import gate_text
from eval_assets.reports.gate_text import bill_lines

PUNCTUATION = re.compile(r"[\\`*_{}\[\]<>()#+!|~&$=-]")
# Escapes are gone by the time that mentions, references, addresses and emoji are looked for.
AUTOMATIC_LINK = re.compile(r"[@#]|:(?=\S)|www(?=\.)|GH(?=-\d)", re.I)
CASES_TO_TRY = (10, 5, 2, 0)
Footer = Callable[[GateReport], str | None]

ELEMENTS = {"block": "failure", "review": "failure", "undecided": "error", "pass": "system-out"}
MOST_CASES = 20


def inert(text: str, length: int = 1000) -> str:
    """Escape a text so that GitHub's Markdown finds no markup, link or mention in it."""
    return PUNCTUATION.sub(r"\\\g<0>", AUTOMATIC_LINK.sub("\\g<0>\u200b", snippet(text, length)))


def gate_markdown(reports: Sequence[GateReport], limit: int = 60_000, footer: Footer | None = None) -> str:
    """Render gates as at most `limit` bytes of Markdown. Cases are cut first, then all but the verdicts."""
    for most_cases in CASES_TO_TRY:
        parts = (part for report in reports for part in _parts(report, most_cases, footer or _how_to_review))
        text = "\n\n".join(parts) + "\n"
        if len(text.encode()) <= limit:
            return text
    verdicts = "".join(f"- {inert(gate_text.headline(report))}\n" for report in reports)
    return verdicts.encode()[:limit].decode(errors="ignore")


def gate_junit(reports: Sequence[GateReport]) -> str:
    """Render gates as JUnit XML, with one test for each suite."""
    root = xml.Element("testsuites", _counts(reports), name="eval-assets")
    for report in reports:
        suite = xml.SubElement(root, "testsuite", _counts([report]), name=report.suite)
        test = xml.SubElement(suite, "testcase", classname=f"eval-assets.{report.suite}", name="gate")
        result = xml.SubElement(test, ELEMENTS[report.verdict])
        if report.verdict != "pass":
            result.attrib = {"type": report.verdict, "message": snippet(report.reasons[0], 1000)}
        result.text = "\n".join(snippet(line, 1000) for line in gate_text.all_lines(report, MOST_CASES))
    xml.indent(root)
    return xml.tostring(root, encoding="unicode", xml_declaration=False) + "\n"


def _parts(report: GateReport, most_cases: int, footer: Footer) -> Iterator[str]:
    yield f"### {inert(gate_text.headline(report))}"
    yield "\n".join(f"- {inert(line)}" for line in [*report.reasons, *gate_text.answer_lines(report)])
    details = [*gate_text.detail_lines(report), *(bill_lines(report.bill) if report.bill else [])]
    yield "\\\n".join(map(inert, details))
    if rows := gate_text.bucket_rows(report):
        rule = ["---", *["--:"] * 4]
        yield "\n".join(f"| {' | '.join(row)} |" for row in [gate_text.BUCKET_HEADINGS, rule, *rows])
    for title, cases in gate_text.moved_groups(report, most_cases):
        yield f"<details><summary>{title}</summary>"
        for case in cases:
            fields = (
                f"{name:>6}: {snippet(text, 600)}" for name, text in gate_text.case_fields(case).items()
            )
            yield _fenced("\n".join([f"  case: {snippet(gate_text.case_title(case), 200)}", *fields]))
        yield "</details>"
    if closing := footer(report):
        yield closing


def _how_to_review(report: GateReport) -> str | None:
    command = gate_text.review_command(report)
    return command and f"To accept it: `{command}`"


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def _counts(reports: Sequence[GateReport]) -> dict[str, str]:
    kinds = [ELEMENTS[report.verdict] for report in reports]
    return {
        "tests": str(len(kinds)),
        "failures": str(kinds.count("failure")),
        "errors": str(kinds.count("error")),
    }
