"""Claude Code."""

import json
import re
import time
import uuid
from contextlib import suppress
from pathlib import Path

from ralph.agents import clouds
from ralph.agents.agent import Conversation
from ralph.agents.builtin import NEVER, Cli, Stream, option
from ralph.agents.claude_setup import (
    FILES,
    KEYCHAIN,
    LOCAL_SETTINGS,
    SETTINGS,
    chosen_cloud,
    login_status,
    project_state,
    users_variables,
    who_pays,
)
from ralph.agents.failures import classify
from ralph.agents.loose_data import LooseData, read_settings_file
from ralph.agents.meter import Meter, Tokens, fuller, own_price
from ralph.agents.sandbox_needs import Needs, hosts_of
from ralph.agents.user_setup import rewrite
from ralph.core.reply import Failure, Spend, Usage
from ralph.core.text import one_line
from ralph.system.files import remove, write_inside

# What the user answered for the checkout holds for its workspaces.
_ANSWERS = re.compile(r"hasTrustDialogAccepted|hasClaudeMdExternal\w+|(en|dis)abledMcpjsonServers")
# The workspace's own settings could name hooks and servers, which run whatever they like.
_OWN_SETTINGS = ["--strict-mcp-config", "--setting-sources=user"]
_ANY_CALL = "--dangerously-skip-permissions"
_COUNTS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "output_tokens",
)
_TOTALS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_LONG_WAIT_SECONDS = 90
_PROJECTS = ".claude/projects"
_RUNNING_TOTAL = re.compile(rb'(?m)^\{"type":"cost-state".*\n?')
_PROXY = re.compile(r"(https?|all|no)_proxy", re.I)


def message_tokens(usage: LooseData) -> Tokens:
    return Tokens(*map(usage.count, _COUNTS))


