"""Following a planner, and showing what it proposes."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from rich.text import Text

from ralph.api.find_loop import name_in_commands
from ralph.api.planning.proposals import Offer
from ralph.api.status import NextStep
from ralph.cli.common import print_json
from ralph.cli.live import watching
from ralph.cli.screens import console, say, show_steps, show_table
from ralph.core import events as e
from ralph.core.event_lines import describe
from ralph.core.reply import Spend
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import count, join_some, one_line, plain, show_cost
from ralph.store.loops import Loop


@dataclass
class PlannerProgress:
    """Shows what the planner does, and adds up what this command spends."""

    quiet: bool
    calls: int = 0
    spend: Spend = field(default_factory=Spend)

    def __call__(self, event: e.Event, state: State) -> None:
        if isinstance(event, e.AgentEnded):
            self.calls, self.spend = self.calls + 1, self.spend.plus(event.usage)
        with suppress(OSError):  # a closed pipe must not cost the answer
            for tone, line in () if self.quiet else describe(event):
                say(line, tone)


@contextmanager
def following(as_json: bool) -> Iterator[tuple[PlannerProgress, threading.Event]]:
    with watching(as_json=True) as (_, interrupt), ExitStack() as stack:
        if sys.stdout.isatty() and not as_json:
            stack.enter_context(console().status("Planning"))
        yield PlannerProgress(quiet=as_json), interrupt


def show_offer(loop: Loop, offer: Offer, progress: PlannerProgress) -> None:
    proposal = offer.proposal
    if proposal.prd:
        say("\nRequirements", "heading")
        say(proposal.prd)
    what = count(len(proposal.tasks), "task")
    if offer.whole:
        say(f"\n{what} in the place of {offer.whole.id}: {one_line(offer.whole.title)}", "heading")
    else:
        say(f"\n{what} for {offer.plan or f'a new loop, {loop.name}'}", "heading")
    show_table([[task.id, _about(task)] for task in proposal.tasks])
    for gate in proposal.gates:
        say(f"\nNew gate: {gate}")
    if not progress.calls:
        say("\nThis proposal was kept from earlier, and cost nothing now.", "faint")
        return
    cost, tokens = progress.spend.cost_usd, progress.spend.tokens
    spent = ["cost unknown" if cost is None else show_cost(cost), tokens and count(tokens, "token")]
    say(f"\nSpent on planning: {', '.join(str(part) for part in spent if part)}", "faint")


def _about(task: Task) -> Text:
    facts = [
        "for a person" if task.for_person else task.complexity,
        f"after {', '.join(task.depends_on)}" if task.depends_on else "",
    ]
    about = Text.assemble((task.title, "bold"), (f" ({'; '.join(filter(None, facts))})", "dim"))
    if task.description:
        about.append(f"\n{one_line(task.description, 300)}", "dim")
    for criterion in task.criteria:
        about.append(f"\n- {one_line(criterion, 500)}")
    about.append(f"\ncheck: {plain(task.check)}" if task.check else "\nno check", "cyan")
    return about


def show_outcome(loop: Loop, offer: Offer, accepted: Sequence[Task] | None) -> None:
    name = name_in_commands(loop)
    if accepted:
        ids = join_some([task.id for task in accepted], 10)
        say(f"\nAccepted as {ids}.", "good")
        steps = [NextStep(f"ralph run{name}", "start on them")]
    else:
        kept = loop.inside(offer.saved.answer_file)
        say(f"\nThe plan is unchanged. The proposal is kept in {kept}, which you may edit.")
        steps = [
            NextStep(f"ralph plan{name} --yes", "accept it, at no further cost"),
            NextStep(f'ralph plan{name} --revise "…"', "or have it changed"),
        ]
    show_steps(steps, loop.root)


def print_offer(offer: Offer, accepted: Sequence[Task] | None, progress: PlannerProgress) -> None:
    tasks = [
        {
            "id": task.id,
            "title": task.title,
            "description": task.description,
            "acceptance_criteria": task.criteria,
            "depends_on": task.depends_on,
            "complexity": task.complexity,
            "check": task.check,
            "for_person": task.for_person,
        }
        for task in accepted or offer.proposal.tasks
    ]
    print_json(
        {
            "accepted": bool(accepted),
            "prd": offer.proposal.prd or None,
            "gates": offer.proposal.gates,
            "tasks": tasks,
            "cost_usd": progress.spend.cost_usd,
            "tokens": progress.spend.tokens,
        }
    )
