"""The rules that several jobs go by: who may start, and who has to make room."""

from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ralph.core import events as e
from ralph.core.budget import must_pause_for_others, room_for_agent
from ralph.core.gate_list import with_earlier_gates
from ralph.core.reply import Usage
from ralph.core.scheduling import next_step, tasks_that_fit_beside, why_one_job
from ralph.core.settings import Gate, Limits, Settings
from ralph.core.state import State
from ralph.core.tasks import Plan, Task

TASKS = [Task(str(n), f"Task {n}") for n in range(1, 9)]
units = st.sampled_from(["tokens", "cost_usd"])


def started():
    state = State()
    job = e.RunSummary("loop", "branch", "tip", None, None, "claude", "none", (), {}, {})
    state.apply(e.RunStarted(1, False, job, {}, "", at=1000))
    return state


def call(state, role="attempt"):
    state.apply(e.AgentStarted(state.last_call + 1, role, "claude", None, 1, None))
    return state.last_call


def spent(state, unit):
    return getattr(state.run.spend, f"known_{unit}")


def plan_of(tasks, sequence=False):
    return Plan("native", Path(), tuple(tasks), sequence)


@given(
    units,
    st.integers(1, 60),
    st.integers(1, 9),
    st.integers(1, 6),
    st.integers(2, 8),
    st.none() | st.integers(0, 1),
    st.randoms(use_true_random=False),
)
def test_many_agents_overshoot_a_ceiling_by_less_than_one_step(
    unit, ceiling, step, steps, jobs, picker, random
):
    limits, state = Limits(**{unit: ceiling}), started()
    if picker is not None:  # with --order agent, a cheap reader goes first
        state.apply(e.AgentEnded(call(state, "plan"), Usage(**{unit: picker}), 1))
    used = {}
    while spent(state, unit) < ceiling:
        while len(used) < jobs and room_for_agent(limits, state):
            used[call(state)] = 0
            assert not must_pause_for_others(
                limits, state, state.last_call
            )  # or it would start for ever
        assert not must_pause_for_others(limits, state, min(used))
        one = random.choice(sorted(used))
        used[one] += step
        state.apply(e.Spent(one, Usage(**{unit: used[one]})))
        for other in sorted(used, reverse=True):
            if used[other] == step * steps or must_pause_for_others(limits, state, other):
                state.apply(e.AgentEnded(other, Usage(**{unit: used.pop(other)}), 1))
        if spent(state, unit) < ceiling:
            assert spent(state, unit) + step * (len(used) - 1) < ceiling
    assert spent(state, unit) < ceiling + step


@given(units, st.sampled_from(["plan", "review"]), st.integers(0, 5))
def test_a_readers_figure_is_not_the_first_figure_that_agents_wait_for(unit, role, figure):
    limits, state = Limits(**{unit: 1000}), started()
    state.apply(e.AgentEnded(call(state, role), Usage(**{unit: figure}), 1))
    first = call(state)
    assert not room_for_agent(limits, state)
    state.apply(e.Spent(first, Usage(**{unit: 10})))
    assert room_for_agent(limits, state)


@given(units, st.integers(1, 100), st.lists(st.integers(0, 40), max_size=4), st.integers(0, 4))
def test_one_more_agent_never_leaves_more_room(unit, ceiling, figures, starting):
    limits, state = Limits(**{unit: ceiling}), started()
    assert room_for_agent(limits, state)
    for figure in figures:
        state.apply(e.Spent(call(state), Usage(**{unit: figure})))
    assert room_for_agent(limits, state, starting + 1) <= room_for_agent(limits, state, starting)


@given(st.integers(1, 8), st.lists(st.booleans(), min_size=8, max_size=8))
def test_no_more_attempts_start_than_the_ceiling_allows(ceiling, prompt):
    settings, state, busy = Settings(limits=Limits(iterations=ceiling)), started(), []
    for task, begins_at_once in zip(TASKS, prompt, strict=True):
        if tasks_that_fit_beside(busy, [task], settings, state):
            busy.append(task)
            if begins_at_once:
                state.apply(e.IterationStarted(len(busy), e.TaskRef.to(task), "tip", "claude"))
    assert len(busy) == ceiling


@given(st.lists(st.sets(st.sampled_from("abc")), min_size=8, max_size=8), st.integers(1, 4))
def test_a_task_waits_exactly_while_another_loser_of_one_of_its_files_is_busy(lost, many):
    state = started()
    for task, paths in zip(TASKS, lost, strict=True):
        state.records[task.key].conflicts = tuple(paths)
    free = tasks_that_fit_beside(TASKS[:many], TASKS[many:], Settings(), state)
    for task, paths in zip(TASKS[many:], lost[many:], strict=True):
        assert (task in free) == (not any(paths & theirs for theirs in lost[:many]))


@given(st.integers(1, 3), st.integers(1, 4), st.integers(0, 3), st.booleans())
def test_no_task_is_offered_while_it_is_busy_under_another_id_or_title(many, shift, more, retitled):
    busy = TASKS[:many]
    if retitled:
        tasks = [replace(task, title=f"{task.title}!") for task in TASKS]
    else:
        tasks = [replace(task, id=str(int(task.id) + shift)) for task in TASKS]
    offered = next_step(plan_of(tasks), Settings(jobs=many + more), started(), True, 1000, busy)
    assert offered == [task for task in tasks[many:] if more]


def test_tasks_with_one_title_run_side_by_side():
    tasks = [Task("1", "Test it"), Task("2", "Test it")]
    offered = next_step(plan_of(tasks), Settings(jobs=2), started(), True, 1000, tasks[:1])
    assert offered == tasks[1:]


def test_a_sequence_with_tasks_marked_parallel_has_work_for_several_jobs():
    batched = [replace(task, batch=1) for task in TASKS[1:3]]
    assert why_one_job(plan_of([TASKS[0], batched[0]], sequence=True), Settings(jobs=2))
    assert not why_one_job(plan_of([TASKS[0], *batched], sequence=True), Settings(jobs=2))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), max_size=6), st.booleans())
def test_gates_are_run_again_behind_all_that_shares_their_workspace(rows, with_finding):
    gates = [
        Gate(name=f"g{n}", run="true", holdout="hidden" if hidden else None)
        for n, (hidden, _) in enumerate(rows)
    ]
    finding = [Gate(name="finding", run="false")] * with_finding
    chosen = [gate for gate, (_, wanted) in zip(gates, rows, strict=True) if wanted] + finding
    order = gates + finding
    assert list(with_earlier_gates(chosen, gates)) == [
        gate
        for place, gate in enumerate(order)
        if any(later in chosen and later.holdout == gate.holdout for later in order[place:])
    ]
