"""One iteration for a person to read: what the agent was asked, what it did, and the verdict."""

import re
from collections.abc import Iterator
from pathlib import Path

from ralph.agents.transcript import Transcript
from ralph.api.history import log_files
from ralph.api.report.timeline import calls_in, iterations_of
from ralph.core.event_lines import gate_state
from ralph.core.routing import show_agent_model
from ralph.core.text import head, one_line, plain, show_cost, show_duration
from ralph.engine.prompt import FEEDBACK, PERSON_HEADING
from ralph.errors import BadInput
from ralph.store.journal import read_events
from ralph.store.loops import TRANSCRIPT_SUFFIX, Loop
from ralph.system.files import read_text

_PROMPT = "-prompt.md"
_WHO = {"agent": "The agent", "review": "The reviewer", "plan": "The planner"}
_ASKED = re.compile(r"(?ms)^## Your task\n\n(.*?)\n\n^## The gates$")


def transcripts_of(loop: Loop, iteration: int) -> dict[str, str]:
    """What each agent of the iteration said and did, by the name of its log, in order."""
    prompts = (file for file in log_files(loop, iteration) if file.name.endswith(_PROMPT))
    labels = {file.name.removesuffix(_PROMPT): file.parent for file in prompts}
    return {label: _transcript(folder, label) for label, folder in labels.items()}


def _transcript(folder: Path, label: str) -> str:
    text = read_text(folder / f"{label}{TRANSCRIPT_SUFFIX}")
    if not text:  # an earlier release kept only the raw log
        parts: list[str] = []
        transcript = Transcript(parts.append)
        transcript.feed(read_text(folder / f"{label}.log").encode(errors="replace"))
        transcript.close()
        text = "".join(parts)
    return plain(text).strip("\n")


def sections_of(loop: Loop, number: int) -> Iterator[tuple[str, str]]:
    """Headings, each with its text."""
    events, _ = read_events(loop)
    iterations = iterations_of(loop, events, calls_in(events), loop.running())
    if not (one := next((one for one in iterations if one.number == number), None)):
        raise BadInput(f"No logs are kept for iteration {number}. `ralph report` lists them.")
    transcripts, folder = transcripts_of(loop, number), loop.iteration_folder(number)
    facts = [
        show_agent_model(one.agent, one.model) if one.agent else "judging only",
        show_duration(one.seconds) if one.seconds else "",
        show_cost(one.cost.cost_usd) if one.cost.cost_usd else "",
    ]
    asked = _ASKED.search(read_text(folder / f"agent{_PROMPT}"))
    task = asked[1] if asked else f"{one.task.id}: {one.task.title}"
    task, _, told = task.partition(f"\n\n## {PERSON_HEADING}\n\n")
    heading = one_line(f"Iteration {number} ({', '.join(filter(None, facts))})")
    yield heading, plain(head(task, 4000))
    if told:
        yield "From you", plain(told)
    for label, text in transcripts.items():
        role = label.rstrip("0123456789").removesuffix("-")
        yield _WHO.get(role, f"The agent for {role}"), text or "Nothing readable. See --raw."
    if one.gates:
        yield "Gates", plain("\n".join(f"{gate.name}: {gate_state(gate)}" for gate in one.gates))
    commit = f" as {one.commit[:7]}" if one.commit and one.result == "landed" else ""
    verdict = read_text(folder / FEEDBACK) or "\n".join([one.reason, *one.evidence])
    yield f"Result: {one.label}{commit}", plain(verdict).strip()
