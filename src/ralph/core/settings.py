"""Every setting, with its type, default and meaning: loop.toml, user settings and flags."""

import posixpath
import re
import shlex
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    field_validator,
    model_validator,
)

from ralph.core.tasks import Order
from ralph.core.text import parse_duration

DESKTOP = "desktop"


def _listed(value: object) -> object:
    return (value,) if isinstance(value, str) else value


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _preset(value: object) -> object:
    return "postgres" if _lowered(value) == "postgresql" else _lowered(value)


Seconds = Annotated[
    float,
    BeforeValidator(lambda value: parse_duration(str(value))),
    PlainSerializer(lambda seconds: f"{seconds:f}s"),
]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_listed)]
Count = Annotated[int, Field(gt=0)]
Dollars = Annotated[float, Field(gt=0)]
Port = Annotated[int, Field(gt=0, lt=65536)]
AnyCase = BeforeValidator(_lowered)
Mode = Annotated[Literal["free", "cheap", "good", "genius"], AnyCase]

CHECK = "check"  # the name under which a task's own check runs beside the gates
MAX_JOBS = 256
CUSTOM = "custom"  # the name of the agent that agent_cmd runs


class SettingsSection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Gate(SettingsSection):
    name: Text
    run: Text
    folder: Text | None = None  # where it runs, from the top of the repository
    timeout: Seconds | None = None  # default: limits.gate_time
    junit: Text | None = None  # a JUnit XML file, or glob, that the command writes
    tap: bool = False  # the command prints TAP
    metric: Text | None = None  # a pattern whose first group is the number
    at_least: float | None = None
    at_most: float | None = None
    tolerance: Annotated[float, Field(ge=0)] = 0.0
    holdout: Text | None = None  # a folder of hidden tests, laid over the candidate
    judged_by: Texts | None = None  # globs of the scripts that do its judging; default: guessed
    artifacts: Texts = ()  # globs of files to keep with the iteration
    port: Port | None = None  # where `run` serves the pages
    pages: Texts = ()  # paths to visit and photograph
    sizes: Texts = ("1280x800",)

    @property
    def command(self) -> str:
        """What a person would type at the top of the repository."""
        return f"cd {shlex.quote(f'./{self.folder}')} && {self.run}" if self.folder else self.run

    def from_top(self, pattern: str) -> str:
        """Resolve a glob of this gate's, which may start at its folder or at the top."""
        if not self.folder or pattern.removeprefix("./").startswith(f"{self.folder}/"):
            return pattern
        return posixpath.normpath(posixpath.join(self.folder, pattern))

    @field_validator("folder")
    @classmethod
    def _inside(cls, folder: str | None) -> str | None:
        folder = posixpath.normpath((folder or ".").replace("\\", "/"))
        if folder.partition("/")[0] in ("", "..", "~"):
            raise ValueError('write a path from the top of the repository, like "apps/shop"')
        return None if folder == "." else folder

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        targets = (self.at_least is not None) + (self.at_most is not None)
        if self.name == CHECK:
            raise ValueError(f'"{CHECK}" is the name of a task\'s own check; choose another')
        if targets != (self.metric is not None):
            raise ValueError("metric goes with exactly one of at_least and at_most")
        if bool(self.pages) != (self.port is not None):
            raise ValueError("pages and port go together")
        if not all(re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", size) for size in self.sizes):
            raise ValueError('write each of sizes like "1280x800"')
        try:
            groups = re.compile(self.metric).groups if self.metric else 1
        except re.error as problem:
            raise ValueError(f"metric is not a regular expression: {problem}") from None
        if not groups:
            raise ValueError("metric needs a group around the number, like '([\\d.]+)%'")
        return self


class Service(SettingsSection):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Text
    preset: Annotated[Literal["postgres", "redis"], BeforeValidator(_preset)] | None = None
    run: Text | None = None  # a shell command that stays up
    port: Port | None = None  # it is ready when this accepts a connection
    env: dict[str, Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]] = {}
    prepare: Text | None = None  # a shell command to run once it is ready, such as migrations
    timeout: Seconds = 60.0  # to get ready

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if bool(self.preset) == bool(self.run):
            raise ValueError("give exactly one of preset and run")
        for name in self.env:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"{name!r} in env is not the name of a variable")
        return self


class Limits(SettingsSection):
    iterations: Count = 10
    cost_usd: Dollars = 25.0
    tokens: Count | None = None
    time: Seconds = 8 * 3600.0
    attempt_time: Seconds = 3600.0
    gate_time: Seconds = 1800.0
    task_cost_usd: Dollars | None = None
    dry_rounds: Count = 3


