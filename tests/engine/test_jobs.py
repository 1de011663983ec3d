"""Several jobs: the merge queue, one budget, and nodes."""

import json
import signal

import psutil
import pytest

from ralph.api import approval
from ralph.errors import BadInput
from ralph.store.loops import Loop
from support.loops import DONE, Project, plan
from support.parts import git, need, until

WORK = f'echo done > "$RALPH_TASK_ID.txt"; {DONE}'
TASKS = ("--tasks", "tasks.json")


def free(*tasks):
    """A plan in which no task waits for another, unless it says so."""
    rows = ({"title": task} if isinstance(task, str) else task for task in tasks)
    return {"tasks.json": plan(*({"depends_on": [], **row} for row in rows))}


def await_that(condition):
    """Shell that goes on once the condition holds, and gives up after a minute."""
    return f"i=0; until {condition}; do [ $((i += 1)) -lt 1200 ] || exit 9; sleep 0.05; done\n"


def meet(count, name="met"):
    """Shell that goes on once that many have reached it."""
    return f"echo >> $T/{name}; " + await_that(f"[ $(wc -l < $T/{name}) -ge {count} ]")


def prompts(project):
    return [file.read_text() for file in project.root.glob(".ralph/*/history/**/*prompt*")]


def statuses(project):
    return [row["status"] for row in json.loads((project.root / "tasks.json").read_text())["tasks"]]


def test_ready_tasks_run_side_by_side_and_the_rest_start_from_a_tip_with_their_needs(tmp_path):
    project = Project(tmp_path, free("A", "B", "C", {"title": "D", "depends_on": ["T1", "T3"]}))
    script = f"pwd >> $T/places; {meet(3)} [ $RALPH_TASK_ID != T4 ] || cat T1.txt T3.txt > both\n"
    project.run(script + WORK, *TASKS, "--jobs", 3, expect=0)

    assert len(set((tmp_path / "places").read_text().split()[:3])) == 3
    assert project.landed("both") == "done\ndone"
    assert project.results() == ["landed"] * 4
    assert git(project.root, "rev-list", "--count", "main..ralph/default") == "4"


def test_each_job_has_a_sandbox_of_its_own(tmp_path):
    need("bwrap")
    project = Project(tmp_path, free("A", "B", "C"))
    agent = f'touch ~/$RALPH_TASK_ID.mark; sleep 1; ls ~/*.mark > "$RALPH_TASK_ID.saw"; {DONE}'
    project.ralph("run", *TASKS, "--agent-cmd", agent, "--verify", "true", "--jobs", 3, expect=0)

    for id in ("T1", "T2", "T3"):
        assert project.landed(f"{id}.saw").rpartition("/")[2] == f"{id}.mark"
        assert "\n" not in project.landed(f"{id}.saw")


def test_queued_candidates_are_judged_side_by_side_and_once_each(tmp_path):
    project = Project(tmp_path, free("A", "B", "C"))
    gate = f"T={tmp_path}; ls T*.txt || exit 0\nls T*.txt | wc -l >> $T/judged; {meet(3, 'gates')}"
    project.run(meet(3) + WORK, *TASKS, "--jobs", 3, verify=gate, expect=0)

    assert sorted((tmp_path / "judged").read_text().split()) == ["1", "2", "3"]
    assert project.results() == ["landed"] * 3


def test_a_candidate_is_not_blamed_for_a_bad_one_ahead_of_it(tmp_path):
    project = Project(tmp_path, free({"title": "Bad", "max_attempts": 1}, "Good"))
    gate = (
        f"T={tmp_path}; test -e T1.txt || exit 0\n"
        f"test -e T2.txt && touch $T/both; touch $T/queued; {await_that('test -e $T/both')} exit 1"
    )
    script = f"[ $RALPH_TASK_ID = T1 ] || {{ {await_that('test -e $T/queued')} }}\n{WORK}"
    project.run(script, *TASKS, "--jobs", 2, verify=gate, expect=1)

    assert project.results() == ["rejected", "landed"]
    assert (project.landed("T1.txt"), project.landed("T2.txt")) == (None, "done")


