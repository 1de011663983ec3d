"""`ralph plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import interactive, json_option
from ralph.cli.flags import layer, setting_flags

if TYPE_CHECKING:
    from ralph.store.loops import Loop


@click.command()
@click.argument("words", metavar="[LOOP] [IDEA | PRD_FILE]", nargs=-1)
@click.option("--split", metavar="TASK", help="Cut up this task. An IDEA then says how.")
@click.option("--revise", metavar="TEXT", help="Have the waiting proposal changed like this.")
@click.option("-y", "--yes", is_flag=True, help="Accept the proposal without asking.")
@setting_flags(
    *("--tasks", "--agent", "--agent-cmd", "--model", "--max-cost", "--max-tokens", "--max-time"),
    *("--timeout", "--sandbox", "--allow", "--env"),
)
@json_option
def plan(
    words: tuple[str, ...],
    split: str | None,
    revise: str | None,
    yes: bool,
    as_json: bool,
    **given: Any,
) -> int:
    """Have an agent turn an idea into tasks, or cut one up.

    The agent only reads. You see its tasks and their checks before they join the plan. A proposal
    that you don't accept is kept: with no idea, this command shows it again, at no cost.

    \b
    ralph plan "Add CSV export to the reports page"
    ralph plan docs/export-prd.md
    ralph plan --revise "Leave out the Excel format"
    ralph plan --yes
    ralph plan --split US-004

    \b
    Exit: 0 accepted, 1 a ceiling was reached, 3 the proposal waits, 4 every answer had faults,
    5 can't work, 64 bad flag, setting or plan, 130 stopped.
    """
    from ralph.api.planning.proposals import accept, offer_of, propose, request_for, waiting_plan
    from ralph.api.steering import fit_for_prompt
    from ralph.cli import proposals
    from ralph.core.events import EXIT_CODES

    flags, (loop, idea) = layer(given), _loop_and_idea(words)
    feedback = None if revise is None else fit_for_prompt(revise)
    asked = idea is not None or split is not None
    with proposals.following(as_json) as (progress, interrupt):
        if asked or feedback:
            request = request_for(idea, split, flags) if asked else waiting_plan(loop).request
            offer = propose(
                loop, request, flags, feedback=feedback, listener=progress, interrupt=interrupt
            )
        else:
            offer = offer_of(loop, waiting_plan(loop))
    if not as_json:
        proposals.show_offer(loop, offer, progress)
    agreed = not interrupt.is_set() and (yes or (not as_json and interactive() and _confirmed()))
    accepted = accept(loop, offer) if agreed else None
    if as_json:
        proposals.print_offer(offer, accepted, progress)
    else:
        proposals.show_outcome(loop, offer, accepted)
    return 0 if accepted else EXIT_CODES["stopped" if interrupt.is_set() else "waiting"]


def _confirmed() -> bool:
    try:
        return click.confirm("\nAccept it?")
    except click.Abort:
        return False


def _loop_and_idea(words: tuple[str, ...]) -> tuple["Loop", str | None]:
    from ralph.api.find_loop import all_loops, loop_to_run

    here = Path.cwd()
    names = {"default", *(name for loop in all_loops(here) for name in (loop.name, loop.id))}
    name = words[0] if words and words[0] in names else None
    ideas = words[1:] if name else words
    if len(ideas) > 1:
        raise click.UsageError(
            f"Put the idea in quotes. If {words[0]!r} is to be a new loop, `ralph init` makes it."
        )
    return loop_to_run(name, here), ideas[0] if ideas else None


COMMANDS = [plan]
