"""What the Python API promises for good, and how it reads its keywords."""

import dataclasses
import inspect
import re
import subprocess
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ralph
from ralph.api.python.options import read_options
from ralph.core.placeholders import is_function, placeholder

KEYWORDS = """path loop tasks gates agent stop_when max_iterations max_cost max_task_cost max_tokens
    max_time timeout gate_timeout dry_rounds agent_cmd agent_args model reviewer review acceptance
    proof confirm no_verify known_failures until_dry test_edits protect jobs order setup sandbox
    allow env"""


def public(kind):
    return {name for name in vars(kind) if not name.startswith("_")}


def test_the_names_and_signatures_are_as_promised():
    names = "Attempt BadInput CannotWork Options Progress RalphError Result Run run run_async start"
    assert " ".join(dir(ralph)) == " ".join(ralph.__all__) == names
    assert all(getattr(ralph, name).__name__ == name for name in ralph.__all__)
    for function in (ralph.run, ralph.run_async, ralph.start):
        goal, options = inspect.signature(function).parameters.values()
        assert (goal.name, goal.default, options.kind) == ("goal", None, options.VAR_KEYWORD)
    assert list(ralph.Options.__annotations__) == KEYWORDS.split()
    progress = ["loop", "branch", "iterations", "landed", "cost_usd", "tokens", "seconds"]
    assert [field.name for field in dataclasses.fields(ralph.Progress)] == progress
    result = [field.name for field in dataclasses.fields(ralph.Result)]
    assert result == [*progress, "outcome", "reason", "report"]
    assert public(ralph.Run) == {"result", "stop"}
    attempt = {"prompt", "workspace", "task_id", "role", "spend", "should_stop"}
    assert public(ralph.Attempt) == attempt
    assert list(inspect.signature(ralph.Attempt.spend).parameters) == ["self", "cost_usd", "tokens"]
    assert ralph.BadInput.__bases__ == ralph.CannotWork.__bases__ == (ralph.RalphError,)
    assert Path(ralph.__file__).with_name("py.typed").exists()
    page = (Path(__file__).parents[3] / "docs/python.md").read_text()
    assert {*ralph.__all__, *KEYWORDS.split()} <= set(re.findall(r"`(\w+)", page))


def test_a_trackers_address_is_not_taken_for_a_path(tmp_path):
    address = "github:shop/site?label=ralph"
    assert read_options(None, {"tasks": address}).flags == {"tasks": address}
    flags = read_options(None, {"path": tmp_path, "tasks": "plan.md"}).flags
    assert flags == {"tasks": str(tmp_path.resolve() / "plan.md")}


def test_importing_the_package_imports_nothing_else():
    code = "import sys; was = {*sys.modules}; import ralph; print(*{*sys.modules} - was)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "ralph\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_cost": 0}, "max_cost=: should be greater than 0"),
        ({"max_cost": float("nan")}, "max_cost=: should be a finite"),
        ({"max_iterations": True}, "max_iterations=: can't be True"),
        ({"timeout": "5"}, "timeout=: '5' is not a duration"),
        ({"gate_timeout": -1}, "gate_timeout=: "),
        ({"review": "no"}, "review=: should be True or False"),
        ({"sandbox": "docker"}, "sandbox=: should be 'auto'"),
        ({"gates": "pytest"}, "gates=: should be a list"),
        ({"gates": []}, "no_verify=True"),
        ({"gates": ["pytest", " "]}, "gates=: item 1"),
        ({"goal": " "}, "goal=: "),
        ({"goal": "a", "tasks": "b"}, "goal= and tasks= don't go together"),
        ({"agent": print, "agent_cmd": "b"}, "agent= and agent_cmd="),
        ({"loop": "../up"}, "loop=: '../up' can't name a loop"),
        ({"stop_when": 3}, "stop_when=: should be a function"),
        ({"max_costs": 3}, "Did you mean max_cost=?"),
    ],
)
def test_a_bad_keyword_is_named_before_anything_starts(options, words):
    with pytest.raises(ralph.BadInput, match=re.escape(words)):
        ralph.start(**options)


_PLAIN = st.one_of(st.none(), st.integers(), st.floats(), st.text(), st.binary(), st.just(print))


@given(st.one_of(_PLAIN, st.booleans(), st.timedeltas(), st.lists(_PLAIN, max_size=3)))
def test_any_value_is_taken_or_refused_by_its_keyword(value):
    for keyword in ["goal", *KEYWORDS.split()]:
        try:
            ralph.start(**{keyword: value})
        except ralph.BadInput as bad:
            said = str(bad)
        else:
            continue
        assert said.startswith(f"{keyword}=: ")


def test_keywords_become_settings_and_every_function_keeps_a_name_of_its_own(tmp_path):
    def check(workspace): ...

    gates = [lambda _: True, "make", lambda _: False, partial(check), "make"]
    options = {"path": tmp_path, "tasks": "plan.md", "gates": gates, "review": False, "model": None}
    request = read_options(None, options | {"timeout": timedelta(minutes=1), "max_time": 90})
    names = [gate["name"] for gate in request.flags["gates"]]
    assert names == ["lambda", "make", "lambda-3", "check'"]
    assert list(request.functions.gates.values()) == [gates[0], *gates[2:4]]
    assert all(map(is_function, request.functions.gates))
    assert {key: value for key, value in request.flags.items() if key != "gates"} == {
        "tasks": str(tmp_path.resolve() / "plan.md"),
        "review": False,
        "limits": {"time": "90.000000s", "attempt_time": "60.000000s"},
    }


def test_a_shell_runs_no_part_of_a_placeholder(tmp_path):
    (tmp_path / "Python").touch()
    done = subprocess.run(placeholder("true"), shell=True, cwd=tmp_path, capture_output=True)
    assert done.returncode
    assert b"syntax error" in done.stderr.lower()


def test_a_run_outside_its_block_says_how_to_use_it():
    run = ralph.start("Anything")
    for misuse in (lambda: next(iter(run)), lambda: aiter(run), lambda: run.result):
        with pytest.raises(RuntimeError, match="with"):
            misuse()