def test_a_conflict_goes_back_with_its_reason_and_keeps_what_merges(tmp_path):
    project = Project(tmp_path, free("A", "B") | {"list": "start\n"})
    script = f"echo $RALPH_TASK_ID >> list; echo $RALPH_ITERATION >> $RALPH_TASK_ID.log; {meet(2)}"
    project.run(script + DONE, *TASKS, "--jobs", 2, expect=0)

    won, lost, _ = project.events("iteration_ended")
    winner, loser = won["task"]["id"], lost["task"]["id"]
    assert lost["conflicts"] == ["list"]
    assert project.landed("list").split() == ["start", winner, loser]
    assert project.landed(f"{loser}.log").split() == [str(lost["iteration"]), "3"]
    (repair,) = (prompt for prompt in prompts(project) if "couldn't be merged" in prompt)
    assert f"conflicts with the work on {winner} in list" in repair
    assert f"+{loser}" in repair


def test_changes_that_merge_cleanly_and_fail_together_go_back_as_a_repair(tmp_path):
    project = Project(tmp_path, free("A", "B"))
    script = f"echo $((RALPH_ITERATION > 2)) > $RALPH_TASK_ID.port; {meet(2)} {DONE}"
    gate = "! cat *.port | sort | uniq -d | sed 's/$/ is taken twice/' | grep ."
    project.run(script, *TASKS, "--jobs", 2, verify=gate, expect=0)

    assert project.results() == ["landed", "rejected", "landed"]
    winner = project.events("iteration_ended")[0]["task"]["id"]
    (repair,) = (prompt for prompt in prompts(project) if "0 is taken twice" in prompt)
    assert f"together with the work on {winner}" in repair


def test_a_sequence_says_why_it_has_one_job(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("A", "B")})
    script = f"mkdir $T/busy || exit 9; sleep 0.5; rmdir $T/busy; {WORK}"
    assert "--order any" in project.run(script, *TASKS, "--jobs", 2, expect=0).stdout
    assert project.results() == ["landed"] * 2


def test_with_any_order_a_sequence_runs_side_by_side(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("A", "B")})
    project.run(meet(2) + WORK, *TASKS, "--jobs", 2, "--order", "any", expect=0)
    assert project.results() == ["landed"] * 2


def test_the_jobs_share_the_ceiling_on_iterations(tmp_path):
    project = Project(tmp_path, free(*"ABCDEF"))
    project.run(WORK, *TASKS, "--jobs", 6, "-n", 2, expect=1)
    assert project.results() == ["landed"] * 2


def test_jobs_overshoot_a_cost_ceiling_no_more_than_one_agent_would(tmp_path):
    project = Project(tmp_path, free(*"ABCDEF"))
    # Each waits to be read before it spends again, as an agent with one request in flight does.
    spender = """for n in $(seq 40); do
        echo "{\\"cost_usd\\": $n}" > "$RALPH_USAGE_FILE"; echo >> $T/dollars; sleep 1.5
    done"""
    project.run(spender, *TASKS, "--jobs", 6, "--max-cost", 9.5, expect=1)

    assert len(project.events("iteration_started")) > 1
    assert project.json("status")["cost_usd"] == len((tmp_path / "dollars").read_text()) == 10


@pytest.mark.parametrize("how", ["command", "signal"])
def test_stopping_ends_every_job_and_keeps_their_work(tmp_path, how):
    project = Project(tmp_path, free("A", "B", "C"))
    script = "echo half > $RALPH_TASK_ID.half; echo $$ >> $T/pids; exec sleep 200"
    pids = tmp_path / "pids"
    with project.start(*project.run_args(script, *TASKS, "--jobs", 3)) as process:
        until(lambda: pids.exists() and len(pids.read_text().split()) == 3, "three agents")
        if how == "command":
            project.ralph("stop", expect=0)
        else:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split())

    project.run(f"test -e $RALPH_TASK_ID.half && {{ {WORK}; }}", "--jobs", 3, expect=0)


def test_a_stubborn_task_parks_only_what_depends_on_it(tmp_path):
    stubborn, after = {"title": "A", "max_attempts": 2}, {"title": "B", "depends_on": ["T1"]}
    project = Project(tmp_path, free(stubborn, after, "C"))
    script = f"echo $RALPH_ITERATION > $RALPH_TASK_ID.txt; {DONE}"
    output = project.run(script, *TASKS, "--jobs", 2, verify="! ls T1.txt", expect=1).stdout

    assert "its own ceiling of 2 attempts" in output
    assert statuses(project) == ["open", "open", "done"]
    assert len(project.events("iteration_started")) == 3


