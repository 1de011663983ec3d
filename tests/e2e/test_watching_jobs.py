"""What a person sees of several jobs: in a terminal, a pipe, the status and the graph."""

import re
import shlex
import subprocess

from support.loops import DONE, Project, plan
from support.parts import need, until
from support.terminal import in_terminal

TASKS = ("--tasks", "tasks.json", "--jobs", 4)


def wait_for(condition):
    return f"i=0; until {condition}; do [ $((i += 1)) -lt 1200 ] || exit 9; sleep 0.05; done"


def test_each_line_has_an_owner_and_a_conflict_names_only_the_work_that_it_met(tmp_path):
    tasks = [{"title": title, "depends_on": []} for title in ("NoTask", "First", "Late")]
    tasks += [
        {"title": "All in", "kind": "barrier"},
        {"title": "Load", "kind": "verifier", "check": "echo too slow; false"},
    ]
    project = Project(tmp_path, {"tasks.json": plan(*tasks), "list": "a\n"})
    ticked = f"[ $(grep -c '\"done\"' {project.root}/tasks.json) -ge 2 ]"
    script = f"""{wait_for("[ -e $T/go ]")}
    case $RALPH_TASK_ID in T1) touch aside;; T2) echo b >> list;;
    T3) {wait_for(ticked)}; touch late; echo c >> list;; esac; {DONE}"""
    with project.start(*project.run_args(script, *TASKS)) as run:
        until(lambda: len(project.events("agent_started")) == 3, "three agents work")
        status = project.ralph("status", expect=0).stdout
        graph = project.ralph("tasks", "--graph", expect=0).stdout
        underway = project.json("status")["underway"]
        (project.scratch / "go").touch()
        output, _ = run.communicate(timeout=120)

    assert "Under way: 3 working" in status
    assert not re.search(r"(?m) $", status)
    assert sorted(one["task"]["id"] for one in underway) == ["T1", "T2", "T3"]
    assert "5 left, in 3 steps, up to 3 side by side" in graph
    assert re.search(r"2 ─ open +\*T4  \[barrier\] All in \(after T1, T2, T3\)", graph)
    assert run.returncode == 2, output
    for shown in (output, project.ralph("logs", expect=0).stdout):
        assert re.search(r"\[#\d T3\] Rejected: it conflicts with the work on T2 in list\n", shown)
        assert "\n[#4 T3] Started (repair): Late\n" in shown
        assert "\nT4 is done: all that it waits for is done\n" in shown
        assert "\nGate check of T5 on the tip: red" in shown
        assert re.search(r"\n! T5 is blocked: .* The end of its output: too slow\n", shown)
    assert "conflicts with the work on" in project.ralph("report", expect=0).stdout


def test_a_candidate_says_why_its_gate_runs_twice(tmp_path):
    tasks = [{"title": title, "depends_on": []} for title in ("Bad", "Good")]
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    here = project.scratch
    # The bad candidate is first in the queue, and stays there until the good one is red on it.
    good_is_red = f"grep -q 'T2] Gate.*red' {here}/output"
    gate = (
        f"[ -e bad ] || exit 0; touch {here}/queued; [ -e good ] || {{ {wait_for(good_is_red)}; }}"
    )
    script = (
        f"[ $RALPH_TASK_ID = T1 ] && touch bad || {{ {wait_for('[ -e $T/queued ]')}; touch good; }}"
    )
    args = project.run_args(f"{script}; {DONE}", *TASKS, "-n", 2, verify=f"{gate}; false")
    with (here / "output").open("w") as output, project.start(*args, stdout=output) as run:
        assert run.wait(120) == 1

    said = re.findall(r"\[#\d T2\] (.*)", (here / "output").read_text())
    assert re.search(r": red.*\nJudged again.*\n.*: green.*\nLanded", "\n".join(said)), said


def test_the_panel_has_a_row_for_each_job_and_for_a_verifier(tmp_path):
    held = wait_for(f"[ -e {tmp_path}/go ]")
    tasks = [{"title": title, "depends_on": []} for title in ("Serve orders", "Take payments")]
    tasks.append({"title": "Smoke", "kind": "verifier", "depends_on": [], "check": held})
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    project.env |= {"TERM": "xterm", "COLUMNS": "100", "LINES": "30", "NO_COLOR": "1"}
    args = project.run_args(f"{held}; touch $RALPH_TASK_ID; {DONE}", *TASKS)
    code, shown = in_terminal(project, args, "2 working, 1 judging", (tmp_path / "go").touch)

    assert code == 0, shown
    shown = re.sub(r"\x1b\[[\d;?]*\w", "", shown)
    assert re.search(r"#\d T1 working +\d+s Serve orders", shown)
    assert re.search(r"#\d T2 working +\d+s Take payments", shown)
    assert re.search(r"T3 judging +\d+s Smoke +running check on the tip", shown)


def test_keys_pressed_under_the_panel_leave_nothing_of_it_on_the_screen(tmp_path):
    need("tmux")
    project = Project(tmp_path, {"tasks.json": plan("Serve orders")})
    run = shlex.join(["ralph", *project.run_args("exec sleep 600")])
    script = f"trap : INT; {run}; stty -a | grep -ow -e -echo -e echo | sed s/^/mode:/; sleep 600"

    def tmux(*args):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", "../tmux", *args]
        return subprocess.check_output(argv, cwd=project.root, env=project.env, text=True)

    def showing(text):
        return until(lambda: text in (s := tmux("capture-pane", "-p")) and s, f"{text} shows")

    tmux("new-session", "-d", "-x", "100", "-y", "60", "sh", "-c", script)
    try:
        assert "╭" in showing("is working")
        tmux("send-keys", "Enter", "C-c")
        screen = showing("mode:")
    finally:
        tmux("kill-server")
    assert "Stopped" in screen
    assert "╭" not in screen
    assert "mode:echo" in screen
