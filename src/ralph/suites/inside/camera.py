"""Start an app, wait for its port, and photograph its pages. Runs in ralph's own interpreter."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from typing import Any
from urllib.parse import urlsplit

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--component-updater=url-source=about:blank",  # some components are fetched regardless
    "--disable-sync",
]
_LOAD_MS, _SETTLE_MS = 60_000, 3_000
_HANDOVER_SECONDS = 5  # for a command that leaves its server in the background


def main(job: dict[str, Any]) -> int:
    port = job["port"]
    if _listening(port):
        print(f"Port {port} is in use before the app has started. Free it, or change `port`.")
        return 1
    app = subprocess.Popen(job["argv"], start_new_session=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        problem = _wait(app, port, job["patience"])
        problems = [problem] if problem else _photograph(job)
    finally:
        _stop(app)
    # Last, so that the app's own log can't push them out of the end of the output.
    for problem in problems:
        print(problem)
    return int(bool(problems))


def _listening(port: int) -> bool:
    for host in ("127.0.0.1", "::1"):
        with contextlib.suppress(OSError), socket.create_connection((host, port), 1):
            return True
    return False


def _wait(app: subprocess.Popen[bytes], port: int, patience: float) -> str | None:
    deadline = time.monotonic() + patience
    while not _listening(port):
        now, code = time.monotonic(), app.poll()
        if code is not None:
            deadline = min(deadline, now + _HANDOVER_SECONDS)
            if code or now > deadline:
                return f"The app exited with status {code} and never listened on port {port}."
        if now > deadline:
            return f"The app never listened on port {port} in {patience:g} s."
        time.sleep(0.05)
    return None


def _stop(app: subprocess.Popen[bytes]) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(app.pid, ending)
            app.wait(3)


def _photograph(job: dict[str, Any]) -> list[str]:
    sys.path.append(job["packages"])
    from playwright.sync_api import Error, sync_playwright

    problems = []
    single = job["single_process"]  # macOS's sandbox can keep Chromium's processes from meeting
    flags = [*FLAGS, *["--single-process"] * single]
    with sync_playwright() as playwright:
        browser = None
        for path, size, picture in job["shots"]:
            try:
                browser = browser or playwright.chromium.launch(
                    executable_path=job["browser"], args=flags
                )
            except Error as error:
                return [f"{job['browser']} didn't start: {error.message[:2000]}"]
            width, height = map(int, size.split("x"))
            found: list[str] = []
            try:
                context = browser.new_context(viewport={"width": width, "height": height})
                with browser if single else context:
                    _visit(context.new_page(), job["port"], path, picture, found)
            except Error as error:
                found.append(f"failed to load: {error.message.splitlines()[0]}")
            if single:  # such a browser doesn't outlive its first context
                browser = None
            print(f"{path} at {size}: {'failed' if found else 'ok'}", flush=True)
            problems += [f"{path} at {size}: {text[:500]}" for text in dict.fromkeys(found[:20])]
    return problems


def _visit(page: Any, port: int, path: str, picture: str, problems: list[str]) -> None:
    from playwright.sync_api import TimeoutError

    def failed(request: Any, why: str) -> None:
        url = urlsplit(request.url)
        if url.hostname in ("localhost", "127.0.0.1", "::1") and url.path != "/favicon.ico":
            problems.append(f"failed to load {url.path}: {why}")

    def on_response(response: Any) -> None:
        # An API may well answer 401 or 404, and the page deal with it.
        least = 500 if response.request.resource_type in ("fetch", "xhr") else 400
        if response.status >= least:
            failed(response.request, f"HTTP {response.status}")

    def on_failure(request: Any) -> None:
        if request.failure != "net::ERR_ABORTED" and not request.is_navigation_request():
            failed(request, request.failure)

    page.on("pageerror", lambda error: problems.append(f"page error: {error.message}"))
    page.on("response", on_response)
    page.on("requestfailed", on_failure)
    page.goto(f"http://localhost:{port}{path}", timeout=_LOAD_MS)
    with contextlib.suppress(TimeoutError):  # a page that polls is never idle
        page.wait_for_load_state("networkidle", timeout=_SETTLE_MS)
    page.screenshot(path=picture, animations="disabled")


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
