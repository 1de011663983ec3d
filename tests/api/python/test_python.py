"""The Python API on real repositories."""

import asyncio
import contextvars
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import ralph
from ralph.api.python import calling
from support.loops import DONE as ECHO_DONE
from support.loops import Project, plan
from support.parts import git, until, write

DONE = "<promise>DONE</promise>"
PLAN = plan("One", "Two", "Three")


@pytest.fixture
def project(tmp_path):
    before = set(threading.enumerate())
    yield Project(tmp_path, {"n": "0", ".gitignore": "built", "tasks.json": PLAN})
    until(lambda: set(threading.enumerate()) <= before, "the run's threads end", 10)


def on(project, **options):
    return {"path": project.root, "sandbox": "none", "gates": ["true"], **options}


def number(workspace):
    return int((workspace / "n").read_text())


def count_up(attempt):
    (attempt.workspace / "n").write_text(str(number(attempt.workspace) + 1))
    return DONE


def sleeper(project):
    """An agent's command that leaves work and never ends, and a way to find its process."""
    file = project.scratch / "pid"
    command = f"echo 7 > n; echo $$ > {file}.new; mv {file}.new {file}; exec sleep 600"
    return command, lambda: int(until(lambda: file.exists() and file.read_text(), "it starts"))


def test_function_gates_ratchet_beside_commands_up_to_the_last_iteration(project, capfd):
    prompts, values, folders = [], iter([1, 13, 0, 2]), set()
    request = contextvars.ContextVar("request")

    def agent(attempt):
        prompts.append(attempt.prompt)
        folders.add(attempt.workspace)
        (attempt.workspace / "n").write_text(str(next(values)))
        (attempt.workspace / "log").write_text(str(len(prompts)))
        attempt.spend(cost_usd=0.125, tokens=5)
        attempt.spend(cost_usd=0.125)
        return DONE if len(prompts) > 1 and request.get() == "mine" else "A first step."

    def steps(workspace):
        assert workspace not in {project.root, *folders}
        return {"one": number(workspace) >= 1, "two": number(workspace) >= 2}

    async def lucky(workspace):
        assert (workspace / "built").exists(), "the command before it ran here"
        if number(workspace) == 13:
            raise ValueError("thirteen won't do")
        return True

    def main():
        request.set("mine")
        options = on(project, agent=agent, gates=[steps, "touch built", lucky], max_iterations=4)
        with ralph.start("Count to two", **options) as run:
            return list(run), run.result

    handler, here = signal.getsignal(signal.SIGINT), os.getcwd()
    with ThreadPoolExecutor() as pool:
        events, result = pool.submit(main).result()
    assert project.results() == ["landed", "rejected", "rejected", "landed"]
    assert (result.outcome, result.iterations, result.branch) == ("complete", 4, "ralph/default")
    assert (result.cost_usd, result.tokens, project.landed("n")) == (1.0, 20, "2")
    assert list(result.landed) == git(project.root, "rev-list", "main..ralph/default").split()[::-1]
    assert "lucky, a check inside the runner" in prompts[0]
    assert "ValueError: thirteen won't do" in prompts[2]
    assert "calling.py" not in prompts[2]
    assert "Count to two" in result.report.read_text()
    assert capfd.readouterr() == ("", "")
    assert (signal.getsignal(signal.SIGINT), os.getcwd()) == (handler, here)

    logged = [json.loads(line) for line in project.ralph("logs", "--json").stdout.splitlines()]
    live = ("activity", "gate_started", "gate_finished", "progress")
    assert [event for event in events if event["type"] not in live] == logged
    assert all(event["at"] for event in events)

    # The command line can look, but neither runs a placeholder nor passes without the gate.
    assert "+2" in project.ralph("diff", expect=0).stdout
    assert "<Python function steps>" in project.ralph("run", expect=5).stdout
    assert "`git merge`" in project.ralph("merge", expect=5).stdout
    assert project.json("status")["outcome"] == "complete"
    assert number(project.root) == 0
    with pytest.raises(ralph.CannotWork, match="<Python function steps>"):
        ralph.run(path=project.root, agent=agent)


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_with_two_jobs_a_function_is_called_side_by_side(project, kind):
    write(project.root, {"free.json": plan(*"ABCD")})
    pair, folders, asked = threading.Barrier(2, timeout=60), set(), []

    def plain(attempt):
        pair.wait()
        folders.add(attempt.workspace)
        (attempt.workspace / attempt.task_id).write_text("done")
        attempt.spend(cost_usd=0.25)
        return DONE

    async def awaited(attempt):
        return await asyncio.to_thread(plain, attempt)

    def never(progress):
        asked.append(progress.iterations)
        return False

    agent = plain if kind == "plain" else awaited
    options = on(project, tasks="free.json", jobs=2, order="any", agent=agent, stop_when=never)
    options["gates"] = [lambda workspace: workspace not in folders]
    result = ralph.run(**options) if kind == "plain" else asyncio.run(ralph.run_async(**options))
    assert (result.outcome, result.iterations, result.cost_usd) == ("complete", 4, 1.0)
    assert (len(result.landed), len(folders), len(asked)) == (4, 2, 4)
    assert [project.landed(f"T{n}") for n in (1, 2, 3, 4)] == ["done"] * 4


