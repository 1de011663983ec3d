"""Copies the user's package manager and git settings, without logins, for a private home."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ralph.system import git
from ralph.system.files import read_text

_ASSIGNMENT = re.compile(r"""\s*["']?([^\s=]+?)["']?\s*(?:=|:\s|:$|\s)\s*(.*)""")
_SOURCE = re.compile(r"(?i)index|registr|find.links|goproxy|(^|\.)sources?\.(url|\w+\.registry)")
_LOCAL = re.compile(r"(?i)cert|ca.?(file|info|path|bundle)|constraint|index|find.links|goproxy")
_URL = re.compile(r"""https?://[^\s"',|]+""")
_PATH = re.compile(r"""(?:^|[\s"',]|file://)(~?/[^\s"',]*)""")
_SYSTEM_FILES = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/npmrc", "/etc/uv/uv.toml")
_PROJECT_FILES = (".npmrc", ".yarnrc", ".yarnrc.yml", "uv.toml", ".cargo/config.toml")
_CARGO_TABLES = ("source", "registries", "registry", "http", "net")
_MISE = ".config/mise/config.toml"
_PLAIN = re.compile(
    r"PATH|LANG|LANGUAGE|LC_\w+|TZ|TERM|COLORTERM|NO_COLOR|USER|LOGNAME|SHELL|LD_LIBRARY_PATH"
    r"|VIRTUAL_ENV|CONDA_PREFIX|(PY|RB|NOD)ENV_VERSION|RUSTUP_(TOOLCHAIN|AUTO_INSTALL)|RUSTFLAGS"
    r"|JAVA_HOME|DOTNET_ROOT|CC|CXX|SDKROOT|DEVELOPER_DIR|PKG_CONFIG_PATH|CGO_ENABLED"
    r"|GO(ROOT|FLAGS|TOOLCHAIN|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|INSECURE)"
)
_AUTHORITIES = re.compile(
    r"(NIX_)?SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS|CERTIFICATE)|GIT_SSL_CA(INFO|PATH)|DENO_CERT"
    r"|NODE_USE_SYSTEM_CA"
)
_MANAGERS = re.compile(
    r"(?i)(PIP|UV|NPM_CONFIG|YARN|COREPACK|CARGO_(REGISTRY|REGISTRIES|HTTP|NET))_.+"
)
# Settings that hold a secret, or that name a place or proxy that only the host has.
_LEFT_OUT = re.compile(
    r"(?i)token|passw|secret|credential|auth|username|(^|[^a-z])(key|keyfile|otp)$|client.cert"
    r"|cache|(^|[^a-z])(dir|folder|home|prefix|target|log)$|config.file|userconfig|config$"
    r"|project.environment|(^|[^a-z])(https?|no)?proxy$|^GO(PATH|BIN|TMPDIR|ENV)$"
)
PROXY_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_DIRECT = "localhost,127.0.0.1,::1"


@dataclass
class ToolSettings:
    files: dict[str, str] = field(default_factory=dict)  # by path within the home
    registries: set[str] = field(default_factory=set)  # addresses that the user configured
    paths: set[Path] = field(default_factory=set)  # certificates and local indexes


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}  # the manager itself will say what is wrong with it


def _leaves(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, name)
    elif isinstance(value, str):
        yield name, value


def _lines(text: str) -> Iterator[tuple[str, str, str]]:
    """Each line of an INI-like file, with its setting's name and value. Comments are dropped."""
    name = ""
    for line in text.splitlines():
        if line.lstrip().startswith("["):
            name = ""
            yield name, "", line
        elif line.strip() and not line.lstrip().startswith(("#", ";")):
            match = _ASSIGNMENT.fullmatch(line)
            if match and not (line[0].isspace() and "://" in match[1]):
                name = match[1]
                yield name, match[2], line
            else:
                yield name, line.strip(), line


def _pairs(name: str, text: str) -> list[tuple[str, str]]:
    if name.endswith(".toml"):
        return list(_leaves(_toml(text)))
    return [(setting, value) for setting, value, _ in _lines(text)]


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: _pruned(inner)
            for key, inner in value.items()
            if isinstance(inner, dict) or not left_out(key)
        }
    if isinstance(value, list):
        return [_pruned(inner) for inner in value]
    return without_logins(value) if isinstance(value, str) else value


def cleaned(name: str, text: str) -> str:
    """A settings file without its secrets. A reference such as ${NPM_TOKEN} is no secret."""
    if name.endswith(".toml"):
        import tomlkit

        tables = _toml(text)
        if name.startswith(".cargo"):
            tables = {key: tables[key] for key in _CARGO_TABLES if key in tables}
        if name == _MISE:  # its shims need the versions; the rest may hold secrets
            tables = {"tools": tables.get("tools", {})}
        return tomlkit.dumps(_pruned(tables))
    return "".join(
        without_logins(line) + "\n"
        for setting, value, line in _lines(text)
        if not left_out(setting.rpartition(":")[2]) or re.fullmatch(r'"?\$\{\w+\}"?', value.strip())
    )


