"""Limits, failures and ceilings while an agent runs. The CLIs are stand-ins that print events."""

import json
import shlex
import signal

import pytest

from support.loops import DONE, Project, plan
from support.parts import until, write

WORK = 'echo done > "$RALPH_TASK_ID.txt"\n'
HANG = "sleep 200\n"


def says(*events):
    """Shell that prints the events."""
    lines = (shlex.quote(json.dumps(event)) for event in events)
    return "".join(f"echo {line}\n" for line in lines)


def result(text, **more):
    return {"type": "result", "subtype": "success", "result": text, **more}


def refusal(text, status):
    return says(result(text, is_error=True, api_error_status=status)) + "exit 1\n"


def limited(seconds):
    info = {"status": "rejected", "resetsAt": "WHEN"}
    notice = says({"type": "rate_limit_event", "rate_limit_info": info})
    when = notice.replace('"WHEN"', f"'$(($(date +%s) + {seconds}))'")
    return when + refusal("You've hit your 5-hour limit", 429)


def response(model, output_tokens):
    message = {"id": "m1", "model": model, "usage": {"output_tokens": output_tokens}}
    return says({"type": "assistant", "message": message})


def bill(model, output_tokens, dollars, **more):
    used = {model: {"outputTokens": output_tokens, "costUSD": dollars}}
    return says(result("<promise>DONE</promise>", modelUsage=used, **more))


FINISH = WORK + says(result("<promise>DONE</promise>"))
RUN = ("run", "--tasks", "tasks.json", "--verify", "true", "--sandbox", "none")


def with_claude(tmp_path, *calls, tasks=("One",), settings=""):
    """Each call of `claude` runs the next script, and the last repeats."""
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    project.env["ANTHROPIC_API_KEY"] = "dummy"
    cases = "".join(f"{n}) {script};;\n" for n, script in enumerate(calls[:-1], 1))
    project.program("claude", f'echo "$@" > $T/args.$N\ncase $N in\n{cases}*) {calls[-1]};;\nesac')
    write(project.env["RALPH_HOME"], {"settings.toml": settings})
    return project


def test_a_limit_is_waited_out_within_the_iteration_and_the_work_so_far_is_kept(tmp_path):
    project = with_claude(
        tmp_path, "echo half > half.txt\n" + limited(1), "cp half.txt seen.txt\n" + FINISH
    )
    output = project.ralph(*RUN, "--once", expect=0).stdout

    (limit,) = project.events("limited")
    assert project.events("agent_started")[1]["at"] >= limit["until"] > limit["at"]
    assert limit["until"] - limit["at"] < 3, "the stated reset goes before the back-off"
    assert "5-hour limit" in output
    assert ["cut off" in project.prompt(call, "claude") for call in (1, 2)] == [False, True]
    assert (project.results(), project.landed("seen.txt")) == (["landed"], "half")


def test_without_a_reset_time_the_waits_grow(tmp_path):
    project = with_claude(tmp_path, refusal("Overloaded", 529))
    with project.start(*RUN) as runner:
        until(lambda: len(project.events("limited")) == 2, "a second setback")
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 130
    waits = [limit["until"] - limit["at"] for limit in project.events("limited")]
    assert waits == pytest.approx([5, 10], abs=1)


def test_a_stated_reset_that_proves_wrong_is_not_believed_again_until_work_was_done(tmp_path):
    soon = refusal("Quota exceeded. Please retry in 10ms", 429)
    project = with_claude(tmp_path, soon, "echo half > half.txt\n" + soon, soon)
    with project.start(*RUN) as runner:
        until(lambda: len(project.events("limited")) == 3, "a third setback")
        runner.send_signal(signal.SIGINT)
        assert runner.wait(60) == 130
    waits = [limit["until"] - limit["at"] for limit in project.events("limited")]
    assert waits == pytest.approx([1, 1, 10], abs=0.9)


def test_a_limit_that_outlasts_the_time_ceiling_ends_the_run_at_once_and_loses_no_work(tmp_path):
    project = with_claude(tmp_path, "echo half > half.txt\n" + limited(3600), FINISH)
    output = project.ralph(*RUN, "--max-time", "30m", expect=1).stdout
    assert "--max-time" in output
    assert project.calls("claude") == 1

    project.ralph(*RUN, expect=0)
    assert project.landed("half.txt") == "half"


def test_the_first_agent_returns_when_its_limit_resets_and_arguments_are_for_it_alone(tmp_path):
    settings = '[agents.spare]\nrun = "spare"'
    project = with_claude(tmp_path, limited(1), FINISH, tasks=("One", "Two"), settings=settings)
    project.program("spare", f'echo "$@" > $T/spare.args; sleep 2\n{WORK}{DONE}')
    project.ralph(*RUN, "--proof=off", "--fallback", "spare", "--", "--max-turns", "4 0", expect=0)

    calls = [(call["agent"], call["task"]["id"]) for call in project.events("agent_started")]
    assert calls == [("claude", "T1"), ("spare", "T1"), ("claude", "T2")]
    assert (tmp_path / "args.1").read_text().endswith(" --max-turns 4 0\n")
    assert (tmp_path / "spare.args").read_text() == "\n"


def test_another_model_of_the_same_agent_can_take_over(tmp_path):
    project = with_claude(tmp_path, limited(3600), FINISH)
    project.ralph(*RUN, "--model", "opus", "--fallback", "claude:sonnet", expect=0)
    assert "--model sonnet" in (tmp_path / "args.2").read_text()


