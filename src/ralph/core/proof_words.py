"""Proof levels in the words that the ending, the status, the report and commits share."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ralph.core.proof import PROOF_LEVELS, Proof, ProofLevel
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import count, join_some, one_line, show_task

LEVEL_WORDS: dict[ProofLevel | None, str] = {
    "tested": "tested",
    "reviewed": "reviewed",
    "approved": "approved",
    "claimed": "on the agent's word",
    None: "with no proof on record",
}


def level_of(task: Task, state: State) -> ProofLevel | None:
    proof = state.proofs.get(task.key) if task.status == "done" else None
    return proof.level if proof else None


def count_levels(levels: Iterable[ProofLevel | None]) -> str:
    """Such as "8 tasks done: 7 tested, 1 reviewed". Empty if no done task has a level."""
    counts = Counter(levels)
    if not any(counts):
        return ""
    parts = (f"{counts[one]:,} {LEVEL_WORDS[one]}" for one in (*PROOF_LEVELS, None) if counts[one])
    return f"{count(counts.total(), 'task')} done: {', '.join(parts)}"


def only_claimed(tasks: Iterable[Task], state: State) -> str:
    """A sentence that names the tasks which are done on the agent's word. Empty if none is."""
    names = [
        one_line(f"{show_task(task.id)} ({task.title})", 80)
        for task in tasks
        if level_of(task, state) == "claimed"
    ]
    return f"Done only on the agent's word: {join_some(names, 10)}." if names else ""


def what_backs(proof: Proof) -> str:
    """The level and its grounds in one line, with no list of tests."""
    if proof.level == "tested":
        return f"tested ({'; '.join(_grounds(proof))})" if any(_grounds(proof)) else "tested"
    if proof.level == "reviewed":
        return "reviewed (a fresh reviewer confirmed each criterion)"
    return "approved (by a person)" if proof.level == "approved" else "claimed (the agent's word)"


def _grounds(proof: Proof) -> Iterator[str]:
    if proof.turned_green:
        yield "what was red turned green"
    if proof.tests:
        yield one_line(f"{proof.tests[0].test} {proof.tests[0].how}", 300)
