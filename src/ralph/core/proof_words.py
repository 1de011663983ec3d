"""Proof levels in the words that the ending, the status, the report and commits share."""

from collections import Counter
from collections.abc import Iterable

from ralph.core.proof import PROOF_LEVELS, CriterionAnswer, Proof, ProofLevel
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
_WITHOUT_ANSWER: dict[ProofLevel, str] = {
    "tested": "The task's tests as a whole; none is tied to this criterion",
    "reviewed": "Nothing: the reviewer gave no answer on these words",
    "approved": "A person's approval of the task",
    "claimed": "Only the agent's word",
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
    return f"{proof.level} ({grounds})" if (grounds := _grounds(proof)) else proof.level


def why_done(reason: str, proof: Proof) -> str:
    """The recorded reason, or if that is only the claim, what else backs the task."""
    if not reason.startswith("claimed"):
        return reason
    if proof.level == "claimed":
        return "its work landed, and broke nothing"
    return _grounds(proof) or reason


def what_backs_criterion(criterion: str, proof: Proof) -> str:
    """The reviewer's answer on it and its acceptance tests, or else what backs the whole task."""
    words = one_line(criterion, 1000)
    found = [show_answer(one) for one in proof.criteria if one.criterion == words]
    if tests := proof.acceptance_tests.get(words):
        found.append(f"Acceptance tests, as their author says: {tests}")
    if found:
        return ". ".join(text.rstrip(".") for text in found)
    if proof.level == "reviewed" and not proof.criteria:
        return "The reviewer's verdict on the whole; it gave no answer on this criterion"
    return _WITHOUT_ANSWER[proof.level]


def show_answer(answer: CriterionAnswer) -> str:
    if not answer.checked:
        return answer.how[:1].upper() + answer.how[1:]
    return f"{'Met' if answer.met else 'Not met'}: {answer.how}"


def _grounds(proof: Proof) -> str:
    match proof.level:
        case "tested":
            tests = (one_line(f"{one.test} {one.how}", 300) for one in proof.tests[:1])
            return "; ".join([*["what was red turned green"] * bool(proof.turned_green), *tests])
        case "reviewed" if proof.criteria:
            return "a fresh reviewer confirmed each criterion"
        case "reviewed":
            return "a fresh reviewer passed it"
        case "approved":
            return "by a person"
        case "claimed":
            return "the agent's word"
