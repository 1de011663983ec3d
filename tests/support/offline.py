"""Run a command where the only network is loopback, and the only models are scripted ones.

    ran = offline.run(
        ["ralph", "run", "--agent", "codex"],
        {"codex": [{"shell": "touch done"}, {"text": "<promise>DONE</promise>"}]},
        home=tmp_path / "home",
        cwd=repo,
    )
    assert ran.process.returncode == 0, ran.process.stderr
    assert "the task's title" in ran.requests["codex"][0].body

Each agent named gets a server of its own (model_server.py says what a turn is), and is set up
as a user would set it up: a dummy key, the server as its base URL, and MODELS[agent] as its model.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

from ralph.system.process import Command
from ralph.system.process import run as supervised

# All have list prices, except opencode's, which has rates in its settings.
MODELS = {
    "claude": "claude-sonnet-4-5",
    "codex": "gpt-4.1",
    "gemini": "gemini-2.5-pro",
    "opencode": "scripted/m",
    "copilot": "gpt-4.1",
}
PORTS = {agent: 8701 + number for number, agent in enumerate(MODELS)}  # the namespace is ours alone


@dataclass(frozen=True)
class Request:
    """A request that took a turn of the script. Those for titles and summaries take none."""

    model: str
    turn: dict
    body: str  # JSON, with the prompt and the results of tools in it


@dataclass(frozen=True)
class Ran:
    process: subprocess.CompletedProcess  # its output is text
    requests: dict[str, list[Request]]  # by agent, in order


def run(argv, scripts, *, home, cwd, env=None, timeout=240):
    """`scripts` maps agents to their turns. `env` goes over PATH, LANG and the agents' set-up."""
    from support.parts import need, write

    need("bwrap", *scripts)
    home.mkdir(parents=True, exist_ok=True)
    environment = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "LANG": "C.UTF-8",
        **{x: os.environ[x] for x in ("GIT_CONFIG_GLOBAL", "RALPH_HOME") if x in os.environ},
    }
    own = {}
    for agent in scripts:
        variables, files = set_up(agent)
        own |= variables
        write(home, {name: text for name, text in files.items() if not (home / name).exists()})
    environment |= own | (env or {}) | {"HOME": str(home)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "scripts.json").write_text(json.dumps(scripts))
        # No PID namespace: under the /proc that bwrap mounts for one, root can't start another.
        wrapped = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", sys.executable, __file__]
        out, err = bytearray(), bytearray()
        finished = supervised(
            Command([*wrapped, folder, *map(str, argv)], Path(cwd), environment),
            on_stdout=out.extend,
            on_stderr=err.extend,
            timeout=timeout,
        )
        output = out.decode(errors="replace"), err.decode(errors="replace")
        assert finished.ended == "exited", f"not over within {timeout} s:\n" + "".join(output)
        process = subprocess.CompletedProcess(argv, finished.code, *output)
        return Ran(process, {agent: _requests(Path(folder, agent)) for agent in scripts})


def set_up(agent):
    """The variables and the files under HOME that point the agent at its server."""
    url, model = f"http://127.0.0.1:{PORTS[agent]}", MODELS[agent]
    if agent == "claude":
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        return variables, {".claude/settings.json": json.dumps({"model": model})}
    if agent == "codex":
        config = f"""
            model = "{model}"
            model_provider = "scripted"
            analytics.enabled = false
            features.plugins = false

            [model_providers.scripted]
            name = "scripted"
            base_url = "{url}/v1"
            env_key = "SCRIPTED_KEY"
            wire_api = "responses"
        """
        return {"SCRIPTED_KEY": "dummy"}, {".codex/config.toml": config}
    if agent == "gemini":
        settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
        files = {".gemini/settings.json": json.dumps({**settings, "model": {"name": model}})}
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}, files
    if agent == "opencode":
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"m": {"cost": {"input": 3, "output": 15, "cache_read": 0.3}}},
        }
        config = {"model": model, "provider": {"scripted": provider}}
        return {}, {".config/opencode/opencode.json": json.dumps(config)}
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_OFFLINE": "true",
        "COPILOT_MODEL": model,
    }, {}


def _requests(folder):
    log = folder / "log"
    entries = map(json.loads, log.read_text().splitlines() if log.exists() else [])
    return [
        Request(entry["model"], entry["turn"], (folder / f"{entry['n']:03}.json").read_text())
        for entry in entries
        if entry.get("tools")
    ]


def _inside(folder, argv):
    from model_server import ModelServer

    for agent, turns in json.loads((folder / "scripts.json").read_text()).items():
        (folder / agent).mkdir()
        log = (folder / agent / "log").open("w")
        server = ModelServer(turns, PORTS[agent], log, folder / agent)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    code = subprocess.run(argv).returncode
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_inside(Path(sys.argv[1]), sys.argv[2:]))
