"""Agent CLIs. An adapter says what to start and reads what comes out; it runs no attempt."""

from ralph.agents import amp, claude, codex, copilot, cursor, gemini, opencode
from ralph.agents.agent import Agent, AgentSession, Conversation, Launch
from ralph.agents.builtin import BuiltIn
from ralph.agents.custom import Custom, read_report
from ralph.core.settings import CUSTOM, CustomAgent, Settings
from ralph.core.text import one_line
from ralph.errors import BadInput

__all__ = [
    "CUSTOM",
    "NAMES",
    "REVIEWER",
    "Agent",
    "AgentSession",
    "BuiltIn",
    "Conversation",
    "Launch",
    "find_agent",
    "read_report",
]

_CLIS = {
    module.CLI.name: module.CLI
    for module in (claude, codex, gemini, opencode, copilot, cursor, amp)
}
_ALL_HOME_PATHS = tuple(path for cli in _CLIS.values() for path in cli.home_files.owns)

NAMES = tuple(_CLIS)
REVIEWER = "reviewer"  # the agent that `reviewer_cmd` gives


def find_agent(name: str, settings: Settings) -> Agent:
    """The agent of that name, in any letter case. The user's own go before the built-in ones."""
    commands = {known.lower(): (known, command) for known, command in settings.agents.items()}
    for known, run in ((CUSTOM, settings.agent_cmd), (REVIEWER, settings.reviewer_cmd)):
        if run:
            commands[known] = known, CustomAgent(run=run)
    wanted = name.strip().lower()
    if wanted in commands:
        return Custom(*commands[wanted], settings.prices, _ALL_HOME_PATHS)
    if wanted in _CLIS:
        return BuiltIn(_CLIS[wanted], settings, _ALL_HOME_PATHS)
    choices = ", ".join(dict.fromkeys([*NAMES, *settings.agents]))
    raise BadInput(
        f"No agent is named {one_line(name)!r}. Choose one of {choices}, "
        "or give a command with --agent-cmd."
    )
