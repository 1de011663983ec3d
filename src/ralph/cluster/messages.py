"""What a coordinator and a worker say to each other, and how it is written down."""

import base64
import dataclasses
import functools
import importlib.metadata
import json
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, StringConstraints, TypeAdapter

from ralph.core.reply import Usage
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import Gate
from ralph.errors import CannotWork
from ralph.work.executor import AttemptRequest, AttemptResult, GateRequest

T = TypeVar("T")
Name = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8,64}$")]  # safe in a path or a ref

ATTEMPT, MEASURE = "ralph.attempt", "ralph.measure"  # each takes a version and a packed Ticket
ROLL_CALL = "ralph.roll-call"  # takes a version, and gives the worker's name
_BYTES, _GATE = "\0bytes", "\0gate"  # no file, test or variable has such a name


@dataclass(frozen=True)
class Payload:
    """Bytes of any size: in the message if they fit, else in the remote, under a key."""

    data: bytes = b""
    commit: Name | None = None
    key: bytes = b""


@dataclass(frozen=True)
class ActivityInput:
    """An activity's input."""

    session: Name  # one coordinator, from its start to its end
    id: Name
    loop: Name  # workers keep a clone and workspaces for each
    remote: str
    silence_seconds: float  # after which either side gives the other up
    order: Payload
    commit: Name
    draft: Name | None = None  # a commit of the tree to start from

    @property
    def refs(self) -> str:
        return f"{session_refs(self.session)}{self.id}/"


@dataclass(frozen=True)
class WorkOrder:
    attempt: AttemptRequest | None = None
    run_gates: GateRequest | None = None


@dataclass(frozen=True)
class HeartbeatNote:
    kind: Literal["activity", "gate started", "gate finished"]
    text: str  # the line, or the gate's name
    result: GateResult | None = None


@dataclass(frozen=True)
class Heartbeat:
    """A heartbeat. Only the latest is kept, so each repeats what is recent."""

    worker: str
    try_number: int
    usage: Usage | None = None  # of every try so far
    notes: dict[int, HeartbeatNote] = field(default_factory=dict)  # by their number in this try
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class WorkResult:
    attempt: AttemptResult | None = None
    results: GateResults | None = None
    files: dict[str, bytes] = field(default_factory=dict)  # for the request's folder
    fault: str | None = None
    handed_back: bool = False  # cut short by the worker, for another to go on with


@dataclass(frozen=True)
class ActivityOutput:
    """An activity's result."""

    progress: Heartbeat
    answer: Payload
    left: Name | None = None  # a commit of the tree that the attempt left


def session_refs(session: str) -> str:
    return f"refs/ralph/@cluster/{session}/"  # no loop can have that name


@functools.cache
def version() -> str:
    return importlib.metadata.version("ralph-ratchet")


def pack(value: object) -> bytes:
    return zlib.compress(json.dumps(value, default=_plain).encode(), 3)


def unpack(kind: type[T], data: bytes) -> T:
    try:
        value: T = _reader(kind).validate_python(
            json.loads(zlib.decompress(data), object_hook=_revived)
        )
    except (ValueError, TypeError, zlib.error):
        raise CannotWork(
            f"A message from the cluster is no {kind.__name__.lower()} that this Ralph can read. "
            "Install the same Ralph on the coordinator and on every worker."
        ) from None
    return value


_reader: Any = functools.cache(TypeAdapter)


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, Gate):  # the runner's own gates, such as a task's check, skip validation
        return {_GATE: dict(value)}
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, exclude_defaults=True)
    if isinstance(value, Path):
        return value.name  # where it is means nothing on another machine
    return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}


def _revived(fields: dict[str, Any]) -> object:
    if _BYTES in fields:
        return base64.b64decode(fields[_BYTES])
    if _GATE in fields:
        given = fields[_GATE].items()
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in given}
        return Gate.model_construct(**values)
    return fields
