"""A workspace: a working copy with its dependencies, and the sandbox that commands run in."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ralph import project
from ralph.agents import Agent, BuiltIn, instructs_agents, sbx_template
from ralph.agents.ignored_files import ignored_paths, ignored_setup
from ralph.core.settings import Settings
from ralph.core.text import one_line, plain, show_duration
from ralph.errors import Stopped
from ralph.repo import Checkout, WorkingCopy
from ralph.sandbox import Access, Sandbox, open_sandbox
from ralph.store.places import cache_folder, data_folder
from ralph.system import git, process
from ralph.system.capped_log import CappedLog
from ralph.system.files import remove
from ralph.system.masking import MaskedOutput, Secrets
from ralph.work.executor import Callbacks

OUTPUT_BYTES = 16_000  # of a command's end, kept in its result
_LISTING_SECONDS = 60  # for which the list of a checkout's ignored files is reused


class Workspace:
    dependencies: project.Dependencies  # set by prepare

    def __init__(self, checkout: Checkout, folder: Path, sandbox: Sandbox) -> None:
        self.checkout, self.folder, self.sandbox = checkout, folder, sandbox
        self.files = WorkingCopy(checkout, folder / "workspace")
        self.path = self.files.path
        self.refused: set[str] = set()
        self.refused_last: set[str] = set()  # during the latest command
        self._refusing: set[str] = set()  # the running command's proxy adds to it
        self.secrets = Secrets()
        self.ignored_files: tuple[str, ...] = ()  # the checkout's, while an agent has copies
        self._ignored: tuple[float, list[str]] | None = None
        self._home = folder / "home"  # of set-up and gates, which never see an agent's login
        self.commit: str | None = None  # as last laid out
        self._state = folder / "furnishing"
        self._placed: tuple[str, ...] = ()  # as last laid out

    def prepare(
        self, settings: Settings, commit: str, tree: str | None, log: Path, callbacks: Callbacks
    ) -> str | None:
        """Put these files and their dependencies in place. Returns the reason if set-up fails."""
        self.refused = set()
        # On the same commit, one gate may rest on what another has built.
        if commit != self.commit:
            project.discard_changed_output(self.path, self._state)
        self.commit = commit
        self._reset(settings, commit, tree)
        if not (command := self.dependencies.setup):
            return None
        callbacks.activity(f"Setting up: {one_line(command)}")
        timeout = settings.limits.gate_time
        with CappedLog(log) as output:
            finished = self.run(
                process.shell(command),
                self.access(settings, env={"CI": "1"}),
                on_stdout=output.write,
                timeout=timeout,
                should_stop=callbacks.should_stop,
            )
        if finished.ended == "stopped":
            raise Stopped("Stopped during set-up.")
        succeeded = finished.ended == "exited" and finished.code == 0
        if succeeded:
            self.dependencies.finish_setup()
            self._placed = self.dependencies.placed
        # A lock file that set-up wrote is neither the agent's work nor part of the candidate.
        self._reset(settings, commit, tree)
        if succeeded:
            return None
        how = f"exited {finished.code}"
        if finished.ended == "timed out":
            how = f"timed out after {show_duration(timeout)}"
        return f"{plain(output.tail(OUTPUT_BYTES))}\nThe set-up command `{command}` {how}."

    def _reset(self, settings: Settings, commit: str, tree: str | None) -> None:
        self.files.reset(commit, tree, keep=self._placed)
        self.dependencies = project.provide_dependencies(
            self.checkout.root,
            self.path,
            self._state,
            setup=settings.setup,
            copied=settings.copied,
        )
        self._placed = self.dependencies.placed
        self.secrets.learn({}, (self.checkout.root / name for name in self.dependencies.copies))

    def ignored_setup(self, agent: Agent) -> dict[str, bytes]:
        """The agent's instructions and settings that the checkout has and git ignores."""
        root = self.checkout.root
        if not self._ignored or time.monotonic() - self._ignored[0] > _LISTING_SECONDS:
            self._ignored = time.monotonic(), ignored_paths(root)

        def is_read(name: str) -> bool:
            return instructs_agents(name) and (not isinstance(agent, BuiltIn) or agent.reads(name))

        found = ignored_setup(root, self._ignored[1], is_read)
        if found and self.commit:  # the loop's branch may have its own
            listed = git.git(
                root,
                "--literal-pathspecs",
                "ls-tree",
                "-rz",
                "--name-only",
                self.commit,
                "--",
                *found,
            )
            return {name: found[name] for name in found.keys() - listed.split("\0")}
        return found

    def newly_refused(self) -> set[str]:
        """The hosts that the running command was refused since this was last asked."""
        hosts = set(self._refusing)
        self._refusing -= hosts
        self.refused_last |= hosts
        return hosts

    def sweep(self) -> None:
        """Remove the ignored files that gates left, other than dependencies and build caches."""
        if self.files.left_only(self._placed):
            return
        kept, paths = [f"{name}/" for name in self._placed], self.files.ignored()
        for path in paths:
            found = self.path / path
            if project.is_cache(path) or f"{path}/".startswith(tuple(kept)):
                continue
            around = any(name.startswith(f"{path}/") for name in kept)
            if around and found.is_dir() and not found.is_symlink():
                paths += [f"{path}/{name}" for name in os.listdir(found)]
            else:
                remove(found)

    def environment(self) -> Mapping[str, str]:
        return {**os.environ, **self.dependencies.env}

    def access(
        self,
        settings: Settings,
        *,
        env: Mapping[str, str],
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
    ) -> Access:
        self._home.mkdir(parents=True, exist_ok=True)
        return Access(
            workspace=self.path,
            home=self._home,
            writable=tuple(writable),
            readable=(*self.files.readable, *self.dependencies.readable, *readable),
            hosts=settings.allow,
            pass_env=settings.env,
            env={**self.dependencies.env, **env},
        )

    def as_agent(self, access: Access, home: Path) -> Access:
        # Set-up may have put an interpreter in its own home.
        return replace(access, home=home, readable=(*access.readable, self._home))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.folder / "scratch"
        remove(folder)
        folder.mkdir(parents=True)
        yield folder
        remove(folder)

    def run(
        self,
        argv: Sequence[str],
        access: Access,
        *,
        on_stdout: process.Sink,
        timeout: float,
        should_stop: Callable[[], bool],
        on_stderr: process.Sink | None = None,
        stdin: bytes = b"",
        interrupt_first: bool = False,
    ) -> process.Finished:
        """Run a command in the sandbox. The secrets that it was given are masked in its output."""
        self.secrets.learn(access.passed() if self.sandbox.private_home else os.environ)
        out = MaskedOutput(self.secrets, on_stdout)
        err = on_stderr and MaskedOutput(self.secrets, on_stderr)
        with self.sandbox.confine(argv, access) as confined:
            self._refusing, self.refused_last = confined.refused, set()
            finished = process.run(
                confined.command,
                on_stdout=out.write,
                on_stderr=err.write if err else None,
                stdin=stdin,
                timeout=timeout,
                should_stop=should_stop,
                interrupt_first=interrupt_first,
            )
        for output in filter(None, (out, err)):
            output.flush()
        self.newly_refused()
        self.refused |= set(map(self.secrets.mask_text, self.refused_last))
        return finished


def sandbox_at(checkout: Path, kind: str, agent: str) -> Sandbox:
    """Open a sandbox that hides Ralph's own folders, apart from what each command is given."""
    hidden, template = [cache_folder(), data_folder()], sbx_template(agent)
    return open_sandbox(kind, checkout=checkout, hidden=hidden, agent=agent, template=template)
