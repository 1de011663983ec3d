"""The plugin and `ralph hook`, with the real claude and as its hooks would call them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.hook.hook_input import is_bound
from ralph.cli.commands.hook import parse_slash_command
from ralph.errors import BadInput
from support import offline
from support.loops import DONE, PYTEST, Project
from support.parts import git, write

REPOSITORY = Path(__file__).parents[3]
GATE = "cat greeting; grep -q hello greeting"
SESSION = "6538e35b-178a-4f3a-8c35-d3adc9d8f5da"
STOPS = {"text": "Done."}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"greeting": "nothing yet\n"})


def claude(project, script, turns):
    """Run a shell script in which `say` prompts the real claude. Gives each request's messages."""
    say = 'say() { claude -p --dangerously-skip-permissions "$@" </dev/null; }'
    ran = offline.run(
        ["sh", "-ec", f"{say}\n{script}"],
        {"claude": turns},
        home=project.home,
        cwd=project.root,
        env={"IS_SANDBOX": "1", "PLUGIN": str(REPOSITORY / "plugin"), "ID": SESSION},
    )
    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr
    bodies = [json.dumps(json.loads(x.body)["messages"]) for x in ran.requests["claude"]]
    return bodies, ran.process.stdout


def test_the_installed_plugin_sends_claude_back_until_the_gate_passes(project):
    market = project.scratch / "a market's $HOME"
    for name in (".claude-plugin", "plugin"):
        shutil.copytree(REPOSITORY / name, market / name)
    goal = "Don't $(touch a) `touch b` !`touch c`; touch d\n```!\ntouch e\n```\n\" $1 {most}"
    write(project.scratch, {"typed": f'/ralph-loop {goal} --verify "{GATE}"'})
    script = """
        claude plugin validate --strict ../a*HOME
        claude plugin validate --strict ../a*HOME/plugin
        claude plugin marketplace add ../a*HOME
        claude plugin install ralph@ralph
        say --session-id $ID "$(cat ../typed)"
        echo goodbye > greeting
        say --resume $ID "And now?"
    """
    wrong, right = {"shell": "echo howdy > greeting"}, {"shell": "echo hello > greeting"}
    heard, _ = claude(project, script, [STOPS, wrong, STOPS, right, STOPS])

    assert [body.count("don't pass yet") > 0 for body in heard] == [0, 1, 1, 1, 1, 1]
    assert "Ralph runs these gates" in heard[0]
    assert "nothing yet" in heard[1]
    assert json.dumps(f"The goal:\n{goal}")[1:-1] in heard[1]
    assert "iteration 2 of 10" in heard[3]
    assert "iteration 3 of 10" not in heard[-1]
    assert git(project.root, "status", "--porcelain") == "M greeting"


def test_only_its_own_conversation_is_held_and_only_until_it_is_cancelled(project):
    script = """
        with() { say --plugin-dir "$PLUGIN" "$@"; }
        with "/ralph-loop No gate is named"
        with --session-id $ID --max-turns 1 "/ralph-loop Greet --verify false" || true
        with "Another conversation"
        with --resume $ID --max-turns 2 "Go on" || true
        with --resume $ID /ralph-cancel
        with --resume $ID "Free again"
    """
    busy = {"shell": "true"}
    heard, shown = claude(project, script, [busy, STOPS, STOPS, busy, STOPS])

    assert "There is no gate" in shown
    assert "cancelled" in shown
    assert len(heard) == 5
    assert "Another conversation" in heard[1]
    assert ["iteration 1 of 10" in body for body in heard] == [0, 0, 0, 1, 1]
    assert "Free again" in heard[4]


