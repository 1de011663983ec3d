import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.config import parse_settings, read_settings
from ralph.errors import BadInput
from ralph.store.loops import Loop
from support.parts import write

CLEAN = """tasks = "tasks.json"
test_edits = "allow"
copy = [".env.test"]

[limits]
cost_usd = 40
time = "8h"

[prices.My-Model]
input = 1
output = 2

[[gates]]
name = "tests"
run = "npm test"

[[gates]]
name = "coverage"
run = "npm run coverage"
metric = 'All files\\D+([\\d.]+)'
at_least = 95
"""


def read(root, content):
    write(root, {".ralph/a/loop.toml": content})
    return read_settings(Loop(root, "a"), {})[0]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("[limits]", "[Limits]").replace("cost_usd", "Cost-USD"),
        CLEAN.replace('"allow"', '"Allow"').replace('"8h"', '"8 Hours"'),
        CLEAN.replace('[".env.test"]', '".env.test"'),
    ],
    ids=["bom", "utf-16", "crlf", "keys", "values", "bare list"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    settings = read(tmp_path, saved)
    assert settings == read(tmp_path, CLEAN)
    assert (settings.limits.time, list(settings.prices)) == (28800, ["My-Model"])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cost_usd", "cost_us", ":6: limits.cost_us: no such setting; did you mean cost_usd?"),
        ('"8h"', "8", ":7: limits.time: '8' is not a duration"),
        ("cost_usd = 40", 'agent = "codex"', ":6: limits.agent: no such setting here; move it"),
        ('run = "npm run', 'rnu = "npm run', ":19: gates.rnu: no such setting; did you mean run?"),
        ("at_least = 95", "", ":17: gates: metric goes with"),
        ('"coverage"', '"tests"', "two gates are named 'tests'"),
        ('"npm test"', "npm test", ":15: not valid TOML"),
        ('test_edits = "allow"', "version = 2", ":2: version: this Ralph reads version 1"),
    ],
)
def test_a_fault_names_its_line_and_its_fix(tmp_path, old, new, said):
    with pytest.raises(BadInput, match=r"^\.ralph/a/loop\.toml") as fault:
        read(tmp_path, CLEAN.replace(old, new))
    assert said in str(fault.value)


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text("[]=.\"'\n {}1a", max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(at, length, junk):
    try:
        outcome = parse_settings(CLEAN[:at] + junk + CLEAN[at + length :], "loop.toml")
    except BadInput as fault:
        outcome = str(fault)
    assert isinstance(outcome, dict) or outcome.startswith("loop.toml")
