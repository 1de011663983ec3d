"""Runs one agent process in a workspace, and takes a snapshot of what it left."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from ralph import agents
from ralph.agents.transcript import TRANSCRIPT_BYTES, Transcript
from ralph.core.reply import Reply, Spend, Usage
from ralph.core.text import fenced, one_line, tail
from ralph.errors import CannotWork
from ralph.sandbox import Access
from ralph.store import versioned
from ralph.store.loops import TRANSCRIPT_SUFFIX
from ralph.suites.screenshots import offer_browser
from ralph.system import process
from ralph.system.capped_log import CappedLog
from ralph.system.files import make_executable, read_inside, remove, walk, write_inside
from ralph.system.masking import may_hold_settings
from ralph.work.conversations import ConversationStore, SavedConversation
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks
from ralph.work.refused_api import RefusedApi
from ralph.work.secret_removal import snapshot_without_secrets
from ralph.work.services.serving import serving
from ralph.work.workspace import Workspace

LINGER_SECONDS = 5.0  # that an agent may live on after its result
_MARKER = "attempt.json"  # beside the workspace while it holds work that has no snapshot
_MARKER_VERSION = 1
_GROWTH_BYTES = 1_000_000  # by which an agent's copy of a loop file may grow and be read
_RESUMED = (
    "Your work on this task was rejected; the brief below says why. The workspace has been laid "
    "out again since, so read a file before you edit it.{moved}\n\n"
)
_MOVED = " It is now {new}. Leave {old} alone: that belongs to other work."

RunAgent = Callable[[Workspace, AttemptRequest, str, Callbacks], tuple[Reply, process.Finished]]
_OWNER = "owner"
_CACHES = (".cache", ".npm", ".cargo", "go", "node_modules", "skills")


def run_attempt(
    workspace: Workspace,
    request: AttemptRequest,
    callbacks: Callbacks,
    run_agent: RunAgent | None = None,
) -> AttemptResult:
    run_agent = run_agent or _run_agent
    (marker := workspace.folder / _MARKER).unlink(missing_ok=True)
    setup_log = request.folder / f"{request.label}-setup.log"
    prompt = request.prompt
    if failed := workspace.prepare(
        request.settings, request.commit, request.tree, setup_log, callbacks
    ):
        prompt += f"\nThis workspace's set-up failed:\n\n{fenced(tail(failed, 600))}\n"
    for name, data in request.files.items():
        write_inside(workspace.path, name, data)
    request.folder.mkdir(parents=True, exist_ok=True)
    (request.folder / f"{request.label}-prompt.md").write_text(prompt, "utf-8", "replace")
    with ignored_files_placed(workspace, request) as ignored:
        if request.read_only:
            reply, finished = run_agent(workspace, request, prompt, callbacks)
            return AttemptResult(
                reply, finished.ended, finished.seconds, refused=tuple(workspace.refused)
            )
        frozen, skip = [*request.frozen, *request.files, *ignored], workspace.dependencies.placed
        note = {"folder": request.folder.name, "frozen": frozen, "skip": skip}
        versioned.write(marker, _MARKER_VERSION, note | {"commit": request.commit})
        reply, finished = run_agent(workspace, request, prompt, callbacks)
    snapshot = snapshot_without_secrets(workspace, request.commit, frozen, skip)
    changed = {}
    for name, given in request.files.items():
        left = read_inside(workspace.path, name, 2 * len(given) + _GROWTH_BYTES)
        if left is not None and left != given:
            changed[name] = workspace.secrets.mask(
                left, [x for x in workspace.secrets.values if x not in given]
            )
    return AttemptResult(
        reply,
        finished.ended,
        finished.seconds,
        snapshot.tree,
        changed,
        tuple(workspace.refused),
        tuple(snapshot.warnings),
    )


@contextmanager
def ignored_files_placed(workspace: Workspace, request: AttemptRequest) -> Iterator[list[str]]:
    """Give the workspace the checkout's ignored instructions and settings; yield their names."""
    files = workspace.ignored_setup(agents.find_agent(request.agent_model.agent, request.settings))
    names = sorted(files.keys() - request.files.keys() - set(workspace.dependencies.placed))
    for name in names:
        write_inside(workspace.path, name, files[name])
        if os.access(workspace.checkout.root / name, os.X_OK):
            make_executable(workspace.path / name)
    workspace.ignored_files = tuple(names)
    workspace.secrets.learn({}, filter(may_hold_settings, (workspace.path / x for x in names)))
    try:
        yield names
    finally:
        workspace.ignored_files = ()
        for path in (workspace.path / name for name in names):
            if os.path.realpath(path.parent) == str(path.parent):  # never through an agent's link
                with suppress(OSError):
                    remove(path)