def test_as_a_hook_in_the_settings_it_stops_at_the_ceiling(project):
    hook = {"type": "command", "command": "ralph hook stop --verify 'echo >> ../ran; false' -n 2"}
    settings = {"hooks": {"Stop": [{"hooks": [hook]}]}}
    write(project.root, {".claude/settings.json": json.dumps(settings)})
    heard, shown = claude(project, "say --output-format stream-json --verbose Greet", [STOPS])

    assert len(heard) == 2
    assert (project.scratch / "ran").read_text() == "\n\n"
    assert "stopped at the ceiling of 2 iterations" in shown

    write(project.home, {".claude/settings.json": json.dumps(settings)})  # all that a planner reads
    heard, _ = claude(project, "ralph plan Greet --sandbox none </dev/null || true", [STOPS])
    assert heard
    assert not any("don't pass yet" in body for body in heard), "it held Ralph's own planner"


def call(project, *args, expect=0, cwd=None, stdin=None, **event):
    """What the hook answers, or its complaint."""
    event = {"session_id": SESSION, "cwd": str(cwd or project.root), **event}
    project.env["CLAUDE_PROJECT_DIR"] = str(project.root)
    with project.start("hook", *args, stdin=subprocess.PIPE, cwd=cwd) as process:
        output, _ = process.communicate(json.dumps(event) if stdin is None else stdin, 240)
    assert process.returncode == expect, output
    return output if expect else json.loads(output or "{}")


def command(project, arguments):
    names = {"hook_event_name": "UserPromptExpansion", "command_name": "ralph:ralph-loop"}
    return call(project, "plugin", command_args=arguments, **names)


def test_each_prompt_has_its_own_count_and_a_spent_one_stays_spent(project):
    def blocks(again):
        flags = ("--verify", "false", "-n", "2")
        return "decision" in call(project, "stop", *flags, stop_hook_active=again)

    assert [blocks(again) for again in (False, True, True)] == [True, False, False]
    assert [blocks(again) for again in (False, False)] == [True, False], "a wake-up began anew"


def test_a_loops_gates_are_judged_as_in_a_run_and_fixed_at_the_start(project):
    toml = f"""
        goal = "Greet"
        known_failures = true
        gates = [
          {{name = "tests", run = "{PYTEST}"}},
          {{name = "score", run = "cat score", metric = '(\\d+)', at_least = 5}},
          {{name = "secret", run = "true", holdout = "../hidden"}},
        ]
    """
    tests = "def test_old(): assert 0\ndef test_fine(): pass\n"
    write(project.scratch, {"hidden/test_x.py": ""})
    write(project.root, {".ralph/default/loop.toml": toml, "test_a.py": tests, "score": "3"})
    git(project.root, "add", "-A")
    git(project.root, "commit", "-qm", "Add a loop")
    project.run(DONE, "--once", verify=None)

    assert "hidden here: secret" in command(project, "Greet")["systemMessage"]
    tests += "def test_new(): assert 'hello' == 'howdy'\n"
    write(project.root, {".ralph/default/loop.toml": "no_verify = true", "test_a.py": tests})
    reason = call(project, "plugin", cwd=project.root / ".ralph")["reason"]
    assert "has 1 failing test.\n- test_a.py::test_new" in reason
    assert "measures 3; its target is at least 5" in reason

    write(project.root, {"test_a.py": tests.replace("howdy", "hello"), "score": "5"})
    assert call(project, "plugin") == {
        "systemMessage": "Ralph: the gates pass, after 2 iterations."
    }
    assert not is_bound(SESSION)


def test_the_gates_follow_claude_into_a_worktree(project):
    git(project.root, "worktree", "add", "-q", tree := project.scratch / "tree")
    write(tree, {"greeting": "hello"})
    assert "decision" not in call(project, "stop", "--verify", GATE, cwd=tree)
    assert "decision" in call(
        project, "stop", "--verify", GATE, cwd=project.home, background_tasks=[{"type": "shell"}]
    )


def test_a_gate_that_floods_and_hangs_is_red_in_few_words(project):
    gate = r"printf '\033[2J'; seq 100000; sleep 600"
    reason = call(project, "stop", "--verify", gate, "--gate-timeout", "1s")["reason"]
    assert "timed out after 1s" in reason
    assert len(reason) < 10_000


