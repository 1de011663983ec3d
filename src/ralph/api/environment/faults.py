"""Finds evidence in a red gate's output that its environment is at fault, and not the code."""

import difflib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from ralph.api.environment.fixes import Fix
from ralph.api.environment.missing_files import CheckoutFiles, names_in
from ralph.api.starting.loop_file import can_start
from ralph.core.results import GateResult
from ralph.core.settings import Gate, Service
from ralph.core.text import one_line
from ralph.engine.inputs import LoopInputs
from ralph.judge.compare import ids_with_status, is_green, report_of
from ralph.project import detect_services, folder_for
from ralph.project.included_files import (
    files_matching,
    filtered_among,
    generated_files,
    listed_files,
)
from ralph.project.manifests import survey
from ralph.project.new_project import has_no_code
from ralph.project.package_managers import project_name
from ralph.project.service_detection import container_ports
from ralph.project.tools import NodeTools
from ralph.repo.object_reader import MAX_READ_BYTES
from ralph.sandbox.tool_settings import inherited, without_logins
from ralph.system.files import read_inside, read_text
from ralph.system.git import try_git
from ralph.system.masking import Secrets
from ralph.system.pre_commit_store import needs_download
from ralph.work.services.launcher import port_is_taken
from ralph.work.services.serving import failed_to_start

_MOST_LINES, _MOST_FAULTS, _MOST_FILTERED, _LONGEST_LINE = 2000, 5, 100, 600
_NO_FILE = re.compile(
    r"(?i)no such file|ENOENT|not found|no module named|cannot import name|does ?n.t exist"
    r"|does not exist|(can.?t|cannot|could ?n.t|could not|failed to|unable to) "
    r"(be )?(find|open|read|load|resolve|stat|access)|no matching files|no \S+ found|missing"
)
# Tools that lack their manifest, and don't give its name.
_NO_MANIFEST = {
    "no makefile found": "Makefile",
    "No rule to make target": "Makefile",
    "does not contain main module": "go.mod",
}
_NO_PROGRAM = re.compile(
    r"(?:^|\s)(?:\S*/)?(?:(?:ba|da|z)?sh|make(?:\[\d+\])?|env|\S+\.sh): (?:(?:line )?\d+: )?"
    r"(?:exec: )?['‘]?([\w.+-]+)['’]?: (?:(?:command )?not found|No such file or directory)$"
    r"|Failed to spawn: `([\w.+-]+)`|^Command not found: ([\w.+-]+)$"
    r"|python[\d.]*: No module named (pytest|mypy|ruff|coverage|flake8|pylint|black|tox|nox)$"
)
_NO_BROWSER = re.compile(
    r"Executable doesn't exist at|Could not find (Chrome|Chromium|Firefox)\b"
    r"|Cypress (binary is missing|executable not found)"
)
_NO_VARIABLE = re.compile(
    r"(?i)KeyError|not (set|defined|found|configured)|unset|unbound variable|undefined|missing"
    r"|required|must be set|is empty|\bset\b|environment variable|env var"
)
_SAYS_VARIABLE = re.compile(
    r"(?i)environment variable|env var|parameter (null or )?not set|unbound variable"
)
_VARIABLE = re.compile(r"(?<![\w./-])[A-Z][A-Z0-9_]{2,}(?![\w/-])")
_NO_SERVER = re.compile(
    r"(?i)connection refused|ECONNREFUSED|(failed to|could ?n.t|could not|cannot|can.t) connect"
    r"|connect call failed|can.t reach database|connection to server .* failed"
)
_PORT = re.compile(
    r"""(?:localhost|127\.0\.0\.1|::1\]?)['"`]?(?::|, ?)(\d{2,5})\b|\bport[ =:]+['"]?(\d{2,5})\b"""
    r"|\.s\.PGSQL\.(\d+)"
)
_PRESETS = {5432: "postgres", 6379: "redis"}
_NO_POSTGRES = re.compile(
    r"settings\.DATABASES is improperly configured|could not translate host name"
    r"|psycopg.*failed to resolve host"
)
_PROXY_REFUSED = re.compile(
    r"(?i)tunnel\w*.{0,20}(failed|error)|proxy ?(error|response)|403\W+forbidden|error:? 403"
    r"|403 from proxy|it takes --allow|fetch failed|: forbidden$|status code 403|403 client error"
)
_UNREACHABLE = re.compile(r"(?i)tunnel.{0,30}failed.{0,12}502")
_UNREADABLE = re.compile(
    r"(?i)GITCRYPT|null bytes?|(Unicode|JSON|TOML)DecodeError|unexpected token|invalid character"
    r"|(unacceptable|control) character|invalid utf-?8|cannot execute binary|unexpected NUL"
)
_FILE_TEST = re.compile(r"(?:\btest|\[) +-[defrsx] +(\S+)")
_INSTALL_WORDS = ("install", "installation", "dependency", "dependencies", "lock", "lockfile")
_BUILT = re.compile(r"(.*/)?(dist|build|lib|out)")


