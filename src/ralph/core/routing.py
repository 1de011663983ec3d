"""Chooses the agent and model for an attempt, climbing a ladder of models after a miss."""

import re
from dataclasses import dataclass
from typing import get_args

from ralph.core.settings import CUSTOM, AgentModel, Mode, Settings
from ralph.core.state import State
from ralph.core.tasks import Complexity, Task

_HAIKU, _SONNET, _OPUS = (
    AgentModel(agent="claude", model=name) for name in ("haiku", "sonnet", "opus")
)
LADDERS: dict[Mode, tuple[AgentModel, ...]] = {
    "free": (  # the API's free quota leaves out the Pro models
        AgentModel(agent="gemini", model="gemini-3.5-flash-lite"),
        AgentModel(agent="gemini", model="gemini-3.8-flash"),
    ),
    "cheap": (_HAIKU, _SONNET),
    "good": (_HAIKU, _SONNET, _OPUS),
    "genius": (_OPUS,),
}

_LEVELS: tuple[Complexity, ...] = get_args(Complexity)
_HEIGHTS = {"trivial": 0.0, "simple": 0.25, "medium": 0.5, "hard": 1.0}
_EASY = re.compile(r"\b(renam|typo|spelling|comment|docstring|readme|bump|format|wording)", re.I)
_HARD = re.compile(
    r"\b(architect|redesign|migrat|concurren|race condition|deadlock|security|authenticat"
    r"|refactor|performance|distributed|protocol)",
    re.I,
)


@dataclass(frozen=True)
class RoutingChoice:
    agent_model: AgentModel
    why: str
    complexity: Complexity | None = None


def parse_agent_model(text: str) -> AgentModel:
    agent, _, model = text.partition(":")
    return AgentModel(agent=agent.strip().lower() or text, model=model.strip() or None)


def show_agent_model(agent: str, model: str | None) -> str:
    return f"{agent}:{model}" if model else agent


def default_agent_model(settings: Settings) -> AgentModel:
    return AgentModel(agent=CUSTOM if settings.agent_cmd else settings.agent, model=settings.model)


def ladder(settings: Settings) -> tuple[AgentModel, ...]:
    if not settings.mode:
        return (default_agent_model(settings),)
    return settings.ladders.get(settings.mode, LADDERS[settings.mode])


def ladder_warning(settings: Settings) -> str | None:
    if settings.mode != "free" or "free" in settings.ladders:
        return None
    return (
        "--mode free is free only with a GEMINI_API_KEY whose project has no billing, and within "
        "Google's daily quota. Any other key is charged, and a personal Google login no longer "
        "works. The costs shown are list prices either way, and count toward the ceiling."
    )


def estimate_complexity(task: Task) -> Complexity:
    """Guess from the task's size and title. A guess that is too low costs one attempt."""
    size = len(task.description.split()) + 15 * len(task.criteria)
    level = 1 + (size > 60) + (size > 250)
    level += bool(_HARD.search(task.title)) or -bool(_EASY.search(task.title))
    return _LEVELS[min(level, len(_LEVELS) - 1)]


def choose_agent_model(task: Task, settings: Settings, state: State) -> RoutingChoice:
    agent_models = ladder(settings)
    if task.agent or task.model:
        agent = task.agent or agent_models[0].agent
        model = task.model or (settings.model if agent == settings.agent else None)
        return RoutingChoice(AgentModel(agent=agent, model=model), "the task pins it")
    if not settings.mode:
        return RoutingChoice(agent_models[0], "")

    complexity = task.complexity or estimate_complexity(task)
    record = state.records[task.key]
    pairs = [(agent_model.agent, agent_model.model) for agent_model in agent_models]
    if (last := record.last_attempt) and (last.agent, last.model) in pairs:
        height = pairs.index((last.agent or "", last.model))
        if record.missed and height + 1 < len(agent_models):
            why = f"one model up, as iteration {last.iteration} missed"
            return RoutingChoice(agent_models[height + 1], why, complexity)
        return RoutingChoice(
            agent_models[height], f"the same model as iteration {last.iteration}", complexity
        )

    height = int(_HEIGHTS[complexity] * (len(agent_models) - 1))
    why = f"{'declared' if task.complexity else 'estimated'} {complexity}"
    while height + 1 < len(agent_models):
        misses, hits = (state.scores[complexity, *pairs[height], miss] for miss in (True, False))
        if misses < 2 or misses <= hits:
            break
        name = show_agent_model(*pairs[height])
        why += f"; {name} missed {misses} of {misses + hits} such attempts here"
        height += 1
    return RoutingChoice(agent_models[height], why, complexity)
