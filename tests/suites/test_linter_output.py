"""Properties of the parser of linters' output."""

import json

from hypothesis import given
from hypothesis import strategies as st

from ralph.suites.inside import linters
from support.fuzzing import mutations

FORMATS = [
    "{path}:{line}:3: F401 {message}",
    "F401 [*] {message}\n --> {path}:{line}:3\n  |\n1 | a.py:1: text\n",
    "{path}:{line}: error: {message}  [misc]\n{path}:{line}: note: More",
    "  {path}:{line}:3 - error: {message} (reportAny)",
    "{path}({line},3): error TS2322: {message}",
    "{path}\n  {line}:3  error  {message}  no-undef\n",
    "{path}:{line}:3 lint/a/b ━━━━\n\n  × {message}\n",
    "{path}:{line}: {message}",
]
PATHS = st.from_regex(r"([a-z]{1,5}( é)?/){0,2}[a-z_]{1,6}\.[a-z]{2}", fullmatch=True)
MESSAGES = st.from_regex(r"Bad( [a-z'\"`.]{1,8}){1,5}", fullmatch=True)
FOUND = st.lists(
    st.tuples(st.sampled_from(FORMATS), PATHS, st.integers(1, 10**6), MESSAGES), max_size=5
)
WHERE = {"physicalLocation": {"artifactLocation": {"uri": "a%20b.c"}, "region": {"startLine": 2}}}
RESULT = {"ruleId": "r", "message": {"text": "Bad"}, "locations": [WHERE]}
SARIF = json.dumps({"version": "2.1.0", "runs": [{"results": [RESULT]}]}, indent=1).encode()


def read(data, step=10**9):
    reader = linters.Reader("lint")
    for at in range(0, len(data), step):
        reader.feed(data[at : at + step])
    reader.finish([])
    return reader


@given(FOUND, st.integers(1, 50), st.sampled_from(["\n", "\r\n", "\x1b[0m\n"]), st.booleans())
def test_every_finding_is_read_however_it_arrives(found, step, ending, prefixed):
    text = "\n".join(form.format(path=p, line=n, message=m) for form, p, n, m in found)
    lines = text.split("\n")
    if prefixed:  # by pnpm, with another package's lines in between
        lines = ["a lint$ x", "b lint$ x", *(f"a lint: {line}\nb lint: Busy" for line in lines)]
    reader = read(ending.join(lines).encode(), step)
    assert [(c.path, c.line, c.message) for c in reader.complaints] == [each[1:] for each in found]
    assert reader.trouble == ""


@given(st.integers(1, 50), st.integers(0, 500))
def test_printed_sarif_is_read_among_other_output(step, noise):
    reader = read(b"x" * noise + b"\n" + SARIF + b"\nDone\n", step)
    assert [each[:4] for each in reader.complaints] == [("a b.c", 2, "r", "Bad")]


@given(mutations([SARIF, "\n".join(FORMATS).encode()], [b"null", b"[]", b"1e999", b":1:", b"\n"]))
def test_mangled_output_gives_complaints_of_the_right_types(data):
    for each in read(data).complaints:
        assert list(map(type, each)) == [str, int, str, str, str, str, str]


def test_too_many_findings_are_not_kept_and_not_trusted(monkeypatch):
    monkeypatch.setattr(linters, "MOST", 5)
    reader = read(b"a.py:1: Bad" + b"!" * 10**6 + b"\na.py:1: Bad" * 9, 2**16)
    assert len(reader.complaints) == 5
    assert len(reader.complaints[0].message) < 1000
    assert "more than 5 findings" in reader.trouble
