"""srt on macOS: the rules that its Seatbelt profile lacks, and the variables that tools need in it.

Seatbelt refuses paths and can't replace them, so each tool is pointed at a place that it may use.
"""

import json
import os
import re
import shlex
import shutil
import ssl
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ralph.errors import CannotWork
from ralph.sandbox.file_view import View
from ralph.sandbox.hosts import rule
from ralph.sandbox.interface import Access
from ralph.sandbox.local_sandbox import NO_SANDBOX_HINT
from ralph.sandbox.srt import SandboxRuntime, output_of
from ralph.system import git

# macOS's certificate checker. It fetches addresses that a certificate names, past our proxy, so
# commands get it only with `--allow`.
TRUSTD = "com.apple.trustd.agent"
_AUTHORITIES = "/etc/ssl/cert.pem"
_PRIVATE = ("/Users", "/Volumes", "/private/tmp", "/private/var/folders", "/private/var/root")
_PROXY_SETTINGS = "com.apple.SystemConfiguration.configd"  # Rust's HTTP client panics without it
_CHROMIUM = r"^(org\.chromium|com\.google\.[Cc]hrome)\..*MachPortRendezvousServer\.[0-9]+$"
_CHROME_FOR_TESTING = r"^com\.google\.chrome\.for\.testing\."
# With no template, macOS's mktemp ignores TMPDIR and uses a folder that all programs share.
_MKTEMP = """#!/bin/sh
flags= prefix=tmp
while getopts :dqut: flag; do
    case $flag in
        [dqu]) flags="$flags -$flag" ;;
        t) prefix=$OPTARG ;;
        *) exec {real} "$@" ;;
    esac
done
[ $OPTIND -gt $# ] || exec {real} "$@"
exec {real} $flags "${{TMPDIR:-/tmp}}/$prefix.XXXXXXXXXX"
"""


class Seatbelt(SandboxRuntime):
    shares_loopback = True
    needs = ("bash",)

    def __init__(self, checkout: Path, hidden: Sequence[Path]) -> None:
        self.warnings = ("On macOS, srt lets commands reach every server on localhost.",)
        if (checkout / "go.mod").exists() and (0,) < _ask_version("go", "version") < (1, 27):
            self.warnings += (
                "Before 1.27, Go can download modules in macOS's sandbox only with "
                f"--allow {TRUSTD}, which opens a narrow way out of it.",
            )
        # Newer ones ask trustd unless told not to, and older ones refuse to start if told.
        self._pip_asks_trustd = _pip_version(checkout) >= (24, 2)
        super().__init__(checkout, hidden)

    def _private(self, view: View) -> list[Path]:
        return [Path(name) for name in _PRIVATE]

    def _argv(self, built: str, view: View, folder: Path, access: Access) -> list[str]:
        argv = shlex.split(built)
        if "-p" not in argv or not argv[at := argv.index("-p") + 1].startswith("(version 1)"):
            raise CannotWork(f"Ralph can't read this srt's Seatbelt profile. {NO_SANDBOX_HINT}")
        argv[at] = "\n".join([argv[at], *_file_rules(view, access), *_service_rules(access)])
        return argv

    def _adapted(self, env: dict[str, str], folder: Path, access: Access) -> dict[str, str]:
        temporary, programs = folder / "tmp", folder / "relay" / "bin"
        programs.mkdir()
        real = shlex.quote(shutil.which("mktemp") or "/usr/bin/mktemp")
        (programs / "mktemp").write_text(_MKTEMP.format(real=real))
        (programs / "mktemp").chmod(0o755)
        defaults = {
            "TMPPREFIX": f"{temporary}/zsh",
            "CLAUDE_CODE_TMPDIR": str(temporary),
            "MAC_CHROMIUM_TMPDIR": str(temporary),
            "xcrun_db": f"{temporary}/xcrun_db",  # /usr/bin/git, cc and python3 go through xcrun
            "CFFIXED_USER_HOME": str(access.home),
        }
        # Seatbelt doesn't take the IPv6 form of 127.0.0.1, which Java would use, for localhost.
        java = f'-Djava.net.preferIPv4Stack=true "-Djava.io.tmpdir={temporary}"'
        before = {
            "PATH": (str(programs), ":"),
            "JAVA_TOOL_OPTIONS": (f'{java} "-Duser.home={access.home}"', " "),
        }
        if not _may_ask_trustd(access):
            authorities = env.get("SSL_CERT_FILE") or _authorities()
            defaults |= {"SSL_CERT_FILE": authorities, "CODEX_CA_CERTIFICATE": authorities}
            before["GODEBUG"] = "x509sslcertoverrideplatform=1", ","
            if self._pip_asks_trustd:
                before["PIP_USE_DEPRECATED"] = "legacy-certs", " "
        joined = {
            name: separator.join(filter(None, (ours, env.get(name))))
            for name, (ours, separator) in before.items()
        }
        return defaults | env | joined

    def _fix(self, output: str) -> str:
        if "sandbox_apply" in output:
            return "macOS allows no sandbox inside another. Start Ralph from an ordinary terminal."
        return super()._fix(output)


