"""Find the hosts that packages come from, asking nothing that an agent can write."""

import math
import os
import re
import shutil
import socket
import ssl
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ralph.sandbox.hosts import AddressScope, Host, host_of, parse_host, scope_of
from ralph.sandbox.proxy import Proxy
from ralph.sandbox.tool_settings import PROXY_NAMES, ToolSettings, without_logins
from ralph.system import git, process
from ralph.system.files import read_text

_SECONDS = 15
_AGAIN_SECONDS = 60  # until an index that couldn't be reached is asked again
_URL = r"""https?://[^\s"'<>,|()]+"""
_LOCK_FILES = (
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "uv.lock"),
    *("poetry.lock", "Pipfile.lock", "requirements*.txt", "Cargo.lock", "Gemfile.lock"),
)
# Downloads only: lock files also hold the addresses of sponsors and of git repositories.
_LOCKED = re.compile(
    r"""(?m)(?:resolved"?:? "|tarball: |(?:url|registry) = "|"sparse\+|GEM\s+remote: """
    rf"""|^(?:-i|--(?:extra-)?index-url)[ =]|"url": "(?=[^"]*/simple))({_URL})"""
)
_LINKED = re.compile(rf"""(?:href=|"(?:tarball|dl)":\s*)["']({_URL})""")
_MANIFEST = (
    '[package]\nname = "a"\nversion = "0.0.0"\n[lib]\npath = "a.rs"\n[dependencies]\nlog = "0"'
)


def locked(text: str) -> set[str]:
    return {url for url in _LOCKED.findall(text) if not re.search(r"\.git\b(?!\w|\.)", url)}


class Registries:
    def __init__(self, env: Mapping[str, str], checkout: Path, settings: ToolSettings) -> None:
        self._env, self._checkout, self._urls = env, checkout, set(settings.registries)
        self._paths = settings.paths
        self._answered: set[str] = set()  # pages
        self._again_at = math.inf
        self.configured = set(filter(None, map(host_of, self._urls)))
        self._found: set[Host] = set()
        self._steps: list[Callable[[], set[str]]] = [self._lock_files, self._managers, self._links]
        self._lock = threading.Lock()

    def allows(self, target: Host) -> AddressScope | None:
        if target in self.configured:
            return AddressScope.LOOPBACK  # the user's own mirror, wherever it is
        if scope_of(target.name) in (AddressScope.LOOPBACK, AddressScope.SPECIAL):
            return None
        while target not in self._found and self._look_further():
            pass
        return AddressScope.PRIVATE if target in self._found else None

    def everything(self) -> set[Host]:
        while self._look_further():
            pass
        return self.configured | {host for host in self._found if scope_of(host.name) is None}

    def _look_further(self) -> bool:
        with self._lock:
            if time.time() >= self._again_at:
                self._steps.append(self._links)
            if not self._steps:
                return False
            self._found |= set(filter(None, map(host_of, self._steps.pop(0)())))
            return True

    def _lock_files(self) -> set[str]:
        patterns = [f":(glob)**/{name}" for name in _LOCK_FILES]
        names = git.try_git(self._checkout, "ls-files", "-z", "--", *patterns).stdout.split(b"\0")
        return {u for n in names if n for u in locked(read_text(self._checkout / os.fsdecode(n)))}

    def _output_of(self, command: str, **env: str) -> str:
        argv, output = command.split(), bytearray()
        if shutil.which(argv[0], path=self._env.get("PATH")):
            with tempfile.TemporaryDirectory() as name:
                Path(name, "Cargo.toml").write_text(_MANIFEST)
                offline = {"COREPACK_ENABLE_NETWORK": "0", "npm_config_update_notifier": "false"}
                asked = process.Command(argv, Path(name), {**self._env, **offline, **env})
                process.run(asked, on_stdout=output.extend, on_stderr=len, timeout=_SECONDS)
        return output.decode(errors="replace")

    def _printed_urls(self, command: str, **env: str) -> set[str]:
        return set(re.findall(_URL, without_logins(self._output_of(command, **env))))

    def _requested_urls(self, command: str, path: str = "") -> set[str]:
        """Learn a manager's default registry from what it asks of a proxy that refuses all."""
        proxy = Proxy(lambda _: None, {})
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        names = dict.fromkeys((*PROXY_NAMES, "CARGO_HTTP_PROXY"), url)
        with proxy.serving(listener):
            self._output_of(
                command, **names, NO_PROXY="", no_proxy="", CARGO_NET_RETRY="0", UV_HTTP_RETRIES="0"
            )
        requested = filter(None, map(parse_host, proxy.refused))
        return {f"{'http' if host.port == 80 else 'https'}://{host}{path}" for host in requested}

    def _pip(self) -> set[str]:
        said = self._output_of("pip3 download --help", COLUMNS="500")
        return set(re.findall(rf"--index-url <url>.*?default:? ({_URL})", said))

    def _go(self) -> set[str]:
        output = self._output_of("go env GOPROXY GOSUMDB", GOTOOLCHAIN="local")
        proxies, _, sums = output.partition("\n")
        named = {f"https://{name}" for name in re.findall(r"^[\w-]+\.[\w.-]+", sums)}
        return named | set(re.findall(_URL, without_logins(proxies + "\n" + sums)))

    def _managers(self) -> set[str]:
        uv = "uv pip install -q --dry-run --no-cache --no-python-downloads --target . pip"
        with ThreadPoolExecutor() as pool:
            indexes = [
                pool.submit(self._pip),
                pool.submit(self._requested_urls, uv, "/simple"),
                pool.submit(self._requested_urls, "cargo generate-lockfile"),
                pool.submit(self._printed_urls, "npm config get registry"),
                pool.submit(self._printed_urls, "pnpm config get registry"),
                pool.submit(self._printed_urls, "yarn config get registry"),
            ]
            others = [pool.submit(self._go), pool.submit(self._printed_urls, "gem sources --list")]
        self._urls.update(*(asked.result() for asked in indexes))
        return self._urls.union(*(asked.result() for asked in others))

    def _links(self) -> set[str]:
        """Where each index sends downloads, going by one page that its kind of index has."""
        pages = {
            f"{without_logins(url).rstrip('/')}/{page}"
            for url in self._urls
            for page in (("pip/",) if "simple" in url else ("config.json", "npm/latest"))
        } - self._answered
        trust = ssl.create_default_context()
        for path in self._paths:  # a company's own authority may be known only to the managers
            with suppress(OSError):
                trust.load_verify_locations(path)
        with ThreadPoolExecutor() as pool:
            asked = zip(pages, pool.map(lambda page: _linked_from(page, trust), pages), strict=True)
            answers = {page: links for page, links in asked if links is not None}
        self._answered.update(answers)
        self._again_at = time.time() + _AGAIN_SECONDS if pages - self._answered else math.inf
        return set().union(*answers.values())


def _linked_from(page: str, trust: ssl.SSLContext) -> set[str] | None:
    """List the download links on an index's page, or None if it can't answer just now."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import Request, urlopen

    try:
        request = Request(page, headers={"User-Agent": "ralph"})
        with urlopen(request, timeout=_SECONDS, context=trust) as answer:
            links = _LINKED.findall(answer.read(1 << 20).decode(errors="replace"))
    except HTTPError as refusal:
        refusal.close()
        return None if refusal.code >= 500 else set()
    except (OSError, ValueError, HTTPException):
        return None
    # A web page given in place of the index's answer links to all sorts of things.
    downloads = [url for url in links if re.search(r"\.(whl|tar\.gz|tgz)\b", url)]
    return {answer.url, *(links[:1] if page.endswith(".json") else []), *downloads}
