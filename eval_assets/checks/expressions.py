"""The `math` check: which expression an answer gives, and whether it is the wanted one."""

import atexit
import json
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import regex

from eval_assets.checks.base import CheckResult, ComparingCheck, quote, quote_each
from eval_assets.checks.hedges import hedge_around
from eval_assets.checks.markdown import without_markup
from eval_assets.checks.normalize import plain_characters
from eval_assets.checks.notation import scales_as_powers
from eval_assets.checks.number import final_answer
from eval_assets.core.answers import Answer
from eval_assets.core.cases import Case
from eval_assets.core.errors import CallFailed

TIME_LIMIT_SECONDS = 5  # of processor time, so that a busy machine changes no result
LONGEST_EXPRESSION = 1000
MOST_BOXES = 20

_BOX = r"\\(?:boxed|fbox) *(?P<braces>\{(?P<inside>(?:[^{}]++|(?&braces))*+)\})"
_BOXES = rf"{_BOX}(?:(?:[\s$,]|\\[()]|and|or|\\text\{{ ?(?:and|or) ?\}}){{1,20}}(?=\\boxed))?"
_DELIMITED = r"(?s)(?|\$\$(.{1,2000}?)\$\$|\\\[(.{1,2000}?)\\\]|\\\((.{1,2000}?)\\\)|(?<!\\)\$([^$\n]{1,2000})\$(?!\d))"
_ANNOUNCED = r"(?ir)\banswers?(?: is\b| are\b| ?:)"
_NAMES = "sqrt|sin|cos|tan|log|ln|exp|pi"
# Words are prose, unless they name a function or stand in a formula, as xy does in "2xy" and "xy + 1".
_PROSE = rf"""(?xV1)
      \\(?:text\w*|mathrm|begin|end) \{{ [^{{}}]* \}} (*SKIP)(*FAIL)
    | (?: \\[a-zA-Z]+ | (?<![a-z])(?:{_NAMES})(?![a-z]) ) (*SKIP)(*FAIL)
    | (?: (?<=[\d)}}{{^]|[-+*/=]\ ?) [a-z]{{2,3}}\b (?!\ \p{{L}})
        | \b[a-z]{{2,3}} (?=\^|\ ?[+*/]|\ -\ ) ) (*SKIP)(*FAIL)
    | \ (?:and|or)\ (?=[-\d\\(]|[a-z]\ ?=) (*SKIP)(*FAIL)
    | [\p{{L}}'--π]{{2,}} | \b[aAI](?=\ \p{{L}}{{2}}) | [\p{{Lo}}。\n] | [.:?](?!\S) | \ \[\d\d?\](?=\.?$)
"""
_TO_LATEX = (
    (r"\*\*", "^"),
    (r"[⁰¹²³⁴-⁹⁻]+", lambda m: "^{" + m[0].translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")) + "}"),
    (rf"(?<![\\a-zA-Z])({_NAMES})(?![a-z])", r"\\\1"),
    (r"√", r"\\sqrt"),
    (r"π", r"\\pi "),
    (r"(\\sqrt|\^) *(?P<round>\((?P<inside>(?:[^()]++|(?&round))*+)\))", r"\1{\g<inside>}"),
    (r"(?<!\\)(\\sqrt|\^) *(-?\d+(?:\.\d+)?)", r"\1{\2}"),
    (
        r"(?<=[\d}]|\\pi)(?:\s|\\[,; ])*\\(?:text|mbox)\{(?! ?[ie]\})[a-zA-Z ./]+\}(?:\^\{?\d\}?)?\s*$",
        "",
    ),  # a unit
    (r"(?<![\d.^])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
    (r"(?<=\d)(?: |\\,)(?=\d{3}(?!\d))", ""),
    (r"(?<=\d)(?<!\\[dt]?frac ?\d) +(?=\d)", ", "),  # the library would add them up
    (r"(?<=\d)[eE](-?\d+)", r"\\cdot10^{\1}"),
    (r"°", r"^{\\circ}"),
    (r"[×·]", r"\\cdot "),
    (r",? (?:and|or) (?![^{}]*\})", ", "),
)


class MathCheck(ComparingCheck):
    """The answer's final expression is mathematically equal to the wanted one."""

    type: Literal["math"]

    def _problem(self, case: Case) -> str | None:
        for text in self.wanted(case):
            if not _is_readable(final_expression(text, alone=True).latex):
                return (
                    f"The `math` check cannot read {quote(text)} as mathematics. "
                    r"Write it in LaTeX, such as \frac{\pi}{2}, or use another check for this case."
                )
        return None

    def _decide(self, text: str, case: Case, answer: Answer) -> CheckResult:
        (given, hedge), miss = final_expression(text), f"Expected {quote_each(self.wanted(case))}, but"
        if not _is_readable(given):
            return CheckResult(False, f"{miss} {quote(given or text)} cannot be read as mathematics.")
        for wanted in self.wanted(case):
            expression = final_expression(wanted)
            if hedge.lower() in ("", expression.hedge.lower()) and _WORKER.ask(expression.latex, given):
                return CheckResult(True, f"{quote(given)} equals {quote(wanted)}.")
        if hedge:
            return CheckResult(False, f"{miss} {quote(text)} denies it, or gives a bound or a choice.")
        return CheckResult(False, f"{miss} the answer is {quote(given)}.")


class Expression(NamedTuple):
    """An expression, and any words around it that leave it open."""

    latex: str
    hedge: str = ""


def final_expression(text: str, *, alone: bool = False) -> Expression:
    """Find, in LaTeX, what a text boxes, or else announces as its answer, or else ends with.

    With `alone`, a text that leaves a choice among several has none. The library's own search
    would take the 7 of 7√2 for the answer.
    """
    text = scales_as_powers(final_answer(plain_characters(text)))
    boxes: list[str] = []
    end, hedge = -1, ""
    start = len(text.rsplit(r"\boxed", MOST_BOXES)[0]) if r"\boxed" in text else 0
    for box in regex.finditer(_BOXES, text, pos=start):
        # \boxed{1} or \boxed{2} is one answer
        boxes, end = [*(boxes if box.start() == end else ()), box["braces"][1:-1]], box.end()
        hedge = hedge_around(text, *box.span())
    expression, hedge = (", ".join(boxes), hedge) if any(boxes) else _unboxed(text, alone)
    for pattern, latex in _TO_LATEX if len(expression) <= LONGEST_EXPRESSION else ():
        for _ in range(3):  # brackets nest
            expression = regex.sub(pattern, latex, expression)
    return Expression(expression.strip(), hedge)


def _unboxed(text: str, alone: bool) -> Expression:
    if regex.fullmatch(r"[a-z]{2,3}", text.strip()):  # a product such as xy
        return Expression(text)
    formulas: list[str] = []

    def set_aside(match: regex.Match[str]) -> str:
        formulas.append(" ".join(match[1].split()).rstrip(".,"))
        return f"\\formula{{{len(formulas) - 1}}}"

    # Backslashes and products must outlast the Markdown parser.
    text = regex.sub(_DELIMITED, set_aside, text).replace("\\", "\ufdd2")
    text = regex.sub(r"(?<=\b[a-z]|[\d)])\*\*(?=[\d(])", "^", text)
    text = regex.sub(r"(?<=[\w)}])\*(?=[\w(\ufdd2])", "·", text)
    text = regex.sub(r"\A\s*- (?=[^\n]*\s*\Z)", "-", text)  # one line is no list
    text = without_markup(text).replace("\ufdd2", "\\")
    announced = regex.search(_ANNOUNCED, text)
    for part, index in ((text[announced.end() :] if announced else "", 0), (text, -1)):
        runs = [run.strip(" ,;") for run in regex.split(_PROSE, part) if regex.search(r"[\w∞]", run)]
        if runs and not (alone and len(runs) > 1):
            run = regex.sub(r"^(?:and|or) ", "", runs[index])
            start = part.rfind(run) if index else part.find(run)
            latex = regex.sub(r"\\formula\{(\d+)\}", lambda m: "".join(formulas[int(m[1]) :][:1]), run)
            return Expression(latex, hedge_around(part, start, start + len(run)))
    return Expression("")


@lru_cache(maxsize=2**14)
def _is_readable(expression: str) -> bool:
    return 0 < len(expression) <= LONGEST_EXPRESSION and _WORKER.ask(expression)


class _Worker:
    """The process that does the algebra. A thread could not be stopped inside 9^(9^9)."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None
        atexit.register(self._stop)

    def ask(self, *expressions: str) -> bool:
        """Tell whether one expression can be read, or two are equal. Raises CallFailed past the time limit."""
        with self._lock:
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", Path(__file__).with_name("algebra.py"), str(TIME_LIMIT_SECONDS)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                )
            assert self._process.stdin and self._process.stdout
            reply: Any = None
            try:
                with suppress(OSError, ValueError):
                    print(json.dumps(expressions), file=self._process.stdin, flush=True)
                    reply = json.loads(self._process.stdout.readline())
            finally:
                if not isinstance(reply, bool):
                    self._stop()
        if isinstance(reply, bool):
            return reply
        raise CallFailed(
            reply
            or f"The `math` check did not finish with {quote(expressions[-1])} in {TIME_LIMIT_SECONDS} s. "
            "Use another check for this case."
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


_WORKER = _Worker()
