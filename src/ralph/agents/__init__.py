"""Agent CLIs. Each adapter builds the command line and reads the output; `work/` runs it."""

import importlib
import re

from ralph.agents.acp import AcpAgent
from ralph.agents.acp_entries import READY_MADE, AcpEntry
from ralph.agents.agent import Agent, AgentSession, Conversation, Launch
from ralph.agents.builtin import BuiltIn, Cli
from ralph.agents.custom import Custom, listed_home_files, read_report
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.settings import CUSTOM, CustomAgent, Settings
from ralph.core.text import one_line
from ralph.errors import BadInput

__all__ = [
    "CUSTOM",
    "REVIEWER",
    "AcpAgent",
    "Agent",
    "AgentSession",
    "BuiltIn",
    "Conversation",
    "Launch",
    "find_agent",
    "instructs_agents",
    "read_report",
    "sbx_template",
    "speaks_acp",
]

_CLIS: dict[str, Cli] = {
    name: importlib.import_module(f"{__name__}.{name}").CLI for name in AGENT_NAMES
}
_ALL_HOME_PATHS = (
    *(path for cli in _CLIS.values() for path in cli.home_files.owns),
    *(path for entry in READY_MADE.values() for path in entry.home_files),
)

# What several agents read, or one that may be given as a command. See `Cli.project_files`.
_SHARED_FILES = (r"AGENTS?(\.\w+)?\.md", r"\.agents", r"\.mcp\.jsonc?", r"\.(windsurf|cline)rules")

REVIEWER = "reviewer"  # the agent that `reviewer_cmd` gives


def find_agent(name: str, settings: Settings) -> Agent:
    """The agent of that name, in any letter case. The user's own go before the built-in ones."""
    commands = {known.lower(): (known, command) for known, command in settings.agents.items()}
    for known, run in ((CUSTOM, settings.agent_cmd), (REVIEWER, settings.reviewer_cmd)):
        if run:
            commands[known] = known, CustomAgent(run=run)
    wanted = name.strip().lower()
    own = {key: listed_home_files(known, x.home_files) for key, (known, x) in commands.items()}
    home_paths = (*_ALL_HOME_PATHS, *(path for files in own.values() for path in files.owns))
    if wanted in commands:
        known, command = commands[wanted]
        if not command.acp:
            return Custom(known, command, own[wanted], settings.prices, home_paths)
        return AcpAgent(known, AcpEntry.of(known, command), own[wanted], settings, home_paths)
    if wanted in _CLIS:
        return BuiltIn(_CLIS[wanted], settings, home_paths)
    if entry := READY_MADE.get(wanted):
        files = listed_home_files(wanted, entry.home_files)
        return AcpAgent(wanted, entry.with_endpoints(), files, settings, home_paths)
    choices = ", ".join(dict.fromkeys([*AGENT_NAMES, *READY_MADE, *settings.agents]))
    raise BadInput(
        f"No agent is named {one_line(name)!r}. Choose one of {choices}, "
        "or give a command with --agent-cmd."
    )


def speaks_acp(name: str, settings: Settings) -> bool:
    own = {known.lower(): agent for known, agent in settings.agents.items()}
    return bool(own[name.lower()].acp) if name.lower() in own else name.lower() in READY_MADE


def instructs_agents(path: str) -> bool:
    """Whether an agent takes instructions or settings from this path of a repository."""
    patterns = [*_SHARED_FILES, *(one for cli in _CLIS.values() for one in cli.project_files)]
    patterns += (one for entry in READY_MADE.values() for one in entry.project_files)
    # On macOS, letter case doesn't matter.
    return bool(re.search(f"(?is)(^|/)({'|'.join(patterns)})(/.*)?$", path))


def sbx_template(name: str) -> str:
    """The template of Docker Sandboxes that has this agent installed."""
    return name if name in _CLIS and _CLIS[name].has_sbx_template else "shell"
