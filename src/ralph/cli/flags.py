"""The flags that stand for settings."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ralph.cli.common import Flag
from ralph.core.agent_names import AGENT_NAMES

_F = TypeVar("_F", bound=Callable[..., Any])
_COUNT = click.IntRange(min=1)
_DOLLARS = click.FloatRange(min=0, min_open=True)
_NAMES_WIDTH = 27
_MOST_USED = "--tasks --prompt --verify --agent --model --max-iterations --max-cost --max-time --jobs --detach"


def _choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


# Under each heading: a flag's names, its help, and how click reads it. Unless `layer_of` says
# otherwise, it sets the setting of its own name; "limits_x" is x under [limits].
_FLAGS: dict[str, list[tuple[str, str, dict[str, Any]]]] = {
    "The work": [
        ("--tasks", "The plan: a file or folder, github:OWNER/REPO?label=L or linear:TEAM?label=L.", {"metavar": "PATH", "type": click.Path()}),
        ("--prompt goal", "A goal to work toward, in place of a plan.", {"metavar": "TEXT"}),
        ("--prompt-file", "A file that holds the goal.", {"metavar": "PATH", "type": click.Path(exists=True, dir_okay=False)}),
        ("--order", "any: a sequence needn't wait for a parked task. agent: the agent picks.", {"type": _choice("plan", "any", "agent")}),
        ("--until-dry", "Go on until passes over the goal or the PRD find nothing to do.", {"is_flag": True}),
        ("--sync", "Before each task, merge in the branch that the loop started from.", {"is_flag": True}),
        ("--from-pr", "Take revisions from the pull request, and push and answer them.", {"is_flag": True}),
        ("--watch", "Stay up when the plan is empty, and start on new tasks.", {"is_flag": True}),
        ("--every", "Repeat on a schedule, as in 10m.", {"metavar": "TIME"}),
    ],
    "Judging": [
        ("--verify gates", "A gate: a command that must pass. Repeatable.", {"metavar": "CMD", "multiple": True}),
        ("--no-verify", "Run with no gate, on the agent's word.", {"is_flag": True}),
        ("--known-failures", "Set aside the tests that fail now.", {"is_flag": True}),
        ("--test-edits", "Whether edits of existing tests need review. Default: review.", {"type": _choice("review", "allow")}),
        ("--proof", "A claim that no test proves: auto has it reviewed, required never takes the agent's word, off does. Default: auto.", {"type": _choice("auto", "required", "off")}),
        ("--acceptance", "Have another agent write each task's tests first.", {"is_flag": True}),
        ("--review", "Have a second agent review each candidate.", {"is_flag": True}),
        ("--reviewer", "Who reviews. Default: the loop's agent.", {"metavar": "AGENT[:MODEL]"}),
        ("--reviewer-cmd", "A shell command as the reviewer.", {"metavar": "CMD"}),
        ("--confirm", "Hold each candidate that passes for `ralph approve`.", {"is_flag": True}),
    ],
    "The agent": [
        ("-a --agent", f"{AGENT_NAMES[0]} (default), {', '.join(AGENT_NAMES[1:])}, an ACP agent such as goose, or your own.", {"metavar": "NAME"}),
        ("--agent-cmd", "A shell command as the agent; the prompt is its stdin.", {"metavar": "CMD"}),
        ("--model", "The agent's model. Default: its own.", {"metavar": "MODEL"}),
        ("--mode", "Route each task along a ladder of models.", {"type": _choice("free", "cheap", "good", "genius")}),
        ("--fallback", "Takes over while the agent is limited. Repeatable.", {"metavar": "AGENT[:MODEL]", "multiple": True}),
        ("--context", "shared: a repair resumes the agent's conversation. Default: fresh.", {"type": _choice("fresh", "shared")}),
    ],
    "Limits": [
        ("-n --max-iterations limits_iterations", "The most iterations. Default: 10.", {"metavar": "N", "type": _COUNT}),
        ("--once", "The same as -n 1.", {"is_flag": True}),
        ("--max-cost limits_cost_usd", "Dollars for the run. Default: 25.", {"metavar": "USD", "type": _DOLLARS}),
        ("--max-task-cost limits_task_cost_usd", "Dollars for any one task.", {"metavar": "USD", "type": _DOLLARS}),
        ("--max-tokens limits_tokens", "Tokens for the run, cached ones too.", {"metavar": "N", "type": _COUNT}),
        ("--max-time limits_time", "For the run. Default: 8h.", {"metavar": "TIME"}),
        ("--timeout limits_attempt_time", "For one attempt. Default: 1h.", {"metavar": "TIME"}),
        ("--gate-timeout limits_gate_time", "For one gate or set-up. Default: 30m.", {"metavar": "TIME"}),
        ("--dry-rounds limits_dry_rounds", "Dry attempts in a row that park a task. Default: 3.", {"metavar": "K", "type": _COUNT}),
    ],
    "Workspace and sandbox": [
        ("--setup", "Installs a workspace's dependencies. Default: detected.", {"metavar": "CMD"}),
        ("--sandbox", "What holds agents and gates in. Default: auto.", {"type": _choice("auto", "bwrap", "srt", "sbx", "none")}),
        ("--allow", "A host that the sandbox may reach. Repeatable.", {"metavar": "HOST[:PORT]", "multiple": True}),
        ("--env", "A variable that passes into the sandbox. Repeatable.", {"metavar": "NAME", "multiple": True}),
    ],
    "Side by side": [
        ("-j --jobs", "Tasks to work on side by side. Default: 1.", {"metavar": "N", "type": _COUNT}),
        ("--temporal", "Do the work on this Temporal server's workers.", {"metavar": "HOST:PORT"}),
        ("--task-queue", "The Temporal queue that workers share. Default: ralph.", {"metavar": "NAME"}),
        ("--git-remote", "Through which commits reach the workers.", {"metavar": "URL"}),
    ],
    "Notifications and lessons": [
        ("--notify", "desktop, a webhook, an Apprise address, or env:NAME that holds one. Repeatable.", {"metavar": "WHERE", "multiple": True}),
        ("--notify-cmd", "A shell command that gets each notification.", {"metavar": "CMD"}),
        ("--learn", "After the run, propose a change to the prompt; --learn=apply makes it.", {"type": _choice("propose", "apply"), "is_flag": False, "flag_value": "propose"}),
        ("--learn-file", "The file that --learn changes. Default: PROMPT.md.", {"metavar": "PATH"}),
    ],
}  # fmt: skip


def setting_flags(*only: str) -> Callable[[_F], _F]:
    """Add the named flags, or all, to a command, which takes them as keywords for `layer`."""

    def decorate(command: _F) -> _F:
        for names, help, how in reversed([flag for flags in _FLAGS.values() for flag in flags]):
            if not only or set(names.split()) & set(only):
                command = click.option(*names.split(), cls=Flag, help=help, **how)(command)
        return command

    return decorate


class WithHeadings(click.Command):
    """A command with too many flags to scan in one list."""

    def flags_by_heading(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        options = (param for param in self.get_params(ctx) if isinstance(param, click.Option))
        left = {option.opts[-1]: option.get_help_record(ctx) for option in options}
        found = {"Most runs need only these": [left.pop(long, None) for long in _MOST_USED.split()]}
        found |= {
            heading: [left.pop(long, None) for names, *_ in flags for long in names.split()]
            for heading, flags in _FLAGS.items()
        }
        found["Other"] = list(left.values())
        return {heading: list(filter(None, records)) for heading, records in found.items()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, records in self.flags_by_heading(ctx).items():
            with formatter.section(heading):
                aligned = [(names.ljust(_NAMES_WIDTH), help) for names, help in records]
                formatter.write_dl(aligned, col_max=_NAMES_WIDTH)


def layer(given: dict[str, Any]) -> dict[str, Any]:
    from ralph.api.flags import BadFlag, layer_of

    flags = {key: value for key, value in given.items() if value not in (None, False, ())}
    params = click.get_current_context().command.params
    spelling = {str(param.name): param.opts[-1] for param in params}
    try:
        return layer_of(flags, spelling)
    except BadFlag as bad:
        raise click.UsageError(str(bad)) from None
