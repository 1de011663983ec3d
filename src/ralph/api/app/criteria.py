"""A task's acceptance criteria, each with what backs it, in the report's words."""

from collections.abc import Sequence
from dataclasses import dataclass

from ralph.core.proof import Proof
from ralph.core.proof_words import what_backs_criterion
from ralph.core.text import one_line


@dataclass(frozen=True)
class BackedCriterion:
    text: str
    met: bool | None  # in the reviewer's view; None if no reviewer checked this one
    backing: str  # empty while there is nothing to say


def backed_criteria(
    criteria: Sequence[str], proof: Proof | None, done: bool
) -> list[BackedCriterion]:
    if not proof:
        return [BackedCriterion(text, None, "Nothing recorded" * done) for text in criteria]
    met = {answer.criterion: answer.met for answer in proof.criteria if answer.checked}
    return [
        BackedCriterion(text, met.get(one_line(text, 1000)), what_backs_criterion(text, proof))
        for text in criteria
    ]