def test_a_barrier_and_a_verifier_take_no_agent(tmp_path):
    verifier = {"title": "Both", "kind": "verifier", "check": "cat T1.txt T2.txt T4.txt"}
    tasks = "A", "B", {"title": "Wait", "kind": "barrier"}, "C", verifier | {"depends_on": ["T4"]}
    project = Project(tmp_path, free(*tasks))
    script = f"ls T*.txt > $RALPH_TASK_ID.saw; {WORK}"
    project.run(script, *TASKS, "--jobs", 4, "-n", 3, expect=0)

    assert project.landed("T4.saw").split() == ["T1.txt", "T2.txt"]
    assert statuses(project) == ["done"] * 5


def test_a_red_verifier_blocks_what_comes_after_it_and_says_why(tmp_path):
    verifier = {"title": "Smoke", "kind": "verifier", "check": "echo no answer on 80; false"}
    project = Project(tmp_path, free(verifier, {"title": "B", "depends_on": ["T1"]}, "C"))
    output = project.run(WORK, *TASKS, expect=2).stdout

    assert "no answer on 80" in output.rpartition("T1 is blocked")[2]
    assert statuses(project) == ["open", "open", "done"]


def test_a_tasks_own_gate_binds_that_task_alone(tmp_path):
    project = Project(tmp_path, free({"title": "A", "gates": ["! ls *.tmp"]}, "B"))
    script = f"rm -f *.tmp; [ $RALPH_ITERATION = 2 ] || touch $RALPH_TASK_ID.tmp; {WORK}"
    project.run(script, *TASKS, expect=0)
    assert project.results() == ["rejected", "landed", "landed"]


def test_confirm_holds_each_verified_candidate_for_approval(tmp_path):
    project = Project(tmp_path, free("A", "B"))
    output = project.run(WORK, *TASKS, "--confirm", "--jobs", 2, expect=3).stdout
    assert "ralph approve" in output
    assert git(project.root, "rev-list", "--count", "main..ralph/default") == "0"

    assert "T1.txt" in project.ralph("approve", "--task", "T1", "--yes", expect=0).stdout
    assert (project.landed("T1.txt"), project.landed("T2.txt")) == ("done", None)
    project.ralph("approve", "--yes", expect=0)
    assert statuses(project) == ["done", "done"]
    assert project.calls() == 2


def test_confirm_holds_no_candidate_that_failed(tmp_path):
    project = Project(tmp_path, free("A"))
    project.run(WORK, *TASKS, "--confirm", "--once", verify="! ls T1.txt", expect=1)
    assert project.results() == ["rejected"]


def test_a_task_whose_number_shifts_while_it_is_worked_on_is_done_once(tmp_path):
    project = Project(tmp_path, {"plan.md": "- [ ] Alpha\n- [ ] Beta\n"})
    script = f"{await_that('test -e $T/go')} touch $RALPH_ITERATION.txt; {DONE}"
    flags = "--tasks", "plan.md", "--order", "any", "--jobs", 4
    with project.start(*project.run_args(script, *flags)) as process:
        until(lambda: project.calls() == 2, "two agents")
        (project.root / "plan.md").write_text("- [ ] New\n- [ ] Alpha\n- [ ] Beta\n- [ ] Last\n")
        until(lambda: project.calls() > 2, "an agent for a new task")
        (tmp_path / "go").touch()
        assert process.wait(60) == 0

    titles = sorted(start["task"]["title"] for start in project.events("iteration_started"))
    assert titles == ["Alpha", "Beta", "Last", "New"]
    assert "[ ]" not in (project.root / "plan.md").read_text()


def test_a_task_gets_no_credit_for_a_namesake_that_was_taken_out(tmp_path):
    project = Project(tmp_path, {"plan.md": "- [x] One\n- [ ] Test it\n- [ ] Test it\n"})
    edit = "[ $N != 1 ] || echo '- [ ] Test it' > $T/repo/plan.md"
    project.run(f"{edit}; touch $N.txt; {DONE}", "--tasks", "plan.md", expect=0)
    assert project.calls() == 2


def test_the_plan_is_read_again_after_a_pause_for_the_branch(tmp_path):
    project = Project(tmp_path, free("A", "B"))
    project.run(WORK, *TASKS, "--once", expect=1)
    git(project.root, "worktree", "add", tmp_path / "look", "ralph/default")
    with project.start(*project.run_args(WORK, "--jobs", 2)) as process:
        until(lambda: project.events("waiting"), "the pause")
        project.ralph("task", "done", "T2", expect=0)
        git(project.root, "worktree", "remove", tmp_path / "look")
        assert process.wait(60) == 0
    assert project.calls() == 1


