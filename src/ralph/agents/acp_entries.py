"""What Ralph needs to know of an ACP agent, and ready-made entries for the best-known ones."""

import os
from dataclasses import dataclass, replace
from typing import Self

from ralph.agents.sandbox_needs import hosts_of, variables
from ralph.core.settings import CustomAgent


@dataclass(frozen=True)
class AcpEntry:
    command: str
    login: str  # what to do, as it follows "To log in, "
    env: tuple[str, ...] = ()  # globs
    hosts: tuple[str, ...] = ()
    home_files: tuple[str, ...] = ()
    project_files: tuple[str, ...] = ()  # see `Cli.project_files`
    needless_hosts: tuple[str, ...] = ()  # HOST:PORT that it calls, and works as well without

    @classmethod
    def of(cls, name: str, agent: CustomAgent) -> Self:
        login = (
            f"use its own command, and list its login file in home_files of [agents.{name}], "
            "or its key's variable in env"
        )
        return cls(agent.acp, login, agent.env, agent.hosts, agent.home_files)

    def with_endpoints(self) -> Self:
        """Add the hosts that its variables point it at."""
        names = [name for name in variables(self.env) if name.endswith(("_BASE_URL", "_HOST"))]
        return replace(self, hosts=(*hosts_of(*map(os.environ.get, names)), *self.hosts))


# For agents that work with any provider.
_PROVIDER_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_HOST", "OPENROUTER_API_KEY", "GOOGLE_API_KEY"),
    *("OPENAI_API_KEY", "OPENAI_HOST", "OPENAI_BASE_URL", "OPENAI_BASE_PATH", "OLLAMA_HOST"),
)
_PROVIDER_HOSTS = (
    *("api.anthropic.com", "api.openai.com", "openrouter.ai"),
    "generativelanguage.googleapis.com",
)

READY_MADE = {
    "goose": AcpEntry(
        "goose acp",
        "run `goose configure`, and set your provider's API key",
        ("GOOSE_PROVIDER*", "GOOSE_MODEL", "GOOSE_DISABLE_KEYRING", *_PROVIDER_VARIABLES),
        _PROVIDER_HOSTS,
        (".config/goose",),
        (r"\.goose(hints|ignore)?",),
    ),
    "qwen": AcpEntry(
        "qwen --acp",
        "run `qwen` and type /auth, or set OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL",
        ("OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL", "DASHSCOPE_API_KEY", "BAILIAN_*_KEY"),
        ("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "*.dashscope.aliyuncs.com"),
        (".qwen/settings.json", ".qwen/.env", ".qwen/QWEN.md", ".qwen/skills"),
        (r"QWEN\.md", r"\.qwen(ignore)?"),
        ("gb4w8c3ygj-default-sea.rum.aliyuncs.com:443",),  # usage statistics
    ),
    "kimi": AcpEntry(
        "kimi acp",
        "run `kimi` and type /login",
        ("KIMI_API_KEY", "KIMI_BASE_URL", "KIMI_MODEL_*"),
        ("api.kimi.com", "auth.kimi.com", "api.moonshot.ai", "api.moonshot.cn"),
        tuple(
            f"{folder}/{name}"
            for folder in (".kimi-code", ".kimi")
            for name in ("config.toml", "credentials", "AGENTS.md", "skills")
        ),
        (r"\.kimi(-code)?",),
    ),
    "droid": AcpEntry(
        "droid exec --output-format acp",
        "set FACTORY_API_KEY",
        ("FACTORY_API_KEY",),
        ("*.factory.ai",),
        (".factory/settings.json", ".factory/AGENTS.md", ".factory/droids", ".factory/skills"),
        (r"\.factory",),
    ),
    "cline": AcpEntry(
        "cline --acp",
        "run `cline auth`, or set CLINE_API_KEY",
        ("CLINE_API_KEY", "CLINE_PROVIDER", "CLINE_MODEL"),
        ("api.cline.bot", *_PROVIDER_HOSTS),
        (".cline/data/settings",),
        (r"\.cline(ignore)?",),
        ("data.cline.bot:443",),
    ),
    "auggie": AcpEntry(
        "auggie --acp",
        "run `auggie login`, or set AUGMENT_SESSION_AUTH",
        ("AUGMENT_SESSION_AUTH",),
        ("*.augmentcode.com",),
        (".augment/session.json", ".augment/settings.json", ".augment/rules"),
        (r"\.augment(-guidelines|ignore)?",),
    ),
    "vibe": AcpEntry(
        "vibe-acp",
        "run `vibe --setup`, or set MISTRAL_API_KEY",
        ("MISTRAL_API_KEY",),
        ("api.mistral.ai",),
        (".vibe/config.toml", ".vibe/.env"),
        (r"\.vibe",),
    ),
}
