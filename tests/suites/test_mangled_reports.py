"""A mangled report never crashes its reader, and what is read is safe to store and to show."""

import json
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from ralph.core.text import plain
from ralph.suites.combine import ReportBuilder, parse_channel
from ralph.suites.inside.for_cargo import Output
from ralph.suites.inside.for_go import Events
from ralph.suites.junit import parse_junit
from ralph.suites.output import Metric, OutputLines
from ralph.suites.tap import Tap
from support.fuzzing import mutations

JUNIT = b"""<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="s" file="s.py">
<testcase classname="a.Sum" name="adds" file="/project/a.py"/>
<testcase name="takes"><failure message="-1 != 5">trace</failure></testcase>
<testcase name="b"><error message="collection failure">no module</error></testcase>
<testcase name="later"><skipped/></testcase>
</testsuite></testsuites>"""
TAP = b"""TAP version 14
# Subtest: sum
    not ok 1 - bad
      ---
      error: -1
      ...
    ok 2 - later # TODO
    1..2
not ok 1 - sum
ok 2 - adds # time=3ms
1..2
"""
CHANNEL = b"""{"scope": "/project/tests"}
{"key": "1", "file": "/project/a.py", "name": "adds", "status": "planned"}
{"key": "1", "file": "/project/a.py", "name": "adds", "status": "passed", "group": "pkg"}
{"key": "2", "file": "a.py", "name": "takes", "status": "failed", "message": "-1 != 5"}
{"uncollected": "b.py", "message": "no module"}
{"end": true}
"""
GO = b"""{"Action":"run","Package":"p","Test":"TestA"}
{"Action":"output","Package":"p","Test":"TestA","Output":"--- FAIL: TestA (0s)\\n"}
{"Action":"fail","Package":"p","Test":"TestA"}
{"Action":"build-output","ImportPath":"q","Output":"q.go:1: bad\\n"}
{"Action":"fail","Package":"q","FailedBuild":"q"}
FAIL\tr [build failed]
"""
CARGO = b"""{"reason":"compiler-message","target":{"src_path":"a.rs"},"message":{"level":"error"}}
{"reason":"compiler-artifact","package_id":"path+file:///p","manifest_path":"/p/Cargo.toml",\
"profile":{"test":true},"executable":"t/sum-1f","target":{"src_path":"src/lib.rs"}}
{"reason":"build-finished","success":true}
     Running unittests src/lib.rs (t/sum-1f)
running 2 tests
test adds ... ok
test takes ... FAILED
---- takes stdout ----
-1 != 5
test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out
   Doc-tests sum
running 1 test
test src/lib.rs - add (line 3) ... ok
"""
PIECES = [
    *(piece.encode() for piece in '\n\r\0\t\x1b\x85\u2028\ufeff²٣ #"<>/.{}[]:,'),
    *(b"\xff", b"\x1b[2J", b"\\u001b[2J", b"\\ud800", b"\\u0000", b"&#10;", b"&#x9b;", b"\\n"),
    *(b"../", b"/", b"//", b"/project/../", b"x" * 5000, b"9" * 5000, b"[" * 3000, b"-1"),
    *(b"null", b"[]", b"{}", b"1e999", b"utf-16", b"shift_jis", b"idna", b"hex", b"&x;"),
    *(b"<testcase>", b"</testcase>", b"<failure/>", b"<![CDATA[", b"\nok\n", b"\n1..0\n"),
]
many = settings(max_examples=150)


def sound(parse, data):
    builder = ReportBuilder(Path("/project"))
    parse(data, builder)
    if not (report := builder.report()):
        return None
    files = [*report.uncollected, *(test.file for test in report.tests.values())]
    assert not [file for file in files if file.startswith("/") or ".." in file.split("/")]
    messages = [*report.uncollected.values(), *(test.message for test in report.tests.values())]
    assert all(len(message.encode()) <= 1200 for message in messages)
    assert all(text == plain(text) for text in [*report.tests, *files, *messages])
    assert all(name.splitlines() == [name] for name in report.tests)
    return report


def in_steps(step):
    def parse(data, builder):
        lines, tap = OutputLines(), Tap()
        for at in range(0, len(data), step):
            tap.feed(lines.take(data[at : at + step]))
        tap.finish(lines.rest(), builder)

    return parse


@many
@given(mutations([JUNIT], PIECES))
@example(JUNIT.replace(b"/project/a.py", b"a&#10;b.py"))
def test_junit(data):
    report = sound(parse_junit, data)
    if not data.rstrip().endswith(b">"):
        assert (report.tests, list(report.uncollected)) == ({}, [""])


def test_a_failure_in_junit_is_not_lost_to_a_case_inside_its_own():
    xml = b'<testcase name="outer"><failure/><testcase name="inner"/></testcase>'
    statuses = {name: test.status for name, test in sound(parse_junit, xml).tests.items()}
    assert statuses == {"outer": "failed", "inner": "passed"}


@many
@given(mutations([TAP], PIECES), st.integers(1, 40))
def test_tap_reads_the_same_however_it_arrives(data, step):
    assert sound(in_steps(step), data) == sound(in_steps(len(data) + 1), data)


@many
@given(mutations([CHANNEL], PIECES))
def test_the_side_channel(data):
    report = sound(parse_channel, data)
    assert b'"end"' in data or report.uncollected


@many
@given(mutations([GO, CARGO], PIECES))
def test_the_output_of_go_and_cargo(data):
    for reader in (Events(raw=False, verbose=False), Output()):
        for line in data.decode(errors="replace").splitlines(keepends=True):
            shown = reader.read(line)
            assert shown == line or line.lstrip().startswith("{")


@given(mutations([b"coverage: 1,234.5%\r\n", b"coverage: -1.5e3\n"], PIECES))
def test_a_metric_is_a_finite_number_or_none(data):
    lines, metric = OutputLines(), Metric(r"coverage: (.*)")
    metric.feed(lines.take(data))
    json.dumps(metric.value(lines.rest()), allow_nan=False)
