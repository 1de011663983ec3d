"""Cursor's CLI. Written from its documentation; never run against the real one."""

from ralph.agents.builtin import Cli, Stream, option
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.loose_data import LooseData
from ralph.agents.meter import Tokens, unpriced

_COUNTS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")


class _Cursor(Stream):
    fails_on_stderr = True

    def prepare(self) -> list[str]:
        self.hosts = ("*.cursor.sh", "*.cursorapi.com", "*.cursor-cdn.com")
        return [
            *("-p", "--output-format", "stream-json", "--trust"),
            *(["--mode", "ask"] if self.launch.read_only else ["--force"]),
            *option("--model", self.model),
            *self.launch.args,
        ]

    def read(self, event: LooseData) -> None:
        if event.text("type") == "result" and event.get("usage"):
            tokens = Tokens(*map(event.at("usage").count, _COUNTS))
            self.totals.record("result", self.model, tokens, total=True)
        match event.text("type"):
            case "assistant":  # not `result.result`, which joins everything that it said
                self.message = "".join(x.text("text") for x in event.each("message.content"))
                self.say(self.message)
            case "tool_call" if event.text("subtype") == "started":
                self.message = ""
                for name, call in event.named("tool_call").items():
                    self.say_tool(name.removesuffix("ToolCall"), call.at("args"))
            case "result" if event.get("is_error"):
                self.fail(classify(event.text("result")))
            case "result":
                self.succeed()


CLI = Cli(
    name="cursor",
    program="cursor-agent",
    install="curl -fsS https://cursor.com/install | bash",
    login="run `cursor-agent login`, or set CURSOR_API_KEY",
    variables=("CURSOR_API_KEY",),
    home_files=HomeFiles(
        owns=(".cursor", ".config/cursor"),
        settings=(".cursor/cli-config.json", ".config/cursor/cli-config.json", ".cursor/mcp.json"),
        servers={".cursor/mcp.json": "mcpServers"},
        logins=(".config/cursor/auth.json",),
        moved={".config": ("XDG_CONFIG_HOME", "")},
    ),
    project_files=(r"\.cursor(rules|ignore)?",),
    stream=_Cursor,
    metering=lambda model, prices: (
        unpriced("cursor", model, prices)
        or ("cursor reports usage only when an attempt ends, so it can pass the cost ceiling.")
    ),
)