def _user_files(env: Mapping[str, str], home: Path) -> dict[str, Path]:
    config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
    cargo = Path(env.get("CARGO_HOME") or home / ".cargo")
    npmrc = env.get("NPM_CONFIG_USERCONFIG") or env.get("npm_config_userconfig")
    support = ("Library/Application Support/pip/pip.conf", "Library/Application Support/go/env")
    return {
        **{name: home / name for name in (".pip/pip.conf", ".yarnrc", ".yarnrc.yml", *support)},
        ".config/pip/pip.conf": Path(env.get("PIP_CONFIG_FILE") or config / "pip/pip.conf"),
        ".config/uv/uv.toml": Path(env.get("UV_CONFIG_FILE") or config / "uv/uv.toml"),
        ".config/go/env": Path(env.get("GOENV") or config / "go/env"),
        ".npmrc": Path(npmrc or home / ".npmrc"),
        ".cargo/config.toml": cargo / "config.toml",
        ".tool-versions": home / ".tool-versions",
        _MISE: Path(env.get("MISE_GLOBAL_CONFIG_FILE") or config / "mise/config.toml"),
    }


def _gitconfig(checkout: Path) -> str:
    identity = {"name": "ralph", "email": "ralph@localhost"}
    found = git.try_git(checkout, "config", "-z", "--get-regexp", r"^user\.(name|email)$").stdout
    for entry in filter(None, found.decode(errors="replace").split("\0")):
        key, _, value = entry.partition("\n")
        if value.strip():
            identity[key.removeprefix("user.")] = re.sub(r'["\\]', r"\\\g<0>", value)
    user = "".join(f'\t{key} = "{" ".join(value.split())}"\n' for key, value in identity.items())
    return f"[user]\n{user}[safe]\n\tdirectory = *\n"


def read_tool_settings(env: Mapping[str, str], checkout: Path) -> ToolSettings:
    home = Path(env.get("HOME") or Path.home())
    found = ToolSettings({".gitconfig": _gitconfig(checkout)})
    pairs = list(manager_settings(env).items())
    for name, path in _user_files(env, home).items():
        if text := read_text(path):
            found.files[name] = re.sub(
                r"""(?<=[\s="'])~/""", lambda _: f"{home}/", cleaned(name, text)
            )
            pairs += _pairs(name, found.files[name])
    for name in _SYSTEM_FILES:
        pairs += _pairs(name, read_text(Path(name)))
    for name, value in pairs:
        if _LOCAL.search(name) and not left_out(name):
            found.paths |= {Path(unquote(path)) for path in (value, *_PATH.findall(value))}
    # A local index links to the files beside it.
    found.paths |= {path.parent / "packages" for path in found.paths if path.name == "simple"}
    found.paths = {path for path in found.paths if path.is_absolute()}

    # A project may name registries, but none of the user's files.
    for name in _PROJECT_FILES:
        pairs += _pairs(name, read_text(checkout / name))
    tools = _toml(read_text(checkout / "pyproject.toml")).get("tool")
    if isinstance(tools, dict):
        pairs += _leaves([tools.get(name) for name in ("uv", "poetry", "pdm")])
    for name, value in pairs:
        if _SOURCE.search(name) and not name.endswith(("publish-url", ".git")):
            found.registries.update(_URL.findall(without_logins(value)))
    return found


def left_out(setting: str) -> bool:
    return bool(_LEFT_OUT.search(setting)) and not _AUTHORITIES.fullmatch(setting)


def without_logins(text: str) -> str:
    """Drop the user and password of each address, unless they are a variable's to fill in."""
    return re.sub(r"(?<=://)(?![^/\s]*\$\{)[^/\s\"']*@", "", text)


def manager_settings(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that say where packages come from and whom to trust."""
    return {
        name: without_logins(value)
        for name, value in env.items()
        if _AUTHORITIES.fullmatch(name)
        or name == "GOPROXY"
        or (_MANAGERS.fullmatch(name) and not left_out(name))
    }


def inherited(env: Mapping[str, str]) -> dict[str, str]:
    plain = {name: value for name, value in env.items() if _PLAIN.fullmatch(name)}
    ours = {"NO_PROXY": _DIRECT, "no_proxy": _DIRECT, "NODE_USE_ENV_PROXY": "1"}
    if os.getuid() == 0:
        ours["TAR_OPTIONS"] = "--no-same-owner"  # root has no right to chown in there
    return plain | manager_settings(env) | ours
