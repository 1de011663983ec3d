"""How a done task was shown to be done: its level, and what backs that."""

from dataclasses import dataclass, field
from typing import Literal, get_args

ProofLevel = Literal["tested", "reviewed", "approved", "claimed"]
PROOF_LEVELS: tuple[ProofLevel, ...] = get_args(ProofLevel)  # the strongest first


@dataclass(frozen=True)
class BitingTest:
    """A new or changed test that passes on the work, and fails by an assertion without it."""

    test: str
    how: str  # follows its name: "fails without the change", "fails if cart.py:7 has …"


@dataclass(frozen=True)
class CriterionAnswer:
    """The reviewer's answer on one acceptance criterion."""

    criterion: str
    met: bool
    how: str  # it was checked
    checked: bool = True  # otherwise the reviewer neither confirmed nor refuted it


@dataclass(frozen=True)
class Proof:
    level: ProofLevel
    turned_green: tuple[str, ...] = ()  # gates, old tests and findings, a line each
    tests: tuple[BitingTest, ...] = ()
    criteria: tuple[CriterionAnswer, ...] = ()
    remarks: tuple[str, ...] = ()  # the reviewer's, where they aren't findings
    why_untested: str = ""  # one line, below the level "tested"
    # By criterion, its acceptance tests, as the agent that wrote them says.
    acceptance_tests: dict[str, str] = field(default_factory=dict)