def _authorities() -> str:
    """A file that exists, since `copilot` won't start if SSL_CERT_FILE names a missing one."""
    if os.path.exists(_AUTHORITIES):
        return _AUTHORITIES
    return ssl.get_default_verify_paths().cafile or ""


def _may_ask_trustd(access: Access) -> bool:
    return any(rule(text).name == TRUSTD for text in access.hosts)


def _paths(kind: str, paths: Iterable[Path]) -> str:
    return " ".join(f"({kind} {json.dumps(str(path), ensure_ascii=False)})" for path in paths)


def _file_rules(view: View, access: Access) -> Iterator[str]:
    """Of the rules that match a path, the last decides."""
    # srt ends by denying what is hidden inside something readable, with all that lies below it.
    covers = [
        path
        for path, mode in view.layers.items()
        if mode == "hide"
        and any(view.layers.get(above, "hide") != "hide" for above in path.parents)
    ]
    for path, mode in sorted(view.layers.items()):
        if any(cover in path.parents for cover in covers):
            action = "deny" if mode == "hide" else "allow"
            yield f"({action} file-read* {_paths('subpath', [path])})"
    # srt would allow all that a link leads to: with /tmp, everyone's temporary files.
    if links := [link for link in view.links if view.mode(link) == "hide"]:
        yield f"(allow file-read* {_paths('literal', links)})"
    # bun lists each folder above the one that it runs in.
    yield f"(allow file-read* {_paths('literal', access.workspace.resolve().parents)})"


def _service_rules(access: Access) -> Iterator[str]:
    for service in (_PROXY_SETTINGS, *[TRUSTD] * _may_ask_trustd(access)):
        yield f'(allow mach-lookup (global-name "{service}"))'
    if access.shared_memory:
        yield "(allow ipc-sysv-shm ipc-sysv-sem)"
    for pattern in (_CHROMIUM, _CHROME_FOR_TESTING):  # where a browser's processes meet
        yield f'(allow mach-register mach-lookup (global-name-regex #"{pattern}"))'


def _version(text: str) -> tuple[int, ...]:
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else (0,)


def _ask_version(*argv: str) -> tuple[int, ...]:
    try:
        return _version(output_of(argv, Path("/"), git.environment()))
    except CannotWork:
        return (0,)


def _pip_version(checkout: Path) -> tuple[int, ...]:
    """That of the checkout's environment, or else the one that a new environment would get."""
    for found in checkout.glob("*/lib/python*/site-packages/pip-*.dist-info"):
        return _version(found.name)
    return _ask_version("python3", "-I", "-c", "import ensurepip; print(ensurepip.version())")