class Price(SettingsSection):
    """Dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached_input: Annotated[float, Field(ge=0)] | None = None  # default: as input
    cache_write: Annotated[float, Field(ge=0)] | None = None  # default: as input


class CustomAgent(SettingsSection):
    run: Text = ""  # a shell command; the prompt is on its stdin
    acp: Text = ""  # or one that speaks the Agent Client Protocol
    home_files: Texts = ()  # paths in the user's home that are copied to its private one
    env: Texts = ()  # variables that it gets and gates don't
    hosts: Texts = ()  # HOST[:PORT] that it may reach and gates may not

    @model_validator(mode="after")
    def _one_command(self) -> Self:
        if bool(self.run) == bool(self.acp):
            raise ValueError("give exactly one of run and acp")
        return self


class AgentModel(SettingsSection):
    agent: Text
    model: Text | None = None

    def __str__(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent


class Settings(SettingsSection):
    tasks: Text | None = None  # the plan's path
    goal: Text | None = None
    gates: tuple[Gate, ...] = ()
    no_verify: bool = False
    known_failures: bool = False
    adopt_gates: bool = True  # checks that the loop's work gives the project become gates
    until_dry: bool = False
    order: Annotated[Order, AnyCase] = "plan"
    limits: Limits = Field(default_factory=Limits)
    confirm: bool = False  # each candidate that passes waits for a person

    jobs: Annotated[int, Field(gt=0, le=MAX_JOBS)] = 1
    temporal: Text | None = None  # HOST:PORT
    task_queue: Text = "ralph"
    git_remote: Text | None = None  # through which commits reach workers

    sync: bool = False  # before each task, merge in the branch that the loop started from
    from_pr: bool = False  # take revisions from the pull request, and push what answers them
    watch: bool = False
    every: Seconds | None = None
    notify: Texts = ()  # "desktop", a webhook, or an Apprise address
    notify_cmd: Text | None = None
    learn: Annotated[Literal["propose", "apply"], AnyCase] | None = None
    learn_file: Text | None = None  # default: the standing instructions

    agent: Text = "claude"
    agent_cmd: Text | None = None  # wins over `agent` from the same source
    agent_args: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    model: Text | None = None
    context: Annotated[Literal["fresh", "shared"], AnyCase] = "fresh"
    fallback: Texts = ()  # agents that take over while this one is limited
    mcp: Texts = ()  # the user's MCP servers that the agent gets, by name
    plugins: Texts = ()  # and their plugins
    mode: Mode | None = None
    ladders: dict[Mode, Annotated[tuple[AgentModel, ...], Field(min_length=1)]] = {}
    agents: dict[str, CustomAgent] = {}
    prices: dict[str, Price] = {}  # by model

    proof: Annotated[Literal["auto", "required", "off"], AnyCase] = "auto"
    acceptance: bool = False  # another agent writes each task's tests first
    review: bool = False
    reviewer: Text | None = None  # AGENT or AGENT:MODEL
    reviewer_cmd: Text | None = None
    test_edits: Annotated[Literal["review", "allow"], AnyCase] = "review"
    protect: Texts = ()

    setup: str | None = None  # default: detected; "" runs none
    copied: Texts = Field(default=(), alias="copy")  # ignored files that workspaces get
    sandbox: Annotated[Literal["auto", "bwrap", "srt", "sbx", "none"], AnyCase] = "auto"
    allow: Texts = ()
    env: Texts = ()
    services: tuple[Service, ...] = ()
    reset: Text | None = None  # empties a server outside; it runs on the host, in the checkout

    @field_validator("services")
    @classmethod
    def _apart(cls, services: tuple[Service, ...]) -> tuple[Service, ...]:
        for key in ("name", "port"):
            values = [value for service in services if (value := getattr(service, key))]
            if twice := [value for value in values if values.count(value) > 1]:
                raise ValueError(f"two services have the {key} {twice[0]!r}; change one")
        return services

    @field_validator("gates")
    @classmethod
    def _distinct(cls, gates: tuple[Gate, ...]) -> tuple[Gate, ...]:
        names = [gate.name for gate in gates]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two gates are named {twice[0]!r}; rename one")
        return gates

    @field_validator("env")
    @classmethod
    def _names(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"give only the name of a variable, not {name.split('=')[0]}=…")
        return names


def variable_in(where: str) -> str | None:
    found = re.fullmatch(r"(?i)env:([a-z_]\w*)", where, re.ASCII)
    return found[1] if found else None


def scheme_of(where: str) -> str | None:
    found = re.match(r"(?i)([a-z][a-z0-9+.-]{0,30})://\S", where, re.ASCII)
    return found[1].lower() if found else None


def is_destination(where: str) -> bool:
    return bool(where.lower() == DESKTOP or variable_in(where) or scheme_of(where))
