"""The results of running gates on a commit."""

from dataclasses import dataclass, field
from typing import Literal

# "error" is a failure in a test's set-up or teardown, where the runner tells them apart.
TestStatus = Literal["passed", "failed", "error", "skipped"]


@dataclass(frozen=True, slots=True)
class TestResult:
    status: TestStatus
    file: str = ""  # from the repository's root, where the runner says
    message: str = ""  # why it failed, clipped


@dataclass(frozen=True)
class TestReport:
    tests: dict[str, TestResult]  # by an id that is the same in every workspace
    # Collection errors: a file, or a package's folder, whose tests couldn't be loaded, and why.
    uncollected: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finding:
    """One complaint of a linter, a type checker or a format checker."""

    file: str  # from the repository's root
    rule: str
    message: str  # with nothing in it that changes when lines move
    line: int = field(default=0, compare=False)  # only for showing


@dataclass(frozen=True)
class GateResult:
    exit_code: int | None  # None: it never finished, and `output` ends with the reason
    output: str = ""  # the end of it
    seconds: float = 0.0
    report: TestReport | None = None
    metric: float | None = None
    artifacts: tuple[str, ...] = ()  # files kept, as paths inside the request's folder
    findings: tuple[Finding, ...] = ()
    # Why its failed tests and findings may not be all that is wrong, such as a step that never ran.
    stopped_early: str = ""


@dataclass(frozen=True)
class GateResults:
    commit: str
    gates: dict[str, GateResult]  # by the gate's name
    refused: tuple[str, ...] = ()  # hosts that the sandbox turned away


@dataclass(frozen=True, slots=True)
class GateSummary:
    """The part of a gate's result that the journal keeps."""

    name: str
    green: bool
    passed: int | None = None
    failed: int | None = None
    metric: float | None = None
    seconds: float = 0.0
    artifacts: tuple[str, ...] = ()
    findings: int | None = None  # those that aren't set aside


def picture_name(when: str, gate_number: int, artifact: str) -> str:
    """A screenshot's name under before/ or after/, without the folder of its gate's run."""
    return f"{when}/{gate_number}-{artifact.partition('/')[2]}"
