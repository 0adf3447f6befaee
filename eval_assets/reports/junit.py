"""A gate's report as JUnit XML: one test for each suite, which fails unless the gate passes."""

from collections.abc import Sequence
from xml.etree import ElementTree as xml

from eval_assets.gate.report import GateReport
from eval_assets.reports import gate_text
from eval_assets.reports.figures import snippet

ELEMENTS = {"block": "failure", "review": "failure", "undecided": "error", "pass": "system-out"}
MOST_CASES = 20


def gate_junit(reports: Sequence[GateReport]) -> str:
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


def _counts(reports: Sequence[GateReport]) -> dict[str, str]:
    kinds = [ELEMENTS[report.verdict] for report in reports]
    return {
        "tests": str(len(kinds)),
        "failures": str(kinds.count("failure")),
        "errors": str(kinds.count("error")),
    }