def salvage(workspaces: Iterable[Workspace], folder: Path) -> str | None:
    """Snapshot the workspace that an interrupted iteration used last, if it is still intact."""
    found = []
    for workspace in workspaces:
        with suppress(*versioned.UNREADABLE):
            note = versioned.read(marker := workspace.folder / _MARKER, _MARKER_VERSION)
            if note["folder"] == folder.name and workspace.files.intact():
                found.append((marker.stat().st_mtime_ns, workspace, note))
    if not found:
        return None
    _, workspace, note = max(found, key=lambda entry: entry[0])
    given = [workspace.checkout.root / name for name in (*note["frozen"], *note["skip"])]
    given += walk(workspace.folder / "agent-home", lambda folder: folder.name in _CACHES)
    workspace.secrets.learn(os.environ, filter(may_hold_settings, given))
    commit = note.get("commit", "HEAD")
    return snapshot_without_secrets(workspace, commit, note["frozen"], note["skip"]).tree


@contextmanager
def agent_session(
    workspace: Workspace,
    request: AttemptRequest,
    resume: agents.Conversation | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    trial: bool = False,
) -> Iterator[tuple[agents.AgentSession, Access]]:
    """Prepare the agent's command, with a copy of its login, and say what it may reach."""
    agent = agents.find_agent(request.agent_model.agent, request.settings)
    (home := workspace.folder / "agent-home").mkdir(exist_ok=True)
    reviews = request.env.get("RALPH_ROLE") == "review"
    with workspace.scratch() as scratch:
        mark_scratch_owner(scratch, request)
        launch = agents.Launch(
            workspace=workspace.path,
            home=home if workspace.sandbox.private_home else None,
            scratch=scratch,
            prompt=request.prompt,
            model=request.agent_model.model,
            args=request.agent_args,
            read_only=request.read_only,
            may_run=reviews and workspace.sandbox.private_home,
            budget_usd=request.budget_usd,
            keep=_keeps_conversation(request),
            resume=resume,
            checkout=workspace.checkout.root,
            ignored_files=workspace.ignored_files,
            mcp=request.settings.mcp,
            plugins=request.settings.plugins,
            trial=trial,
            should_stop=should_stop,
        )
        browser, needs = offer_browser(scratch, workspace.environment()) if reviews else ({}, ())
        with agent.start(launch) as session:
            access = workspace.access(
                request.settings,
                env={**session.env, **request.env, **browser},
                readable=(*session.readable, *needs),
                writable=[scratch],
            )
            access = replace(
                workspace.as_agent(access, home),
                hosts=(*access.hosts, *session.hosts),
                upstream=session.upstream,
                pass_env=(*access.pass_env, *session.pass_env),
                sealed=session.seal_workspace,
            )
            _learn_secrets(workspace, session)
            yield session, access


def _learn_secrets(
    workspace: Workspace, session: agents.AgentSession, logins_only: bool = False
) -> None:
    workspace.secrets.learn(session.env, session.secret_files(logins_only))


def _keeps_conversation(request: AttemptRequest) -> bool:
    return request.conversation is not None and not request.read_only


def _run_agent(
    workspace: Workspace, request: AttemptRequest, prompt: str, callbacks: Callbacks
) -> tuple[Reply, process.Finished]:
    request = replace(request, prompt=prompt)
    if _keeps_conversation(request):
        store = ConversationStore(workspace.folder.parent, request)
        if request.resume and (kept := store.read()):
            return _resume(workspace, request, kept, callbacks)
        store.drop()
    return _run_process(workspace, request, callbacks)


def _resume(
    workspace: Workspace, request: AttemptRequest, kept: SavedConversation, callbacks: Callbacks
) -> tuple[Reply, process.Finished]:
    """Go on with the conversation. If that fails, a fresh agent gets what time and money remain."""
    here = workspace.path
    moved = "" if kept.workspace == here else _MOVED.format(new=here, old=kept.workspace)
    resumed = replace(request, prompt=_RESUMED.format(moved=moved) + request.prompt)
    callbacks.activity("Resuming the task's conversation")
    first, tried = _run_process(workspace, resumed, callbacks, kept.conversation)
    if tried.ended != "exited" or not first.failure or not _conversation_is_unusable(first):
        return first, tried
    ConversationStore(workspace.folder.parent, request).drop()
    budget = request.budget_usd and request.budget_usd - (first.usage.cost_usd or 0)
    if budget is not None and budget <= 0:
        return first, tried
    callbacks.activity(one_line(f"Starting afresh, as it can't go on: {first.failure.message}"))

    def in_all(usage: Usage) -> Usage:
        return Spend().plus(first.usage).plus(usage).usage

    reply, finished = _run_process(
        workspace,
        replace(request, timeout=request.timeout - tried.seconds, budget_usd=budget),
        replace(callbacks, spent=lambda usage: callbacks.spent(in_all(usage))),
    )
    seconds = tried.seconds + finished.seconds
    return replace(reply, usage=in_all(reply.usage)), replace(finished, seconds=seconds)


def _conversation_is_unusable(reply: Reply) -> bool:
    """Whether the conversation overflowed, or the CLI or its service refused to resume it."""
    kind = reply.failure and reply.failure.kind
    return kind == "context" or (kind in ("crash", "model") and not reply.usage.tokens)