@dataclass(frozen=True)
class Fault:
    line: str  # of the gate's output
    cause: str
    fix: Fix | None = None  # without one, `cause` ends with what to do

    def __str__(self) -> str:
        fix = "\nFix: " + self.fix.text.replace("\n", "\n     ") if self.fix else ""
        return f"| {self.line}\n{self.cause}{fix}"


def is_unusable(result: GateResult, known_failures: bool) -> bool:
    """Whether a gate that has faults can judge nothing: none of its tests passes."""
    return not (ids_with_status(result, "passed") or (known_failures and result.findings))


class FaultFinder:
    def __init__(self, inputs: LoopInputs, refused: Collection[str]) -> None:
        """`refused` holds each HOST:PORT that the sandbox turned away."""
        self._inputs, self._settings, self._refused = inputs, inputs.settings, sorted(refused)
        self._root = inputs.loop.root
        self._files = CheckoutFiles(self._root)
        self._confined = self._settings.sandbox != "none"

    def faults(self, gate: Gate, result: GateResult) -> list[Fault]:
        if is_green(gate, result) or failed_to_start(result):
            return []
        lines = _lines(result)
        found: dict[object, Fault] = {}
        for fault in list(self._hooks(gate, lines)) or chain(
            self._hosts(gate, lines),
            self._servers(gate, lines),
            self._variables(gate, lines),
            self._missing(gate, result, lines),
            self._encrypted(gate, lines),
        ):
            found.setdefault(fault.fix or fault.cause, fault)
        faults = list(found.values()) or list(self._install(result, lines))
        (secrets := Secrets()).learn(os.environ)
        return [
            Fault(one_line(without_logins(secrets.mask_text(x.line)), 240), x.cause, x.fix)
            for x in faults[:_MOST_FAULTS]
        ]

    def _install(self, result: GateResult, lines: list[str]) -> Iterator[Fault]:
        """Only a detected command counts: the job may be to write the script of a `setup`."""
        failed = result.exit_code is None and lines and lines[-1].startswith("The set-up command")
        if failed and self._settings.setup is None and not any(map(self._is_work, _INSTALL_WORDS)):
            line = next((line for line in lines if re.search(r"(?i)\berr(or|_|!)", line)), lines[0])
            yield Fault(
                line,
                f"{lines[-1]} Install the dependencies in your checkout, and workspaces borrow "
                "them. If a task is to repair the install, say `install` in its title.",
            )

    def _hooks(self, gate: Gate, lines: list[str]) -> Iterator[Fault]:
        project = self._root / (gate.folder or "")
        fetching = (line for line in lines if line.startswith("fatal: unable to access"))
        line = next(fetching, None) if "pre-commit" in "".join(lines) else None
        if line and needs_download(os.environ, project):
            cause = "pre-commit's hooks aren't installed."
            yield Fault(line, f"{cause} Run `pre-commit install-hooks` in your checkout.")

    def _missing(self, gate: Gate, result: GateResult, lines: list[str]) -> Iterator[Fault]:
        # A command such as `test -f .env` fails without a word.
        for line in lines or [gate.run]:
            if line.startswith("The gate's folder") and not self._is_work(gate.folder or ""):
                folders = {path.rpartition("/")[0] for path in self._files.tracked} - {""}
                near = difflib.get_close_matches(gate.folder or "", folders, 1, 0.75)
                fix = Fix("folder", near[0], gate.name) if near else None
                yield Fault(line, "git tracks no such folder. Commit it, or correct it.", fix)
            if _NO_BROWSER.search(line):
                cause = "The test runner's browser isn't installed. Install it from your checkout"
                yield Fault(line, f"{cause}, as with `npx playwright install`.")
                continue
            names = [(name, False) for words, name in _NO_MANIFEST.items() if words in line]
            if not lines:
                names += ((name.strip("'\""), False) for name in _FILE_TEST.findall(line))
            elif _NO_FILE.search(line):
                names += names_in(line)
            if fault := self._ignored_file(gate, line, names) or self._folder(gate, line, names):
                yield fault
            elif (program := _NO_PROGRAM.search(line)) and not report_of(result).tests:
                yield from self._program(gate, line, "".join(filter(None, program.groups())))

    def _ignored_file(self, gate: Gate, line: str, names: list[tuple[str, bool]]) -> Fault | None:
        paths = () if self._settings.temporal else (self._files.ignored_path(*x) for x in names)
        if not (path := next(filter(None, paths), None)):
            return None
        cause = f"Your checkout has {one_line(path)}, but git ignores it, so workspaces don't."
        build = NodeTools(self._root / (gate.folder or "")).script("build")
        if build and _BUILT.fullmatch(path):  # a copy would be of the old code
            fix = Fix("run", f"{build} && {gate.run}", gate.name)
            return None if build in gate.run else Fault(line, cause, fix)
        glob = self._files.glob_for(path)
        return None if self._is_copied(path) else Fault(line, cause, Fix("copy", glob))

    def _encrypted(self, gate: Gate, lines: list[str]) -> Iterator[Fault]:
        """Parsers seldom name the file that they can't read, so the only one of its kind counts."""
        if self._settings.temporal or not (line := next(filter(_UNREADABLE.search, lines), None)):
            return
        filtered = filtered_among(self._root, list(filter(None, self._files.tracked)))
        sealed = [path for path in filtered[:_MOST_FILTERED] if self._is_encrypted(path)]
        said = "\n".join([gate.run, *lines])
        named = [x for x in sealed if re.search(rf"\b{re.escape(Path(x).stem.strip('.'))}\b", said)]
        for path in named or sealed * (len(sealed) == 1):
            cause = f"git stores {one_line(path)} encrypted, and that is how workspaces have it."
            if not self._is_copied(path):
                yield Fault(line, cause, Fix("copy", path))

    def _is_encrypted(self, path: str) -> bool:
        """Whether it is text in the checkout, and binary in git."""
        here = read_inside(self._root, path, MAX_READ_BYTES)
        stored = try_git(self._root, "cat-file", "blob", f":0:{path}").stdout
        return here is not None and b"\0" not in here and b"\0" in stored

    def _is_copied(self, path: str) -> bool:
        return path in self._copied or any(name.startswith(f"{path}/") for name in self._copied)

    @cached_property
    def _copied(self) -> list[str]:
        root = self._root
        generated = generated_files(root, root, survey(root))
        return [*files_matching(root, self._settings.copied), *listed_files(root), *generated]

    def _folder(self, gate: Gate, line: str, names: list[tuple[str, bool]]) -> Fault | None:
        if gate.folder or re.search(r"\bcd ", gate.run):
            return None
        if names and (folder := folder_for(gate.run, self._root)):
            cause = f"The gate runs at the top, and what it needs is in {one_line(folder)}."
            return Fault(line, cause, Fix("folder", folder, gate.name))
        for name, module in names:
            if folder := self._files.folder_with(name, module, gate.run):
                cause = f"The gate runs at the top, and {one_line(name)} is in {one_line(folder)}."
                return Fault(line, cause, Fix("folder", folder, gate.name))
        return None

    def _program(self, gate: Gate, line: str, name: str) -> Iterator[Fault]:
        folder = self._root / (gate.folder or "")
        if (folder / "node_modules/.bin" / name).exists() and "node_modules/.bin" not in gate.run:
            run = f'export PATH="$PWD/node_modules/.bin:$PATH"; {gate.run}'
            if gate.run.split()[0] == name:
                run = NodeTools(folder).launch(gate.run)
            cause = f"{name} is in node_modules/.bin, which isn't on PATH."
            yield Fault(line, cause, Fix("run", run, gate.name))
        elif not self._is_work(name) and name != project_name(folder):
            if (found := shutil.which(name)) and "No module" not in line:
                place = shlex.quote(os.path.dirname(found))
                how = f"{name} in {place} can't be started from a workspace. Install it elsewhere"
            else:
                how = f"{name} isn't installed. Install it or activate its environment"
            yield Fault(
                line,
                f'{how}, or have `setup = "COMMAND"` (--setup) install it. '
                "If a task is to provide it, name it in that task's title.",
            )

    def _is_work(self, name: str) -> bool:
        """Whether the job may be to provide this: the plan names it, or there is no code yet."""
        tasks = [task for task in self._inputs.plan.tasks if task.status == "open"]
        texts = [self._settings.goal or "", *(f"{x.title} {x.description}" for x in tasks)]
        named = re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", "\n".join(texts))
        return bool(named) or has_no_code(self._root)

    def _variables(self, gate: Gate, lines: list[str]) -> Iterator[Fault]:
        given = {"HOME", "CI", "TMPDIR", *inherited(os.environ)} if self._confined else os.environ
        for line, name, certain in _variables_in(lines):
            if name in given or (name in self._settings.env and name in os.environ):
                continue
            if name in os.environ:
                cause = f"{name} is set in your shell, and the sandbox doesn't pass it on."
                yield Fault(line, cause, Fix("env", name))
            elif file := self._env_file_with(name):
                cause = f"{name} is set in {one_line(file)}, which git ignores."
                yield Fault(line, cause, Fix("copy", self._files.glob_for(file)))
            elif certain and not self._is_work(name):
                if port := {"DATABASE_URL": 5432, "REDIS_URL": 6379}.get(name):
                    yield from self._service(line, port)
                else:
                    cause = f"{name} isn't set. Export it before you start Ralph."
                    fix = Fix("env", name) if self._confined else None
                    yield Fault(line, cause, None if name in self._settings.env else fix)
        if not lines and self._confined:  # as in `test -n "$NAME"`
            for name in re.findall(r"\$\{?([A-Z]\w+)", gate.run):
                if name in os.environ and name not in (*given, *self._settings.env, "PWD"):
                    cause = f"{name} is set in your shell, and the sandbox doesn't pass it on."
                    yield Fault(gate.run, cause, Fix("env", name))

    def _env_file_with(self, name: str) -> str | None:
        for path in self._files.ignored:
            if re.search(r"(^|/)\.env(\.[\w.]+)?$", path) and not self._is_copied(path):
                text = read_text(self._root / path)
                if re.search(rf"(?im)^\s*(export\s+)?{re.escape(name)}\s*=", text):
                    return path
        return None

    def _hosts(self, gate: Gate, lines: list[str]) -> Iterator[Fault]:
        for line in list(filter(_UNREACHABLE.search, lines))[:1] if self._confined else ():
            yield Fault(line, "The host is allowed, but can't be reached. Check your network.")
        refusals = [line for line in lines if _PROXY_REFUSED.search(line)]
        for host in self._refused:
            name = host.rpartition(":")[0]
            naming = [line for line in refusals if name in line]
            if name in gate.run:
                naming += [*refusals, *lines[-1:], gate.run]
            for line in (naming or refusals)[:1]:
                fix = Fix("allow", re.sub(r":(80|443)$", "", host))
                yield Fault(line, f"The sandbox refused a connection to {host}.", fix)

    def _servers(self, gate: Gate, lines: list[str]) -> Iterator[Fault]:
        for line in filter(_NO_POSTGRES.search, lines):
            yield from self._service(line, 5432)
        if not (failing := list(filter(_NO_SERVER.search, lines))):
            return
        named = {port: line for line in reversed(failing) for port in _ports_in([line])}
        unnamed = () if named else _ports_in([*lines, gate.run]) or self._ports_in_code()
        # A gate that starts a server of its own is red until that server is written.
        own_server = gate.port or re.search(r"(?<![&>])&(?![&>])", gate.run)
        for port, line in (named or dict.fromkeys(unnamed, failing[0])).items():
            postgres = re.search(r"psycopg|PGSQL|Is the server running|to server at", line)
            if port in _PRESETS or (postgres and not port_is_taken(port)):
                yield from self._service(line, port if port in _PRESETS else 5432)
            elif self._confined and not own_server and port_is_taken(port):
                yield from self._forward(line, port)
            elif named and not own_server:
                yield from self._container(line, port)

    def _container(self, line: str, port: int) -> Iterator[Fault]:
        served = any(service.port == port for service in self._settings.services)
        if (
            not served
            and not port_is_taken(port)
            and (image := container_ports(self._root).get(port))
        ):
            yield Fault(
                line,
                f"The project runs {one_line(image)} on port {port}, and nothing is there. Start "
                "it and run `ralph doctor --fix`, or give its command under [[services]].",
            )

    def _service(self, line: str, port: int) -> Iterator[Fault]:
        preset = _PRESETS[port]
        if any(service.preset == preset for service in self._settings.services):
            return
        if port_is_taken(port) and f"localhost:{port}" in self._settings.allow:
            return
        detected = (each for each in self._detected_services if each.preset == preset)
        service = next(detected, Service.model_validate({"name": preset, "preset": preset}))
        cause = f"The gate needs a {preset} server, and has none."
        if can_start(service):
            table = service.model_dump(mode="json", exclude_defaults=True)
            yield Fault(line, cause, Fix("services", preset, service=table))
        elif self._confined and port_is_taken(port):
            yield from self._forward(line, port)
        else:
            fix = "Install one, and `ralph doctor --fix` will make it a service."
            yield Fault(line, f"{cause} {fix}")

    @cached_property
    def _detected_services(self) -> list[Service]:
        return detect_services(self._root)

    def _forward(self, line: str, port: int) -> Iterator[Fault]:
        if not any(host.endswith(f":{port}") for host in self._settings.allow):
            cause = f"A server of yours has port {port}, which the sandbox can't reach."
            yield Fault(line, cause, Fix("allow", f"localhost:{port}"))

    def _ports_in_code(self) -> list[int]:
        """The local ports that the project names and that are in use, for an error with none."""
        found = try_git(self._root, "grep", "-hIE", r"localhost|127\.0\.0\.1", "--", ":!*.md")
        lines = found.stdout.decode(errors="replace").splitlines()[:_MOST_LINES]
        return list(filter(port_is_taken, _ports_in(lines)))


