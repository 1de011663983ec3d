"""`ralph doctor`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import json_option, loop_argument, print_json
from ralph.cli.flags import WithHeadings, layer, setting_flags
from ralph.errors import CannotWork

if TYPE_CHECKING:
    from ralph.api.doctor import Diagnosis
    from ralph.api.environment.fixes import Fix

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command(cls=WithHeadings)
@loop_argument
@setting_flags()
@click.option("--fix", is_flag=True, help="Write the settings that it proposes, after asking.")
@click.option("-y", "--yes", is_flag=True, help="With --fix: don't ask.")
@json_option
def doctor(name: str | None, fix: bool, yes: bool, as_json: bool, **given: Any) -> int:
    """Check that work could land, and what would spoil a run.

    Give it the flags that you would give `ralph run`. It tries the sandbox's walls and runs the
    gates, in a workspace of its own. It calls no model, and without --fix it changes nothing.

    \b
    ralph doctor
    ralph doctor --fix
    ralph doctor --tasks prd.json --verify "pytest" --agent codex

    Exit: 0 work could land, 5 there is a problem to fix first.
    """
    from ralph.api.doctor import diagnose
    from ralph.cli.screens import say
    from ralph.core.text import count

    if (yes and not fix) or (fix and as_json and not yes):
        raise click.UsageError("--yes goes with --fix, and --fix --json needs it.")
    flags = layer(given)
    findings: list[Diagnosis] = []
    written: list[Fix] = []
    while True:  # one fault may hide the next
        before, findings = findings, []
        for finding in diagnose(name, flags, Path.cwd()):
            findings.append(finding)
            if not as_json and (finding not in before or finding.level != "ok"):
                _show(finding)
        proposed = (each for finding in findings for each in finding.fixes)
        fixes = [each for each in dict.fromkeys(proposed) if each not in written]
        if not (fix and fixes and (as_json or _agreed(fixes, yes))):
            break
        flags = _write(name, fixes, flags, as_json)
        written += fixes
    problems, warnings = (
        sum(x.level == level for x in findings) for level in ("problem", "warning")
    )
    if as_json:
        print_json({"ready": not problems, "findings": findings, "written": written})
    elif problems:
        say(f"\nNot ready: {count(problems, 'problem')} to fix first.", "bad")
    else:
        say(f"\nReady to run{', with ' + count(warnings, 'warning') if warnings else ''}.", "good")
    if fixes and not (fix or as_json):
        say("Add --fix to have the settings above written to loop.toml.")
    return CannotWork.exit_code if problems else 0


def _agreed(fixes: list["Fix"], yes: bool) -> bool:
    from ralph.cli.screens import say

    say("\nFor loop.toml:", "heading")
    for fix in fixes:
        say(textwrap.indent(fix.text, "  "))
    if any(fix.setting in ("copy", "env", "allow") for fix in fixes):
        say("The agent gets what these give, any secret or data included.", "warning")
    try:
        return yes or click.confirm("Write that?", default=False)
    except click.Abort:
        say("\nNothing was written. With nobody to answer, give --yes.")
        return False


def _write(
    name: str | None, fixes: list["Fix"], flags: dict[str, Any], quiet: bool
) -> dict[str, Any]:
    """Write the fixes, and return the flags to check again with."""
    from ralph.api.environment.fixes import apply_fixes
    from ralph.api.find_loop import loop_to_run
    from ralph.cli.screens import say

    apply_fixes(loop := loop_to_run(name, Path.cwd()), fixes, flags)
    moved = "gates" in flags and any(fix.gate for fix in fixes)
    if not quiet:
        advice = " The gates are in there now, so leave out --verify." * moved
        say(f"Wrote {loop.inside(loop.settings_file)}.{advice} Checking again.\n")
    return {key: value for key, value in flags.items() if not (moved and key == "gates")}


def _show(finding: "Diagnosis") -> None:
    from rich.text import Text

    from ralph.cli.screens import console
    from ralph.core.text import plain

    start = Text.assemble(
        (f"{finding.level:9}", _COLOURS[finding.level]), (f"{finding.topic:9}", "bold")
    )
    for line in Text(plain(finding.text)).wrap(console(), max(console().width - len(start), 20)):
        line.rstrip()
        console().print(start + line, soft_wrap=True)
        start = Text(" " * len(start))


COMMANDS = [doctor]
