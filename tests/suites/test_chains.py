"""A step that fails with failed tests or findings doesn't hide the steps after it."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.suites.inside import chains
from support.node_tools import node_modules
from support.parts import need

RUFF = "ruff check --no-cache --select F ."
FILES = {"a.py": "import os\n", "test_a.py": "def test_a():\n    assert 0\n", "sub/b": ""}


@pytest.fixture
def chain(gate, workspace):
    def run(command, files=None, env=None, **settings):
        need(*{"npm", "make"} & set(command.split()))
        done = gate(command, {**FILES, **(files or {})}, env, **settings)
        done.findings, done.stopped = done.probe.findings(done.code, done.report)
        done.went_on = (workspace / "ran").exists()
        return done

    return run


def package(**scripts):
    return {"package.json": json.dumps({"name": "m", "scripts": scripts})}


@pytest.mark.parametrize(
    "command",
    [
        f"{RUFF} && touch ran",
        f"({RUFF} && touch ran)",
        f"set -e\ncd sub  # why not\ncd .. && A=1 {RUFF} 2>&1 &&\n  touch 'ran'\n",
        f'. ./names && {RUFF} && touch "$name" && greet',
        f"{RUFF} --output-format sarif -o a.sarif && touch ran",
    ],
)
def test_later_steps_run_and_the_gate_stays_red(chain, command):
    done = chain(command, {"names": "name=ran; greet() { echo hello; }"})
    assert (done.code, done.went_on, len(done.findings), done.stopped) == (1, True, 1, "")


def test_failed_tests_and_findings_are_both_seen(chain):
    done = chain(f"pytest -q && {RUFF} && touch ran")
    assert done.statuses == {"test_a.py::test_a": "failed"}
    assert (done.code, done.went_on, len(done.findings), done.stopped) == (1, True, 1, "")


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        ("sh -c 'echo 1..1; echo not ok 1 a; exit 1'", {"tap": True}),
        ("pytest -q --junitxml=out.xml", {"junit": "out.xml"}),
    ],
)
def test_a_gates_own_report_counts_as_results(chain, command, settings):
    done = chain(f"{command} && touch ran", **settings)
    assert (done.code, done.went_on, done.stopped) == (1, True, "")


@pytest.mark.parametrize(
    "step", ["cd missing", "sh -c 'exit 199'", f"{RUFF} > out", "nothing-here"]
)
def test_a_step_that_fails_with_no_results_ends_the_chain(chain, step):
    alone = chain(f"{step} && touch ran")
    assert (bool(alone.code), alone.went_on, alone.stopped) == (True, False, "")
    for command in (f"{RUFF} && {step} && touch ran", f"{RUFF} && {step}"):
        done = chain(command)
        assert (bool(done.code), done.went_on) == (True, False)
        assert f"`{step}` failed" in done.stopped


def test_a_green_chain_is_unchanged(chain):
    later = "sh -c '(while [ ! -e go ]; do sleep 0.02; done; echo late; touch ran) &'"
    wait = "timeout 20 sh -c 'touch go; until [ -e ran ]; do sleep 0.02; done'"
    done = chain(f"x=$(echo 1 && echo 2) && {later} && {wait} && env | grep -c ^x= | cat")
    assert (done.code, sorted(done.output.split())) == (0, ["0", "late"])


@pytest.mark.parametrize("manager", ["npm", "pnpm-10/bin/pnpm.cjs", "yarn/bin/yarn.js"])
def test_a_package_script_goes_on(chain, manager):
    run = "npm run" if manager == "npm" else f"node {node_modules('runners') / manager} run"
    scripts = {"lint": RUFF, "all": f"{run} lint && touch ran", "worse": f"{RUFF} && false && true"}
    done = chain(f"{run} worse && touch ran", package(**scripts))
    assert (done.went_on, done.stopped[:14]) == (False, "`false` failed")
    done = chain(f"{run} all")
    assert (done.code, done.went_on, len(done.findings), done.stopped) == (1, True, 1, "")


def test_a_package_script_keeps_its_streams_and_its_shell(chain):
    need("bash")
    scripts = package(both="ls sub && ls missing", bash="[[ 1 ]] && echo ${BASH:+bash}")
    assert chain("npm run -s both 2>/dev/null", scripts).output == "b\n"
    assert chain("npm run -s bash", {".npmrc": "script-shell = bash\r\n"}).output == "bash\n"


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (f"{RUFF} && touch ran || exit 3", {}),
        (f"bash -c '{RUFF} && touch ran'", {}),
        (f"set -e; {RUFF}; touch ran", {}),
        (f"{RUFF} && exec touch ran", {}),
        ("sh all.sh", {"all.sh": f"set -eu\n{RUFF}\ntouch ran\n"}),
        ("sh all.sh", {"all.sh": f"pytest -q || exit 1\n{RUFF}\n"}),
        ("sh all.sh", {"all.sh": "set -e\nnpm run lint\ntouch ran\n", **package(lint=RUFF)}),
        ("make all", {"Makefile": f"all:\n\t{RUFF}\n\ttouch ran\n"}),
        ("make", {"Makefile": f"all: lint more\nlint:\n\t{RUFF}\nmore:\n\ttouch ran\n"}),
        ("npm test", package(pretest=RUFF, test="touch ran")),
        ("npm test --script-shell=sh", package(test=f"{RUFF} && touch ran")),
    ],
)
def test_a_step_that_was_skipped_is_noticed(chain, command, files):
    done = chain(command, files)
    assert (bool(done.code), done.went_on, bool(done.stopped)) == (True, False, True)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sh all.sh", {"all.sh": f"set -e\ntouch ran\n{RUFF}\necho done\n"}),
        ("sh all.sh", {"all.sh": f"set -e\n{RUFF} || true\ntouch ran\npytest -q\n"}),
        ("make", {"Makefile": f"all: more lint\nlint:\n\ttrue\n\t{RUFF}\nmore:\n\ttouch ran\n"}),
        ("make test", {"Makefile": "test:\n\ttouch ran && pytest -q\n"}),
    ],
)
def test_a_failure_in_the_last_step_skips_nothing(chain, command, files):
    done = chain(command, files)
    assert (bool(done.code), done.went_on, done.stopped) == (True, True, "")


_WORDS = st.sampled_from(
    [
        "a",
        "'b && c'",
        '"d; $x"',
        "\\&\\&",
        "$x",
        "$(echo e && echo f)",
        "g#h",
        "2>&1",
        "| cat",
        "$?",
    ]
)
_STEPS = st.one_of(
    st.sampled_from(["true", "false", "x=1", "cd /", "(echo i && false)", "! true", "exit 0"]),
    st.lists(_WORDS, max_size=3).map(lambda words: " ".join(["env echo", *words])),
)
_JOINS = st.sampled_from([" && "] * 6 + ["&&", " &&\n", "; ", "\n", " || ", " # it's && \n"])


@given(_STEPS, st.lists(st.tuples(_JOINS, _STEPS), min_size=1, max_size=4))
def test_rewriting_changes_nothing_when_no_step_has_results(first, rest):
    command = first + "".join(join + step for join, step in rest)
    watch = """sh -c 'case $2 in more | last) exec sh -c "$1" ;; esac' sh"""
    runs = [
        subprocess.run(["sh", "-c", text], capture_output=True)
        for text in (command, chains.rewrite(command, watch) or command)
    ]
    assert len({(run.returncode, run.stdout) for run in runs}) == 1
