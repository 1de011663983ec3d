from dataclasses import replace

from genai_prices.data import providers
from hypothesis import example, given
from hypothesis import strategies as st

from ralph.core import events as e
from ralph.core.routing import (
    LADDERS,
    choose_agent_model,
    estimate_complexity,
    ladder_warning,
    parse_agent_model,
    show_agent_model,
)
from ralph.core.settings import AgentModel, Settings
from ralph.core.state import State
from ralph.core.tasks import Task

LEVELS = ["trivial", "simple", "medium", "hard"]
tasks = st.builds(
    Task,
    st.just("1"),
    st.sampled_from(["Rename x", "Add a flag", "Redesign the store"]),
    st.integers(0, 300).map(lambda words: "word " * words),
    complexity=st.none() | st.sampled_from(LEVELS),
)
results = st.lists(st.sampled_from(["landed", "rejected", "dry", "failed", "interrupted"]))
# A model's name gives its height on the ladder.
ladders = st.lists(st.just(0), min_size=1, max_size=5).map(
    lambda agent_models: [
        AgentModel(agent="claude", model=str(n)) for n in range(len(agent_models))
    ]
)


def laddered(agent_models):
    return Settings(mode="good", ladders={"good": agent_models})


def attempt(state, task, settings, result):
    choice, number, ref = (
        choose_agent_model(task, settings, state),
        state.last_iteration + 1,
        e.TaskRef.to(task),
    )
    agent_model = choice.agent_model
    state.apply(
        e.IterationStarted(
            number, ref, "", agent_model.agent, agent_model.model, "", choice.complexity
        )
    )
    state.apply(e.IterationEnded(number, ref, result, ""))
    return agent_model


@given(tasks, ladders, results)
def test_a_task_climbs_one_model_for_each_miss_and_never_comes_down(task, agent_models, results):
    state, settings = State(), laddered(agent_models)
    for result in results:
        before = agent_models.index(attempt(state, task, settings, result))
        after = agent_models.index(choose_agent_model(task, settings, state).agent_model)
        assert after == min(before + (result in ("rejected", "dry")), len(agent_models) - 1)


@given(tasks, ladders)
def test_a_harder_task_never_starts_lower_and_the_extremes_take_the_ends(task, agent_models):
    choices = [
        choose_agent_model(replace(task, complexity=x), laddered(agent_models), State())
        for x in LEVELS
    ]
    heights = [agent_models.index(choice.agent_model) for choice in choices]
    assert heights == sorted(heights)
    assert (heights[0], heights[-1]) == (0, len(agent_models) - 1)


@given(tasks)
def test_more_to_do_is_never_estimated_easier(task):
    more = replace(task, criteria=("It works",) * 3)
    assert LEVELS.index(estimate_complexity(more)) >= LEVELS.index(estimate_complexity(task))


@given(tasks, ladders, results)
def test_a_pin_or_the_lack_of_a_mode_holds_whatever_happens(task, agent_models, results):
    pinned = replace(task, agent="codex", model="m")
    for job, agent_model in (
        ((pinned, laddered(agent_models)), "codex:m"),
        ((task, Settings()), "claude"),
    ):
        state = State()
        assert {attempt(state, *job, x) for x in [*results, "landed"]} == {
            parse_agent_model(agent_model)
        }


def test_a_model_that_keeps_missing_such_tasks_is_passed_over():
    state, settings = State(), Settings(mode="good")
    starts = [attempt(state, Task(id, "Fix a typo"), settings, "rejected").model for id in "123"]
    assert starts == ["haiku", "haiku", "sonnet"]
    assert "missed 2 of 2" in choose_agent_model(Task("4", "Fix a typo"), settings, state).why


@given(
    st.from_regex(r"[a-z]+", fullmatch=True),
    st.none() | st.from_regex(r"[\w/:.-]+", fullmatch=True),
)
@example("opencode", "ollama/qwen3:8b")
def test_a_model_reads_back_as_it_is_shown(agent, model):
    assert parse_agent_model(show_agent_model(agent, model)) == AgentModel(agent=agent, model=model)


def test_a_fallbacks_miss_is_not_held_against_the_model_that_it_stood_in_for():
    state, settings, task = State(), Settings(mode="good"), Task("1", "Fix a typo")
    ref = e.TaskRef.to(task)
    state.apply(e.IterationStarted(1, ref, "", "claude", "haiku", "", "trivial"))
    state.apply(e.AgentStarted(1, "attempt", "claude", "haiku", 1, ref))
    state.apply(e.AgentStarted(2, "attempt", "codex", None, 1, ref))
    state.apply(e.IterationEnded(1, ref, "rejected", ""))
    assert choose_agent_model(task, settings, state).agent_model.model == "haiku"
    assert not state.scores


def test_the_ladders_name_models_that_are_listed_and_not_deprecated():
    current = {x.id: [m.id for m in x.models if not m.deprecated] for x in providers}
    for step in (step for steps in LADDERS.values() for step in steps):
        if step.agent == "claude":  # its alias for the newest of a family
            assert any(name.startswith(f"claude-{step.model}-") for name in current["anthropic"])
        else:
            assert step.model in current["google"]


def test_only_the_built_in_free_ladder_is_said_to_be_free_on_conditions():
    assert "no billing" in ladder_warning(Settings(mode="free"))
    assert not ladder_warning(Settings(mode="cheap"))
    assert not ladder_warning(Settings(mode="free", ladders={"free": [{"agent": "local"}]}))
