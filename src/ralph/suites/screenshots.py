"""Gates that take screenshots of an app (see inside/camera.py), and the reviewer's browser."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ralph.core.settings import Gate
from ralph.suites.combine import INSIDE
from ralph.suites.inside.camera import FLAGS
from ralph.system.machine import PLAYWRIGHT_BROWSERS
from ralph.system.process import shell

FOLDER = "screenshots"
_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Among Playwright's browsers. The headless shell goes first, as it needs no window server.
_DOWNLOADED = (
    "chromium_headless_shell-*/*/*headless[_-]shell",
    "chromium-*/chrome-mac*/*.app/Contents/MacOS/*",
    "chromium-*/chrome-linux*/chrome",
)
_APPLICATIONS = ("Chromium", "Google Chrome", "Google Chrome for Testing")
_MAC = sys.platform == "darwin"
_START_SECONDS = 300.0  # seconds for the app to listen, unless the gate's timeout is near


def missing(gate: Gate) -> str | None:
    """What this gate needs that isn't installed, with the fix."""
    return _missing(gate, os.environ) if gate.port else None


def prepare(
    gate: Gate, scratch: Path, env: Mapping[str, str]
) -> tuple[list[str], tuple[Path, ...]]:
    """The command, and what it has to read."""
    packages, browser = _packages(), _browser(env)
    if not packages or not browser:
        return [*shell('echo "$0"; exit 127'), _missing(gate, env) or ""], ()
    camera = shutil.copy(INSIDE / "camera.py", scratch)
    job = {
        "argv": shell(gate.run),
        "port": gate.port,
        "patience": min(_START_SECONDS, gate.timeout * 0.75) if gate.timeout else _START_SECONDS,
        "browser": browser,
        "single_process": _MAC,
        "packages": str(packages),
        "shots": [
            (path, size, str(scratch / FOLDER / f"{name}-{size}.png"))
            for name, path in _named(gate.pages).items()
            for size in gate.sizes
        ],
    }
    return [sys.executable, "-I", str(camera), json.dumps(job)], _needed(packages, browser)


def offer_browser(scratch: Path, env: Mapping[str, str]) -> tuple[dict[str, str], tuple[Path, ...]]:
    """Write a reviewer's browser command. Returns its variable, and what it has to read."""
    packages, browser = _packages(), _browser(env)
    if not packages or not browser:
        return {}, ()
    script = str(shutil.copy(Path(__file__).with_name("browse.py"), scratch))
    argv = [
        sys.executable,
        "-I",
        script,
        str(packages),
        browser,
        *FLAGS,
        *["--single-process"] * _MAC,
    ]
    (command := scratch / "browser").write_text(f"#!/bin/sh\nexec {shlex.join(argv)}\n")
    command.chmod(0o755)
    return {"RALPH_BROWSER": str(command)}, _needed(packages, browser)


def _needed(packages: Path, browser: str) -> tuple[Path, ...]:
    folders = Path(browser).resolve().parents
    bundle = next((folder for folder in folders if folder.suffix == ".app"), folders[0])
    return tuple(dict.fromkeys((Path(sys.prefix), Path(sys.base_prefix), packages, bundle)))


def _named(pages: tuple[str, ...]) -> dict[str, str]:
    named: dict[str, str] = {}
    for number, page in enumerate(pages, 1):
        name = re.sub(r"\W+", "-", page.lower()).strip("-")[:50] or "index"
        while name in named:
            name += f"-{number}"
        named[name] = "/" + page.lstrip("/")
    return named


def _missing(gate: Gate, env: Mapping[str, str]) -> str | None:
    needs = f'The gate "{gate.name}" takes screenshots, which needs'
    if not _packages():
        return f"{needs} Playwright. Install it with: pip install 'ralph-ratchet[screenshots]'"
    if not _browser(env):
        debian = "" if _MAC else " or, on Debian: apt install chromium"
        return (
            f"{needs} Chromium. Install it with: {shlex.quote(sys.executable)} -m playwright "
            f"install chromium{debian}"
        )
    return None


def _packages() -> Path | None:
    """Where Playwright is installed."""
    spec = importlib.util.find_spec("playwright")
    return Path(spec.origin).parents[1] if spec and spec.origin else None


def _browser(env: Mapping[str, str]) -> str | None:
    home = Path(env.get("HOME") or Path.home())
    store = Path(env.get("PLAYWRIGHT_BROWSERS_PATH") or home / PLAYWRIGHT_BROWSERS)
    downloaded = [x for pattern in _DOWNLOADED for x in sorted(store.glob(pattern), reverse=True)]
    applications = [
        root / f"Applications/{name}.app/Contents/MacOS/{name}"
        for root in (home, Path("/"))
        for name in _APPLICATIONS
    ]
    # On a Mac, what is on PATH is a script that starts an application.
    names = [*downloaded, *applications, *_BROWSERS] if _MAC else [*_BROWSERS, *downloaded]
    found = (shutil.which(str(name), path=env.get("PATH", os.defpath)) for name in names)
    return next(filter(None, found), None)
