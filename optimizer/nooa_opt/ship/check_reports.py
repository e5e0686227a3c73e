"""A check's result as text, as JUnit XML and as Markdown."""

import re
from itertools import islice
from xml.etree import ElementTree

from nooa_opt.report import words
from nooa_opt.ship.gate import Check, Finding

TASKS_LISTED = 20
FEEDBACK_WIDTH = 500

_FAULTS = {
    "score": "significantly worse in score",
    "cost": "significantly worse in cost",
    "broken": "tasks are broken",
    "missing": "too many of the baseline's tasks are missing",
    "min_score": "below --min-score",
    "must_pass": "a must_pass task failed",
}


def headline(check: Check) -> str:
    if not check.passed:
        return f"FAILED: {'; '.join(_FAULTS[rule] for rule in check.failures)}."
    return "Passed: no worse than the baseline." if check.evidence else "Passed."


def finding_lines(check: Check) -> list[str]:
    """For a terminal, where the evidence already shows the score and the cost."""
    shown = [x for x in check.findings if x.rule not in ("score", "cost") and (x.rule != "missing" or not x.passed)]
    return [line for one in shown for line in (one.detail, *(f"  {task}" for task in _task_lines(one)))]


def junit(check: Check) -> str:
    """A test case for each rule, and one more for each task that fails a rule."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="nooa-opt check", errors="0", skipped="0")
    for finding in check.findings:
        cases: list[tuple[str, str, str]] = [("check", finding.rule, finding.detail)]
        cases += [(f"check.{finding.rule}", *task) for task in finding.tasks.items() if not finding.passed]
        for classname, name, detail in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=classname, name=_xml_text(name))
            message = {} if finding.passed else {"message": _xml_text(words.one_line(detail))}
            ElementTree.SubElement(case, "failure" if message else "system-out", message).text = _xml_text(detail)
    for element in (root, suite):
        element.attrib |= {"tests": str(len(suite)), "failures": str(len(suite.findall("testcase/failure")))}
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def markdown(check: Check) -> str:
    lines = ["### nooa-opt check", "", f"**{headline(check)}**"]
    if check.findings:
        lines += ["", "| Rule | Result | Detail |", "|---|---|---|"]
        for finding in check.findings:
            detail = finding.detail.replace("$", r"\$")  # or GitHub reads what is between two sums as mathematics
            lines.append(f"| `{finding.rule}` | {'passed' if finding.passed else '**failed**'} | {detail} |")
    for finding in filter(lambda one: one.tasks, check.findings):
        lines += ["", f"Tasks under `{finding.rule}`:", "", *(f"- {_code(line)}" for line in _task_lines(finding))]
    return "\n".join([*lines, *(f"\n{note}" for note in check.notes), ""])


def _task_lines(finding: Finding) -> list[str]:
    listed = islice(finding.tasks.items(), TASKS_LISTED)
    lines = [words.one_line(f"{task}: {feedback}", FEEDBACK_WIDTH) for task, feedback in listed]
    return lines + [f"and {len(finding.tasks) - len(lines):,} more"] * (len(finding.tasks) > len(lines))


def _xml_text(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", words.printable(text))


def _code(line: str) -> str:
    """In a code span, no markup, link or mention has any effect."""
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}"
