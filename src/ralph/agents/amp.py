"""Amp. Written from its documentation; never run against the real service."""

import json
import os

from ralph.agents.builtin import Cli, Stream, option
from ralph.agents.claude import message_tokens
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.loose_data import LooseData
from ralph.agents.meter import Prices, own_price
from ralph.agents.sandbox_needs import hosts_of
from ralph.core.reply import Failure

_HOSTS = ("ampcode.com", "*.ampcode.com", "production.ampworkers.com")
_READ_ONLY = {
    "amp.permissions": [
        *({"tool": tool, "action": "allow"} for tool in ("Read", "Grep", "glob")),
        {"tool": "*", "action": "reject"},
    ]
}


class _Amp(Stream):
    def prepare(self) -> list[str]:
        self.hosts = hosts_of(os.environ.get("AMP_URL")) or _HOSTS
        permissions = ["--dangerously-allow-all"]
        if self.launch.only_reads:
            settings = self.launch.scratch / "read-only.json"
            settings.write_text(json.dumps(_READ_ONLY))
            permissions = ["--settings-file", str(settings)]
        # It has modes in place of models.
        return ["-x", "--stream-json", *permissions, *option("-m", self.model), *self.launch.args]

    def read(self, event: LooseData) -> None:
        match event.text("type"):
            case "assistant":
                message = event.at("message")
                tokens = message_tokens(message.at("usage"))
                model = message.text("model") or self.model
                self.requests.record(message.text("id")[:200] or object(), model, tokens)
                self.say_content(message)
            case "result" if event.text("subtype") == "error_max_turns":
                self.fail(Failure("budget", "amp reached its limit of turns."))
            case "result" if event.get("is_error"):
                self.fail(classify(event.text("error") or event.text("result")))
            case "result":
                self.message = event.text("result")
                self.succeed()


def _metering(mode: str | None, prices: Prices) -> str | None:
    if own_price(mode, prices):
        return None
    return (
        "amp reports tokens but no cost, so the cost ceiling may not stop it. Name a mode with "
        "--model and give its rates under [prices], or set --max-tokens."
    )


CLI = Cli(
    name="amp",
    program="amp",
    install="npm install -g @ampcode/cli",
    login="run `amp login`, or set AMP_API_KEY",
    variables=("AMP_API_KEY", "AMP_URL"),
    home_files=HomeFiles(
        owns=(".config/amp", ".local/share/amp"),
        settings=(".config/amp/settings.json", ".config/amp/AGENTS.md"),
        servers={".config/amp/settings.json": "amp.mcpServers"},
        logins=(".local/share/amp/secrets.json",),
        moved={".config": ("XDG_CONFIG_HOME", ""), ".local/share": ("XDG_DATA_HOME", "")},
    ),
    project_files=(r"\.amp",),
    has_sbx_template=False,
    stream=_Amp,
    metering=_metering,
)