def test_the_last_iteration_is_not_taken_on_trust(project):
    options = on(project, agent=count_up, gates=[lambda path: not number(path)], max_iterations=1)
    result = ralph.run("Count", **options)
    assert (result.outcome, result.landed, result.cost_usd) == ("ceiling", (), None)
    assert project.results() == ["rejected"]


def test_with_only_the_agent_a_function_the_command_line_merges_but_does_not_run(project):
    result = ralph.run(**on(project, loop="mine", tasks="tasks.json", agent=count_up))
    assert (result.outcome, result.branch) == ("complete", "ralph/mine")
    assert "agent is <Python function count_up>" in project.ralph("run", expect=5).stdout
    project.ralph("merge", expect=0)
    assert number(project.root) == 3
    assert not [n for n in project.events("notice", "mine") if "RALPH_USAGE_FILE" in n["text"]]


def test_an_approval_from_the_command_line_lands_in_the_programs_next_run(project):
    options = on(project, agent=count_up, gates=[lambda _: True], confirm=True)
    assert ralph.run("Count", **options).outcome == "waiting"
    assert "approval is recorded" in project.ralph("approve", "--yes", expect=5).stdout
    assert project.landed("n") == "0"
    result = ralph.run("Count", **options)
    assert (result.outcome, result.iterations, project.landed("n")) == ("complete", 0, "1")


def test_nonsense_is_a_red_gate_or_a_crashed_agent(project):
    answers = [None, 1, "True", {}, {"a": 1}, {1: True}]
    gates = [*(lambda _, answer=answer: answer for answer in answers), lambda _: sys.exit(0)]
    acts = iter([lambda _: None, lambda attempt: attempt.spend(cost_usd=-1), lambda _: sys.exit(3)])
    options = on(project, gates=gates, agent=lambda attempt: next(acts)(attempt))
    result = ralph.run("Count", **options)
    assert [gate["green"] for gate in project.events("tip_measured")[0]["gates"]] == [False] * 7
    assert result.outcome == "failed"
    assert [event["reason"] for event in project.events("iteration_ended")] == [
        "The agent returned None. Return its final message, as a str.",
        "The agent raised ValueError: cost_usd should be a number, 0 or more, not -1",
        "The agent raised SystemExit: 3",
    ]


def test_a_ceiling_stops_a_function_before_its_next_paid_call_and_its_work_is_judged(project):
    def spender(attempt):
        count_up(attempt)
        while not attempt.should_stop():
            attempt.spend(tokens=40)
        return "Out of tokens."

    result = ralph.run("Count", **on(project, agent=spender, max_tokens=100))
    assert (result.outcome, result.tokens, project.landed("n")) == ("ceiling", 120, "1")


def test_functions_that_hang_are_left_behind_with_their_workspaces(project, monkeypatch):
    monkeypatch.setattr(calling, "GRACE_SECONDS", 0.05)
    release, hung, used = threading.Event(), [], []

    def hang_once(workspace):
        used.append(workspace)
        if len(used) <= 3:  # the gate on the tip, twice, and the first attempt
            hung.append(workspace)
            release.wait()
        return True

    def agent(attempt):
        count_up(attempt)
        return hang_once(attempt.workspace) and DONE

    options = on(project, agent=agent, gates=[hang_once])
    try:
        ralph.run("Count", **options, timeout=0.05, gate_timeout=0.05, max_iterations=1)
        result = ralph.run("Count", **options)
    finally:
        release.set()
    assert "The gate timed out" in "".join(notice["text"] for notice in project.events("notice"))
    assert (result.outcome, project.landed("n")) == ("complete", "2")
    assert not set(hung) & set(used[3:])


def test_a_stop_condition_ends_the_run_and_so_does_one_that_breaks(project):
    async def enough(progress):
        return len(progress.landed) == 1

    options = on(project, tasks="tasks.json", agent=count_up)
    result = ralph.run(**options, stop_when=enough)
    assert (result.outcome, result.iterations) == ("stopped", 1)
    with pytest.raises(ZeroDivisionError):
        ralph.run(**options, stop_when=lambda progress: 1 / 0)
    assert project.landed("n") == "2"
    with pytest.raises(ralph.BadInput, match="stop_when=: it returned None"):
        ralph.run(**options, stop_when=lambda progress: None)
    endings = [event["outcome"] for event in project.events("run_ended")]
    assert endings == ["stopped", "stopped", "complete"]