def _lines(result: GateResult) -> list[str]:
    """The distinct lines of a result, starting with why its tests failed."""
    report = report_of(result)
    texts = [
        *report.uncollected.values(),
        *(test.message for test in report.tests.values()),
        *(finding.message for finding in result.findings),
        result.output,
    ]
    lines = (line.strip()[:_LONGEST_LINE] for text in texts for line in text.splitlines())
    return list(dict.fromkeys(filter(None, lines)))[-_MOST_LINES:]


def _variables_in(lines: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Each line, a variable that it may be missing, and whether it surely means a variable."""
    text = "\n".join(lines)
    for line in filter(_NO_VARIABLE.search, lines):
        for name in _VARIABLE.findall(line):
            looked_up = line.endswith(f"KeyError: '{name}'") and re.search(
                rf"environ\[.{name}|<frozen os>|os\.py", text
            )
            said = _SAYS_VARIABLE.search(line) and ("_" in name or f"{name}: " in line)
            if not re.match(r"(E\s+|>\s+)?(assert|raise|if|#|//)\b", line):  # quoted source
                yield line, name, bool(looked_up or said)
    if re.search(r"validation errors? for \w*(Settings|Config)", text):  # pydantic-settings
        for name in re.findall(r"(?m)^(?:E +)?(\w+)\n(?:E +)?Field required", text):
            yield f"{name}: Field required", name.upper(), True


def _ports_in(lines: Iterable[str]) -> list[int]:
    ports = (int("".join(found)) for line in lines for found in _PORT.findall(line))
    return [port for port in dict.fromkeys(ports) if 0 < port < 65536]