def test_a_gate_that_is_run_again_has_what_an_earlier_gate_builds(tmp_path):
    tasks = free("A", "B", {"title": "C", "depends_on": ["T1"]})
    project = Project(tmp_path, tasks | {".gitignore": "built\n"})
    # B's first run is in a second workspace, and fails only once the first is free again.
    flaky = (
        f"T={tmp_path}; test -e built || exit 1; test -e T1.txt || exit 0\n"
        f"if [ ! -e T2.txt ]; then touch $T/queued; {await_that('test -e $T/flaked')}\n"
        f"elif mkdir $T/flaked; then {await_that('test -e $T/T3')} exit 1; fi"
    )
    script = (
        f"touch $T/$RALPH_TASK_ID; case $RALPH_TASK_ID in T2) {await_that('test -e $T/queued')};;\n"
        f"T3) echo '<promise>BLOCKED:no</promise>'; exit;; esac; {WORK}"
    )
    project.run(script, *TASKS, "--jobs", 2, "--verify", flaky, verify="touch built", expect=2)
    assert sorted(project.results()) == ["dry", "landed", "landed"]


def test_an_approval_is_for_the_candidate_that_was_shown(tmp_path):
    project = Project(tmp_path, free("A"))
    script = f"echo $N > T1.txt; {DONE}"
    project.run(script, *TASKS, "--confirm", expect=3)
    loop = Loop(project.root, "default")
    seen = approval.held_candidate(loop)
    project.ralph("approve", "--reject", "Not like that", expect=0)
    project.run(script, "--confirm", expect=3)

    with pytest.raises(BadInput, match="Look again"):
        approval.approve(loop, seen)
    assert project.landed("T1.txt") is None


def test_an_approved_candidate_that_conflicts_needs_a_new_approval(tmp_path):
    project = Project(tmp_path, free("A", "B") | {"list": "start\n"})
    script, flags = f"echo $RALPH_TASK_ID >> list; {DONE}", ("--confirm", "--jobs", 2)
    project.run(script, *TASKS, *flags, expect=3)
    project.ralph("approve", "--task", "T1", "--yes", expect=0)
    assert "conflicts" in project.ralph("approve", "--yes", expect=4).stdout

    project.run(script, *flags, expect=3)
    assert project.landed("list").split() == ["start", "T1"]
    project.ralph("approve", "--yes", expect=0)
    assert project.landed("list").split() == ["start", "T1", "T2"]


def test_notes_that_several_jobs_add_to_one_file_all_land(tmp_path):
    project = Project(tmp_path, free("A", "B", "C") | {"AGENTS.md": "# Notes\n"})
    notes = "echo $RALPH_TASK_ID | tee -a AGENTS.md CLAUDE.md .ralph/default/memory.md\n"
    project.run(notes + meet(3) + WORK, *TASKS, "--jobs", 3, expect=0)

    assert project.results() == ["landed"] * 3
    ids = [end["task"]["id"] for end in project.events("iteration_ended")]
    assert project.landed("AGENTS.md").splitlines() == ["# Notes", *ids]
    assert project.landed("CLAUDE.md").splitlines() == ids
    assert sorted((project.root / ".ralph/default/memory.md").read_text().split()) == sorted(ids)


def test_a_file_of_notes_that_is_the_tasks_work_can_conflict(tmp_path):
    tasks = free("Say A in AGENTS.md", "Say B in AGENTS.md")
    project = Project(tmp_path, tasks | {"AGENTS.md": "# Notes\n"})
    project.run(f"echo $RALPH_TASK_ID >> AGENTS.md; {meet(2)} {DONE}", *TASKS, "--jobs", 2)
    assert project.results() == ["landed", "rejected", "landed"]


def test_a_verifier_has_what_the_loops_gates_build(tmp_path):
    verifier = {"title": "V", "kind": "verifier", "check": "test -e built", "depends_on": ["T1"]}
    project = Project(tmp_path, free("A", verifier) | {".gitignore": "built\n"})
    # The second that passes makes the commit that lands another than the one that was built.
    project.run(WORK, *TASKS, verify="touch built; sleep 1", expect=0)
    assert statuses(project) == ["done", "done"]


def test_a_check_is_not_called_broken_for_want_of_a_build(tmp_path):
    tasks = free({"title": "A", "check": "cat built T1.txt"}, "B")
    project = Project(tmp_path, tasks | {".gitignore": "built\n"})
    output = project.run(WORK, *TASKS, verify="touch built; sleep 1", expect=0).stdout
    assert "Complete" in output
    assert "no longer passes" not in output
