"""Tells a refused API host or an untrusted certificate from an outage. Most CLIs can't."""

from collections.abc import Callable

from ralph.agents import AgentSession
from ralph.agents.builtin import Stream
from ralph.agents.failures import may_be_a_refused_host
from ralph.core.reply import Failure, Reply
from ralph.sandbox import Access
from ralph.system import process
from ralph.work.workspace import Workspace

_FAILURES = 3  # in a row, each after a refusal of the same host
_CURL = 'curl -sSI --max-time 20 ${2:+--cacert "$2"} -- "$1"'
_CURL_DISTRUSTS = 60  # its exit status


class RefusedApi:
    """A tool or a server may be refused a host by chance, but not before every failed request."""

    def __init__(self, workspace: Workspace, session: AgentSession) -> None:
        self._workspace, self._session = workspace, session
        self._failures = 0
        self._refused: list[set[str]] = []  # before each of the latest failures

    def look(self) -> None:
        """Call this after each piece of the agent's output."""
        if self.hosts:  # what it says as it is ended changes nothing
            return
        failures = self._session.failed_connections if isinstance(self._session, Stream) else 0
        if failures > self._failures:
            self._refused = [*self._refused, self._workspace.newly_refused()][-_FAILURES:]
        elif not failures:
            self._refused = []
        self._failures = failures

    @property
    def hosts(self) -> set[str]:
        recurring = set.intersection(*self._refused) if len(self._refused) == _FAILURES else set()
        return recurring - set(self._session.needless_hosts)

    def explain(
        self, reply: Reply, access: Access, should_stop: Callable[[], bool]
    ) -> Failure | None:
        """The failure of an agent that has ended, with the fix if no wait would help."""
        hosts = self.hosts
        if not reply.failure or not may_be_a_refused_host(reply.failure):
            return reply.failure
        # If it gave up early and the model never answered, no tool can have asked for them.
        if len(self._refused) < _FAILURES and not reply.usage.tokens:
            hosts = self._workspace.refused_last - set(self._session.needless_hosts)
        if not hosts:
            return self._untrusted(access, should_stop) or reply.failure
        flags = " ".join(f"--allow {host.removesuffix(':443')}" for host in sorted(hosts)[:10])
        text = f"The agent can't reach its model, as the sandbox refuses the host. Give {flags}"
        return Failure("unreachable", f"{text}\nIt said: {reply.failure.message}")

    def _untrusted(self, access: Access, should_stop: Callable[[], bool]) -> Failure | None:
        """For a CLI that keeps the reason to itself, connect to its endpoint as it did."""
        session, said = self._session, bytearray()
        if not (isinstance(session, Stream) and session.unexplained_endpoint.startswith("https:")):
            return None
        script = f'set -- "$1" "${session.cli.authorities}"; {_CURL}'
        finished = self._workspace.run(
            [*process.shell(script), "sh", session.unexplained_endpoint],
            access,
            on_stdout=said.extend,
            timeout=30,
            should_stop=should_stop,
        )
        reason = said.decode(errors="replace").partition("\n")[0].rpartition(") ")[2]
        return session.untrusted(reason) if finished.code == _CURL_DISTRUSTS else None