def test_async_functions_run_on_the_callers_loop_and_cancelling_stops_the_run(project):
    loops, tidied = set(), []

    async def main():
        working = asyncio.Event()

        async def gate(workspace):
            loops.add(asyncio.get_running_loop())
            return True

        async def agent(attempt):
            loops.add(asyncio.get_running_loop())
            count_up(attempt)
            working.set()
            try:
                await asyncio.Event().wait()
            finally:
                task.cancel()  # a second time, while the run is stopping
                await asyncio.sleep(0)
                attempt.spend(cost_usd=0.5)
                tidied.append(attempt.should_stop())

        task = asyncio.create_task(
            ralph.run_async("Count", **on(project, agent=agent, gates=[gate]))
        )
        await working.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert loops == {asyncio.get_running_loop()}
        assert [event["outcome"] for event in project.events("run_ended")] == ["stopped"]

        async with ralph.start("Count", **on(project, agent=count_up, gates=[gate])) as run:
            return [event["type"] async for event in run], run.result

    types, result = asyncio.run(main())
    assert (tidied, project.events("agent_ended")[0]["usage"]["cost_usd"]) == ([True], 0.5)
    assert (types[0], types[-1], result.outcome) == ("run_started", "run_ended", "complete")
    assert project.landed("n") == "2"  # the second run went on from what the first had left


def test_leaving_the_events_early_ends_the_agents_process(project):
    command, pid = sleeper(project)
    with ralph.start("Count", **on(project, agent_cmd=command)) as run:
        for event in run:
            if event["type"] == "agent_started":
                agent = psutil.Process(pid())
                with pytest.raises(ralph.CannotWork, match="already running"):
                    ralph.run("Count", **on(project))
                break
    assert (run.result.outcome, agent.is_running()) == ("stopped", False)
    assert ralph.run(**on(project, agent_cmd=ECHO_DONE)).outcome == "complete"


def test_ctrl_c_is_raised_once_the_run_has_stopped_and_no_child_is_left(project):
    command, pid = sleeper(project)
    program = f"""if True:
        import signal, psutil, ralph
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            ralph.run("Count", gates=["true"], agent_cmd={command!r}, sandbox="none")
        except KeyboardInterrupt:
            print("interrupted", psutil.Process().children(recursive=True))
    """
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], cwd=project.root, **streams) as process:
        try:
            pid()
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "interrupted []\n"
        finally:
            process.kill()
    assert [event["outcome"] for event in project.events("run_ended")] == ["stopped"]


def test_faults_before_the_start_are_raised_and_leave_no_loop(project):
    with pytest.raises(ralph.BadInput, match="not in a git repository"):
        asyncio.run(ralph.run_async("Count", path=project.home))
    with pytest.raises(ralph.BadInput, match=r"as in gates=\['pytest'\]"):
        ralph.run("Count", path=project.root, agent=count_up)
    write(os.environ["RALPH_HOME"], {"settings.toml": 'temporal = "localhost:1"'})
    with pytest.raises(ralph.BadInput, match="count_up> can't be sent to Temporal"):
        ralph.run("Count", **on(project, agent=count_up))
    assert not (project.root / ".ralph").exists()


@pytest.mark.parametrize("kind", [SystemExit, KeyboardInterrupt])
def test_an_async_function_cannot_take_the_runs_event_loop_down(project, kind):
    async def tool():
        raise kind

    async def agent(attempt):
        if not calls:
            calls.append(1)
            await asyncio.create_task(tool())
        return count_up(attempt)

    calls = []
    assert ralph.run("Count", **on(project, agent=agent)).outcome == "complete"
    assert project.results() == ["failed", "landed"]


def test_other_jobs_keep_their_limits_while_a_stop_condition_is_slow(project):
    write(project.root, {"two.json": plan("Quick", "Slow")})
    asking = project.scratch / "asking"
    report = """echo '{"cost_usd": 30}' > "$RALPH_USAGE_FILE"; sleep 200"""
    slow = f"until [ -e {asking} ]; do sleep 0.05; done; {report}"
    agent = f'if [ "$RALPH_TASK_ID" = T1 ]; then touch one; {ECHO_DONE}; else {slow}; fi'

    def slow_condition(progress):
        asking.touch()
        until(lambda: len(project.events("agent_ended")) == 2, "the cost ceiling stops T2", 30)
        return False

    options = on(project, tasks="two.json", jobs=2, order="any", gates=["true"])
    options |= {"agent": None, "agent_cmd": agent, "stop_when": slow_condition}
    assert ralph.run(**options).outcome == "ceiling"
