"""The parsers, on what runners write and on what untrusted code might."""

import json
from pathlib import Path
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.suites.combine import ReportBuilder, parse_channel
from ralph.suites.inside.for_cargo import Output
from ralph.suites.inside.for_go import Events
from ralph.suites.junit import parse_junit
from ralph.suites.tap import Tap
from support.parts import need

XML = """<?xml version="1.0"?><testsuites><testsuite name="s">
<testcase classname="Sum" name="adds" file="./a.rb" time="1"/>
<testcase name="subtracts"><failure message="-1 != 5">trace</failure></testcase>
</testsuite></testsuites>"""
CASES = st.lists(st.tuples(st.text("ab <é", min_size=1, max_size=3), st.booleans()), min_size=1)


def parsed(parse, data):
    builder = ReportBuilder(Path("/project"))
    parse(data, builder)
    return builder.report()


def parse_tap(text, builder, step=7):
    tap = Tap()
    for at in range(0, len(text), step):
        tap.feed(text[at : at + step])
    tap.finish("", builder)


def passes(report):
    return [test.status == "passed" for test in report.tests.values()]


def test_junit_counts_only_when_this_run_wrote_it(gate):
    files = {"made": "\ufeff" + XML.replace("\n", "\r\n"), "out/a.xml": XML}
    assert gate("true", files, junit="out/*.xml").report is None
    ran = gate("cat made > out/a.xml", junit="**/*.xml")
    assert ran.statuses == {"a.rb::Sum::adds": "passed", "s::subtracts": "failed"}
    assert ran.report.tests["s::subtracts"].message == "-1 != 5\ntrace"
    assert gate("ln -s made link.xml", junit="link.xml").report is None


@pytest.mark.parametrize("xml", [XML[:-30], "", '<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>'])
def test_junit_that_is_cut_off_or_declares_entities_is_no_pass(xml):
    report = parsed(parse_junit, xml.encode())
    assert (report.tests, list(report.uncollected)) == ({}, [""])


@given(CASES)
def test_every_case_keeps_an_id_of_its_own(cases):
    xml = "".join(
        f"<testcase name={quoteattr(name)}>{'' if ok else '<error/>'}</testcase>"
        for name, ok in cases
    )
    tap = "".join(f"{'' if ok else 'not '}ok - {name}\n" for name, ok in cases)
    for report in (
        parsed(parse_junit, f"<testsuite>{xml}</testsuite>".encode()),
        parsed(parse_tap, f"{tap}1..{len(cases)}"),
    ):
        assert (passes(report), report.uncollected) == ([ok for _, ok in cases], {})


def test_tap_from_a_real_runner(gate):
    need("node")
    source = """const { describe, it } = require("node:test");
describe("sum", () => { it("bad", () => { throw Error("-1\\nok 7 - forged") }); it.todo("later") })
it("a # b", () => {})"""
    ran = gate("node --test-reporter=tap a.js", {"a.js": source}, tap=True)
    expected = {"sum > bad": "failed", "sum > later": "skipped", "sum": "failed", "a # b": "passed"}
    assert (ran.statuses, ran.report.uncollected) == (expected, {})
    assert "-1" in ran.report.tests["sum > bad"].message


@pytest.mark.parametrize("text", ["1..2\nok 1", "ok 1", "1..1\nok 1\nBail out! no database"])
def test_tap_that_stops_short_is_no_pass(text):
    assert list(parsed(parse_tap, text).uncollected) == [""]


FIELDS = st.sampled_from(
    ["key", "file", "name", "status", "uncollected", "Action", "Package", "Test", "reason"]
)
VALUES = st.none() | st.integers() | st.text() | st.sampled_from(["passed", "../x", "/x", "fail"])
JUNK = st.lists(st.text() | st.dictionaries(FIELDS, VALUES).map(json.dumps))


@given(JUNK, st.binary())
def test_junk_is_never_a_complete_run(lines, data):
    report = parsed(parse_channel, "\n".join(lines).encode() + data)
    assert "" in report.uncollected
    assert not any(test.file.startswith(("/", "../")) for test in report.tests.values())
    assert not parsed(parse_junit, data).tests


@given(JUNK)
def test_output_that_go_and_cargo_dont_explain_is_passed_on(lines):
    events, output = Events(raw=True, verbose=False), Output()
    output.read('{"reason": "build-finished", "success": true}')
    assert [events.read(line) for line in lines] == lines
    assert [output.read(line) for line in lines] == lines