@pytest.mark.parametrize(
    ("failure", "fix"),
    [
        (refusal("OAuth token has expired", 401), "`claude auth login`"),
        (refusal("There's an issue with the selected model", 404), "--model"),
    ],
    ids=["login", "model"],
)
def test_a_failure_that_no_retry_mends_ends_the_run_at_once(tmp_path, failure, fix):
    project = with_claude(tmp_path, failure)
    assert fix in project.ralph(*RUN, expect=5).stdout
    assert project.calls("claude") == 1


def test_after_a_context_overflow_what_was_left_is_judged_and_a_fresh_agent_goes_on(tmp_path):
    overflow = "echo half > half.txt\n" + refusal("Prompt is too long", 400)
    project = with_claude(tmp_path, overflow, FINISH)
    project.ralph(*RUN, expect=0)
    assert project.events("agent_ended")[0]["failure"]["kind"] == "context"
    assert (project.results(), project.landed("half.txt")) == (["landed", "landed"], "half")


def test_an_agent_that_lingers_after_its_result_is_ended_and_its_claim_stands(tmp_path):
    project = with_claude(tmp_path, FINISH + HANG)
    project.ralph(*RUN, "--once", expect=0)
    assert project.events("agent_ended")[0]["seconds"] < 100


def test_the_token_ceiling_ends_a_running_agent_and_its_work_is_judged(tmp_path):
    project = with_claude(tmp_path, WORK + response("claude-haiku-4-5", 6000) + HANG)
    assert "--max-tokens" in project.ralph(*RUN, "--max-tokens", "5000", expect=1).stdout
    assert (project.json("status")["tokens"], project.landed("T1.txt")) == (6000, "done")


def test_a_task_is_parked_at_its_own_ceiling_by_the_users_prices_and_the_next_goes_on(tmp_path):
    settings = "[prices.local]\ninput = 0\noutput = 500"
    calls = response("local", 6000) + HANG, FINISH
    project = with_claude(tmp_path, *calls, tasks=("One", "Two"), settings=settings)
    project.ralph(*RUN, "--max-task-cost", "2", "--order", "any", expect=1)

    (parked,) = project.events("task_parked")
    assert (parked["task"]["id"], parked["why"]) == ("T1", "ceiling")
    assert (project.json("status")["cost_usd"], project.landed("T2.txt")) == (3, "done")


def test_a_named_agent_that_reports_its_usage_is_stopped_at_the_cost_ceiling(tmp_path):
    project = with_claude(tmp_path, FINISH, settings='[agents.Mine]\nrun = "mine"')
    project.program(
        "mine", says({"tokens": 70, "cost_usd": 1.5}).strip() + ' > "$RALPH_USAGE_FILE"\n' + HANG
    )
    project.ralph(*RUN, "--agent", "mine", "--max-cost", "1", expect=1)
    status = project.json("status")
    assert (status["tokens"], status["cost_usd"], project.calls("mine")) == (70, 1.5, 1)


def test_a_model_too_new_for_the_price_list_is_metered_even_if_the_runner_is_killed(tmp_path):
    project = with_claude(tmp_path, response("claude-opus-99", 100_000) + HANG, FINISH)
    with project.start(*RUN) as runner:
        until(lambda: project.events("spent"), "a cost is known")
        runner.kill()
    project.ralph(*RUN, "--max-cost", "1", expect=1)
    assert 1 < project.json("status")["cost_usd"] < 10
    assert project.calls("claude") == 1


def test_the_final_figure_replaces_an_estimate_and_the_run_goes_on_if_that_was_too_high(tmp_path):
    on_interrupt = bill("claude-opus-99", 100_000, 0.25, subtype="error_during_execution")
    first = f"trap {shlex.quote(on_interrupt + 'exit')} INT\n" + response("claude-opus-99", 100_000)
    project = with_claude(tmp_path, first + "sleep 200 & wait", FINISH)
    output = project.ralph(*RUN, "--max-cost", "1", expect=0).stdout
    assert project.json("status")["cost_usd"] == 0.25
    assert "estimate" in output
    assert "on request" not in output


def test_the_machine_is_kept_awake_while_the_agent_works_and_no_longer_than_the_runner_lives(
    tmp_path,
):
    project = with_claude(tmp_path, "touch $T/working\n" + HANG)
    hold = f'#!/bin/sh\nshift; touch "{tmp_path}/awake"; "$@"; rm "{tmp_path}/awake"\n'
    write(project.bin, {"caffeinate": hold})
    (project.bin / "caffeinate").chmod(0o755)
    with project.start(*RUN) as runner:
        until((tmp_path / "working").exists, "the agent works")
        until((tmp_path / "awake").exists, "the machine is held awake")
        runner.kill()
    until(lambda: not (tmp_path / "awake").exists(), "the hold ends")


def test_a_limit_that_one_job_meets_pauses_the_others_on_that_agent(tmp_path):
    journal = "$T/repo/.ralph/default/history/journal.jsonl"
    after_the_limit = f"until grep -q '\"limited\"' {journal}; do sleep 0.05; done\n"
    script = f"if mkdir $T/first; then {limited(4)} fi\n{after_the_limit}{FINISH}"
    project = with_claude(tmp_path, script, tasks=("One", "Two", "Three"))
    project.ralph(*RUN, "--jobs", 2, "--order", "any", expect=0)

    (limit,) = project.events("limited")
    later = [call["at"] for call in project.events("agent_started") if call["at"] > limit["at"]]
    assert len(later) >= 2
    assert min(later) >= limit["until"]