class _Claude(Stream):
    interrupt_first = True
    refresh_hosts = ("platform.claude.com",)

    def prepare(self) -> list[str]:
        self.requests = Meter(self.prices, estimates=True)
        self._settled = Usage()  # up to the last result
        self._request = ("", "")  # the id and model of the response that is arriving
        self._helpers = False  # sub-agents are at work in the background
        self._ended = False
        self._resets_at = 0.0
        self._error = ""  # its name for the failure that the result may only describe
        # It refuses to skip permissions as root without the first, and to nest with the second.
        self.env = {"IS_SANDBOX": "1", "CLAUDECODE": "", "DISABLE_AUTOUPDATER": "1"}
        self.env["_RALPH_AGENT"] = "1"  # `ralph hook stop` then stands aside, for a planner too
        self._results: dict[str, str] = {}  # of tool calls that failed
        if home := self.launch.home:
            # The sandbox would refuse that traffic.
            self.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
            self.env["CLAUDE_CODE_TMPDIR"] = str(self.launch.scratch)  # on macOS it ignores TMPDIR
            self._adapt_settings(FILES.real(SETTINGS), home, SETTINGS)
            if (checkout := self.launch.checkout) and LOCAL_SETTINGS in self.launch.ignored_files:
                local = checkout / LOCAL_SETTINGS
                self._adapt_settings(local, self.launch.workspace, LOCAL_SETTINGS)
            self._carry_answers_over(home)
        self._choose_service()
        budget = self.launch.budget_usd
        if own_price(self.model, self.prices):  # it would count by other rates
            budget = None
        return [
            *("-p", "--output-format", "stream-json", "--verbose", *self._history()),
            "--include-partial-messages",  # only these have true output counts
            *self._permissions(),
            *self._extensions(),
            *option("--model", self.model),
            *([] if budget is None else ["--max-budget-usd", f"{max(budget, 0.0001):.4f}"]),
            *self.launch.args,
        ]

    def _permissions(self) -> list[str]:
        if self.launch.may_run:
            return ["--tools=Read,Grep,Glob,Bash", _ANY_CALL, *_OWN_SETTINGS]
        return ["--tools=Read,Grep,Glob", *_OWN_SETTINGS] if self.launch.read_only else [_ANY_CALL]

    def _history(self) -> list[str]:
        self._id = str(uuid.uuid4())
        if not self.launch.keep:
            return ["--no-session-persistence"]
        if not (earlier := self.launch.resume):
            return ["--session-id", self._id]
        # With its running total, it would report what was spent before, and hold that against
        # this attempt's budget.
        transcript = self.launch.scratch / f"{earlier.id}.jsonl"
        transcript.write_bytes(_RUNNING_TOTAL.sub(b"", b"".join(earlier.files.values())))
        return ["--resume", str(transcript), "--fork-session", "--session-id", self._id]

    def conversation(self) -> Conversation | None:
        files = FILES.collect(_PROJECTS, [f"*/{self._id}.jsonl"], self.launch.home)
        if not self.launch.home:  # it isn't to stay among the user's own
            for path in list(FILES.real(_PROJECTS).glob(f"*/{self._id}*")):
                with suppress(OSError):
                    remove(path)
        return Conversation(self._id, files) if len(files) == 1 else None

    def _extensions(self) -> list[str]:
        plugins = self.setup.plugins.values() if self.launch.home else ()
        flags = [f"--plugin-dir={folder}" for folder in plugins]
        if servers := {name: server.value for name, server in self.setup.servers.items()}:
            write_inside(
                self.launch.scratch, "mcp.json", json.dumps({"mcpServers": servers}).encode()
            )
            flags.append(f"--mcp-config={self.launch.scratch / 'mcp.json'}")
        return flags

    def _adapt_settings(self, source: Path, root: Path, name: str) -> None:
        """Move a proxy behind the sandbox's, which is the only way out, and fetch no plugin."""
        settings = read_settings_file(source)
        env = settings.named("env")
        self.upstream |= {key.lower(): env[key].text() for key in filter(_PROXY.fullmatch, env)}
        dropped = ("enabledPlugins", "extraKnownMarketplaces")
        kept = {key: x.value for key, x in settings.named().items() if key not in dropped}
        if env:
            kept["env"] = {key: x.value for key, x in env.items() if not _PROXY.fullmatch(key)}
        if kept != (settings.value or {}):
            rewrite(root, name, kept)

    def _carry_answers_over(self, home: Path) -> None:
        project = project_state(self.launch.checkout).named()
        if answers := {name: project[name].value for name in filter(_ANSWERS.fullmatch, project)}:
            state = {
                x: it.value for x, it in read_settings_file(home / ".claude.json").named().items()
            }
            rewrite(
                home, ".claude.json", state | {"projects": {str(self.launch.workspace): answers}}
            )

    def _choose_service(self) -> None:
        env = users_variables(self.launch.checkout)
        urls = (env[name] for name in env if name.startswith("ANTHROPIC_") and "BASE_URL" in name)
        self.hosts = hosts_of(*urls)
        match chosen_cloud(env):
            case "Bedrock":
                needs = clouds.aws(env, self.launch.home)
            case "Vertex AI":
                regions = (env[name] for name in env if name.startswith("VERTEX_REGION_"))
                needs = clouds.google(env, env.get("CLOUD_ML_REGION", "us-east5"), *regions)
            case "Foundry":
                needs = clouds.azure(env, env.get("ANTHROPIC_FOUNDRY_RESOURCE"))
            case _:
                needs = Needs(
                    hosts=[] if self.hosts else ["api.anthropic.com", *self.refresh_hosts]
                )
        self.require(needs)

    def read(self, event: LooseData) -> None:
        match event.text("type"), event.text("subtype"):
            case "stream_event", _:
                self._partial(event)
            case "assistant", _ if event.get("error"):
                self._error = event.text("error")
            case "assistant", _:
                self._assistant(event.at("message"))
            case "user", _:
                self._tool_results(event.each("message.content"))
            case "system", "init":
                self.model = event.text("model") or self.model
                self._ended = False
                self.working()
            case "system", "background_tasks_changed":
                # A shell command left running, such as a server, is not worth waiting for.
                kinds = {task.text("task_type") for task in event.each("tasks")}
                self._helpers = bool(kinds - {"local_bash"})
                if self._ended:
                    self._end()
            case "system", "api_retry" if not self._ended:
                self._retry(event)
            case "rate_limit_event", _:
                rejected = event.text("rate_limit_info.status") == "rejected"
                self._resets_at = event.count("rate_limit_info.resetsAt") if rejected else 0
            case "result", _:
                self._settle(event)
                self._result(event)

    def _partial(self, event: LooseData) -> None:
        part = event.at("event")
        if part.text("type") == "message_start":
            self._request = part.text("message.id"), part.text("message.model")
            self._assistant(part.at("message"))
        elif part.text("type") == "message_delta":
            key = event.text("api_message_id") or self._request[0]
            self.requests.record(key[:200], self._request[1], message_tokens(part.at("usage")))

    def _assistant(self, message: LooseData) -> None:
        if not self._ended:  # after a result, only sub-agents speak until the next "init"
            self.working()
        self._error = ""
        tokens = message_tokens(message.at("usage"))
        self.requests.record(message.text("id")[:200] or object(), message.text("model"), tokens)
        self.say_content(message)

    def _tool_results(self, blocks: list[LooseData]) -> None:
        for block in blocks:
            if block.text("type") != "tool_result":
                continue
            if block.get("is_error") and len(self._results) < 1000:
                self._results[block.text("tool_use_id")[:200]] = one_line(
                    block.text("content"), 300
                )
            else:
                self.tool_ended()

    def _retry(self, event: LooseData) -> None:
        status, wait = event.count("error_status"), event.count("retry_delay_ms") / 1000
        reason = f"API error {status} ({event.text('error')})" if status else "Connection failed"
        failure = classify(reason, status, resets_at=self._resets_at or time.time() + wait)
        # The first refusal may only make it refresh its token.
        refused = failure.kind == "login" and event.count("attempt") > 1
        self.fail(failure, patience=0 if refused or wait > _LONG_WAIT_SECONDS else NEVER)

    def _result(self, event: LooseData) -> None:
        denied = {call.text("tool_use_id") for call in event.each("permission_denials")}
        for call, said in self._results.items():
            blocked = call in denied or re.match(r"PreToolUse:\S* hook", said)
            self.tool_ended((said or "permission was denied") if blocked else "")
        self._results.clear()
        subtype = event.text("subtype")
        reason = event.text("result") or " ".join(x.text() for x in event.each("errors"))
        if subtype.startswith("error_max_"):
            self.fail(Failure("budget", one_line(reason) or one_line(subtype)))
        elif subtype.startswith("error"):
            # An interrupt ends this way, and the failure that it was retrying is the real news.
            self.fail(self.failure or Failure("crash", one_line(f"claude failed: {reason}", 500)))
        elif event.get("is_error"):
            status, code = event.count("api_error_status"), event.text("api_error") or self._error
            self.fail(classify(reason, status, code, self._resets_at))
        else:
            self.message = event.text("result")
            self.succeed()
        self._end()

    def _end(self) -> None:
        self._ended, self.over_at = True, NEVER if self._helpers else 0

    def _settle(self, event: LooseData) -> None:
        """Replace our count with the result's totals, which include sub-agents."""
        meter = Meter(self.prices)
        for model, used in event.named("modelUsage").items():
            dollars = None if used.text("costBasis") == "unknown" else used.number("costUSD")
            tokens = Tokens(*map(used.count, _TOTALS))
            meter.record(model, model, tokens, reported_usd=dollars, total=True)
        reported = meter.usage()
        if reported.tokens is None and (dollars := event.number("total_cost_usd")) is not None:
            reported = Usage(sum(message_tokens(event.at("usage"))), dollars)
        counted = self.usage()
        if counted.tokens and not reported.tokens:
            reported = Usage(cost_usd=reported.cost_usd or None)
        self._settled = fuller(reported, counted)
        self.requests = Meter(self.prices, estimates=True)

    def usage(self) -> Usage:
        since = self.requests.usage()
        if since.tokens is None:
            return self._settled
        spend = Spend().plus(self._settled).plus(since)
        return since if self._settled == Usage() else spend.usage


CLI = Cli(
    name="claude",
    program="claude",
    install="npm install -g @anthropic-ai/claude-code",
    login=(
        "run `claude auth login`, or set ANTHROPIC_API_KEY, "
        "or CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints"
    ),
    variables=(
        *("ANTHROPIC_*", "API_TIMEOUT_MS", "BASH_*_TIMEOUT_MS", "MAX_THINKING_TOKENS"),
        # Not all of CLAUDE_CODE_*: the others tie a process to the session that started ralph.
        *(f"CLAUDE_CODE_{x}*" for x in ("OAUTH_TOKEN", "USE_", "SKIP_", "MAX_", "DISABLE_")),
        *(
            "CLAUDE_CODE_EFFORT_LEVEL",
            "CLAUDE_CODE_SUBAGENT_MODEL",
            "VERTEX_REGION_*",
            "MCP_*TIMEOUT",
        ),
    ),
    home_files=FILES,
    project_files=(r"CLAUDE(\.\w+)?\.md", r"\.claude"),
    stream=_Claude,
    metering=lambda model, prices: None,  # it knows its prices, and stops at the budget it is given
    logged_out=lambda: login_status().get("loggedIn") is False,
    payer=who_pays,
    keychain=KEYCHAIN,
    resumes=True,
)
