"""A workspace: a working copy with its dependencies, and the sandbox that commands run in."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ralph import project
from ralph.agents import sbx_template
from ralph.core.settings import Settings
from ralph.core.text import one_line, plain, show_duration
from ralph.errors import Stopped
from ralph.repo import Checkout, WorkingCopy
from ralph.sandbox import Access, Sandbox, open_sandbox
from ralph.store.places import cache_folder, data_folder
from ralph.system import process
from ralph.system.capped_log import CappedLog
from ralph.system.files import remove
from ralph.work.executor import Callbacks

OUTPUT_BYTES = 16_000  # of a command's end, kept in its result


class Workspace:
    dependencies: project.Dependencies  # set by prepare

    def __init__(self, checkout: Checkout, folder: Path, sandbox: Sandbox) -> None:
        self.checkout, self.folder, self.sandbox = checkout, folder, sandbox
        self.files = WorkingCopy(checkout, folder / "workspace")
        self.path = self.files.path
        self.refused: set[str] = set()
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
        with self.sandbox.confine(argv, access) as confined:
            finished = process.run(
                confined.command,
                on_stdout=on_stdout,
                on_stderr=on_stderr,
                stdin=stdin,
                timeout=timeout,
                should_stop=should_stop,
                interrupt_first=interrupt_first,
            )
        self.refused |= confined.refused
        return finished


def sandbox_at(checkout: Path, kind: str, agent: str) -> Sandbox:
    """Open a sandbox that hides Ralph's own folders, apart from what each command is given."""
    hidden, template = [cache_folder(), data_folder()], sbx_template(agent)
    return open_sandbox(kind, checkout=checkout, hidden=hidden, agent=agent, template=template)