def test_it_stands_aside_in_plan_mode_for_a_sub_agent_and_in_a_run(project):
    helper = {"id": "a34f90c2cc3fcc407", "type": "subagent", "status": "running"}
    assert call(project, "stop", "--verify", "false", background_tasks=[helper]) == {}
    assert call(project, "stop", "--verify", "false", permission_mode="plan") == {}
    project.env["RALPH_ITERATION"] = "1"
    assert call(project, "stop", "--verify", "false") == {}


def test_a_fault_is_named_and_never_exits_2_which_would_block(project):
    assert "session_id" in call(project, "stop", "--verify", "true", stdin="[", expect=64)
    assert "Move it under Stop" in call(project, "stop", hook_event_name="PreToolUse", expect=64)
    assert "--verify" in call(project, "stop", expect=64)
    refusal = command(project, "Greet --verify true --max-iterations lots")
    assert (refusal["decision"], "'lots'" in refusal["reason"]) == ("block", True)
    assert not is_bound(SESSION)


@pytest.mark.parametrize(("ralph", "stop"), [(None, 0), ("exit 2", 1)])
def test_without_our_ralph_the_command_is_refused_and_no_stop_is_blocked(project, ralph, stop):
    if ralph:
        write(project.bin, {"ralph": f"#!/bin/sh\n{ralph}\n"})
        (project.bin / "ralph").chmod(0o755)
    for script, code in (("command.sh", 2), ("stop.sh", stop)):
        argv = ["/bin/sh", REPOSITORY / "plugin/hooks" / script]
        assert subprocess.run(argv, env={"PATH": str(project.bin)}).returncode == code


def test_a_binding_of_each_version_opens_and_a_damaged_one_is_named(project):
    command(project, "Greet --verify true")
    (file,) = Path(project.env["RALPH_HOME"]).glob("data/bindings/*")
    stored = (REPOSITORY / "tests/store/fixtures/1/binding.json").read_text()
    file.write_text(stored.replace("/project", str(project.root)))
    reason = call(project, "plugin")["reason"]
    assert "iteration 3 of 7" in reason
    assert reason.endswith("The goal:\nSay hello")

    file.write_text(stored[:40])
    assert str(file) in call(project, "plugin", expect=5)


@pytest.mark.parametrize(
    ("typed", "goal", "flags"),
    [
        ("It's -n odd --verify pytest -n 3", "It's -n odd", ["pytest", "3"]),
        ("--verify='a \"b\"'\r\n--loop x Go\r\non", "Go\r\non", ['a "b"', "x"]),
        ("Go --verify “npm test”", "Go", ["npm test"]),
        ("Fix `--verify x`", "Fix `--verify x`", []),
        ('"Fix --verify now" --verify a', '"Fix --verify now"', ["a"]),
        ('Go --verify "ralph run --verify x"', "Go", ["ralph run --verify x"]),
    ],
)
def test_flags_come_before_or_after_the_goal(typed, goal, flags):
    found, pairs = parse_slash_command(typed)
    assert (found, [value for _, value in pairs]) == (goal, flags)


@pytest.mark.parametrize(
    "typed", ["", "--verify a", "Go --verify npm test", 'Go --verify "a', "Go --verify"]
)
def test_what_could_be_misread_is_refused(typed):
    with pytest.raises(BadInput):
        parse_slash_command(typed)


@given(st.text("ab \n\"'`$\\;-“").filter(str.strip), st.text(), st.booleans())
def test_any_goal_and_any_quoted_command_come_out_as_they_went_in(goal, gate, first):
    flag = '--verify "' + gate.replace("\\", "\\\\").replace('"', '\\"') + '"'
    typed = f"{flag} {goal}" if first else f"{goal} {flag}"
    assert parse_slash_command(typed) == (goal.strip(), [("--verify", gate)])
