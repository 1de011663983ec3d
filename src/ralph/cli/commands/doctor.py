"""`ralph doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import json_option, loop_argument, print_json
from ralph.cli.flags import WithHeadings, layer, setting_flags
from ralph.errors import CannotWork

if TYPE_CHECKING:
    from ralph.api.doctor import Diagnosis

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


@click.command(cls=WithHeadings)
@loop_argument
@setting_flags()
@json_option
def doctor(name: str | None, as_json: bool, **given: Any) -> int:
    """Check that a run could start, and what would spoil it.

    Give it the flags that you would give `ralph run`. It tries the sandbox's walls and runs the
    gates, in a workspace of its own. It changes nothing and calls no model.

    \b
    ralph doctor
    ralph doctor --tasks prd.json --verify "pytest" --agent codex

    Exit: 0 a run could start, 5 there is a problem to fix first.
    """
    from ralph.api.doctor import diagnose
    from ralph.cli.screens import say
    from ralph.core.text import count

    findings = []
    for finding in diagnose(name, layer(given), Path.cwd()):
        findings.append(finding)
        if not as_json:
            _show(finding)
    problems, warnings = (
        sum(x.level == level for x in findings) for level in ("problem", "warning")
    )
    if as_json:
        print_json({"ready": not problems, "findings": findings})
    elif problems:
        say(f"\nNot ready: {count(problems, 'problem')} to fix first.", "bad")
    else:
        say(f"\nReady to run{', with ' + count(warnings, 'warning') if warnings else ''}.", "good")
    return CannotWork.exit_code if problems else 0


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
