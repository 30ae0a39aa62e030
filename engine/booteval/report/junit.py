"""A gate as JUnit XML, which CI systems show as tests."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from booteval.report.text import render_text
from booteval.report.wording import cautions, printable, rules_of
from booteval.schema.kinds import JobResult
from booteval.schema.result import RuleOutcome


def render_junit(result: JobResult, metadata: Mapping[str, str]) -> bytes:
    """A suite per model and a case per rule. An inconclusive rule is a failure, since a skip would ship."""
    title = printable(metadata.get("title", "booteval"))
    beside = list(map(printable, cautions(result)))
    root = Element("testsuites", _counts(rules_of(result)), name=title)
    for outcome in result.gate:
        model = printable(outcome.model)
        suite = SubElement(root, "testsuite", _counts(outcome.rules), name=model)
        for index, rule in enumerate(outcome.rules, 1):
            case = SubElement(
                suite, "testcase", classname=model, name=printable(f"rule {index}: {rule.metric}")
            )
            message = printable(rule.message)
            if rule.verdict != "pass":
                SubElement(case, "failure", type=rule.verdict, message=message).text = message
            SubElement(case, "system-out").text = "\n".join([message, *beside])
    first = root[0] if result.gate else SubElement(root, "testsuite", _counts([]), name=title)
    SubElement(first, "system-out").text = render_text(result)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _counts(rules: list[RuleOutcome]) -> dict[str, str]:
    return {"tests": str(len(rules)), "failures": str(sum(r.verdict != "pass" for r in rules)), "errors": "0"}