def _run_process(
    workspace: Workspace,
    request: AttemptRequest,
    callbacks: Callbacks,
    resume: agents.Conversation | None = None,
) -> tuple[Reply, process.Finished]:
    with (
        CappedLog(request.folder / f"{request.label}.log") as log,
        _transcript(workspace, request) as transcript,
        agent_session(workspace, request, resume, callbacks.should_stop) as (session, access),
    ):
        # A draft may have broken a service, and the agent has to run in order to fix it.
        required = not (request.tree or request.read_only)
        with serving(
            workspace, request.settings, session.argv, access, callbacks, required=required
        ) as served:
            api = RefusedApi(workspace, session)
            monitor = _Monitor(session, log, transcript, callbacks, api, workspace)
            finished = workspace.run(
                served.argv,
                served.access,
                stdin=session.stdin,
                on_stdout=monitor.on_stdout,
                on_stderr=monitor.on_stderr,
                timeout=request.timeout,
                should_stop=monitor.should_stop,
                interrupt_first=session.interrupt_first,
            )
        if served.failure and required and not monitor.heard:
            raise CannotWork(served.failure)
        if served.failure:
            callbacks.activity(one_line(served.failure))
        reply = session.reply(finished.code, finished.ended != "exited")
        _learn_secrets(workspace, session, logins_only=True)  # its login may have been refreshed
        reply = _masked(
            replace(reply, failure=api.explain(reply, access, callbacks.should_stop)), workspace
        )
        monitor.meter(reply.usage)  # now, since a snapshot can take long or fail
        if (
            _keeps_conversation(request)
            and (held := session.conversation())
            and not _conversation_is_unusable(reply)
        ):
            ConversationStore(workspace.folder.parent, request).keep(held, workspace.path)
    workspace.refused -= set(session.needless_hosts)
    return reply, replace(finished, ended="exited") if monitor.lingered else finished


@contextmanager
def _transcript(workspace: Workspace, request: AttemptRequest) -> Iterator[Transcript]:
    """It is written as the output comes, since the raw log loses the middle of a long attempt."""
    with CappedLog(request.folder / f"{request.label}{TRANSCRIPT_SUFFIX}", TRANSCRIPT_BYTES) as log:

        def write(text: str) -> None:
            log.write(workspace.secrets.mask_text(text).encode(errors="replace"))

        with closing(Transcript(write, str(workspace.path))) as transcript:
            yield transcript


def _masked(reply: Reply, workspace: Workspace) -> Reply:
    """The output was masked already, but a CLI may send a message in pieces."""
    mask, failure = workspace.secrets.mask_text, reply.failure
    failure = failure and replace(failure, message=mask(failure.message))
    return replace(reply, message=mask(reply.message), failure=failure)


class _Monitor:
    """Reads a running agent: logs it, meters it, and says when it has to end."""

    BURST, LINES_A_SECOND = 300, 2  # of activity; the log has the rest

    def __init__(
        self,
        session: agents.AgentSession,
        log: CappedLog,
        transcript: Transcript,
        callbacks: Callbacks,
        api: RefusedApi,
        workspace: Workspace,
    ) -> None:
        self.lingered = self.heard = False
        self._api, self._workspace, self._transcript = api, workspace, transcript
        self._session, self._log, self._callbacks = session, log, callbacks
        self._usage = Usage()
        self._began = self._last_busy = time.monotonic()
        self._lines = 0

    def on_stdout(self, data: bytes) -> None:
        self._log.write(data)
        self._transcript.feed(data)
        self._show(self._session.feed(data))

    def on_stderr(self, data: bytes) -> None:
        self._log.write(data)
        self._transcript.feed(data, "stderr")
        self._show(self._session.feed_stderr(data))

    def meter(self, usage: Usage) -> None:
        if usage != self._usage:
            _learn_secrets(self._workspace, self._session, logins_only=True)
            self._usage = usage
            self._callbacks.spent(usage)

    def should_stop(self) -> bool:
        self.meter(self._session.usage())
        if not self._session.over:
            self._last_busy = time.monotonic()
        self.lingered = time.monotonic() - self._last_busy > LINGER_SECONDS
        self.lingered = self.lingered or bool(self._api.hosts)
        return self.lingered or self._callbacks.should_stop()

    def _show(self, lines: Iterable[str]) -> None:
        self.heard = True
        self._api.look()
        allowed = self.BURST + (time.monotonic() - self._began) * self.LINES_A_SECOND
        for line in lines:
            if self._lines < allowed and (
                shown := one_line(self._workspace.secrets.mask_text(line))
            ):
                self._lines += 1
                self._callbacks.activity(shown)


def _name(folder: Path, read_only: bool) -> bytes:
    return f"{folder.name} {read_only}".encode()


def mark_scratch_owner(scratch: Path, request: AttemptRequest) -> None:
    """Record whose scratch folder this is, so that its spend can be counted after a crash."""
    (scratch / _OWNER).write_bytes(_name(request.folder, request.read_only))


def scratch_with_unrecorded_spend(
    workspaces: Path, folder: Path, read_only: bool
) -> Iterator[Path]:
    """Yield the scratch folders that a dead runner left for an iteration, then remove each."""
    for scratch in list(workspaces.glob("*/scratch")):
        if read_inside(scratch, _OWNER, 100) == _name(folder, read_only):
            yield scratch
            remove(scratch)
