"""Screenshots as they are taken on a Mac, as far as Linux's Chromium can show that."""

import json
import socket
import struct
from pathlib import Path

import pytest

from ralph.core.settings import Gate
from ralph.suites import screenshots
from support.parts import need, write

APP = "chromium-1200/chrome-mac-arm64/Google Chrome for Testing.app"
SHELL = "chromium_headless_shell-1200/chrome-headless-shell-mac-arm64"


@pytest.fixture(autouse=True)
def _on_a_mac(monkeypatch):
    pytest.importorskip("playwright")
    monkeypatch.setattr(screenshots, "_MAC", True)
    monkeypatch.setattr(screenshots, "PLAYWRIGHT_BROWSERS", "Library/Caches/ms-playwright")


def test_browsers_are_found_where_a_mac_keeps_them_and_shown_whole(tmp_path):
    gate = Gate(name="looks", run="true", port=8000, pages=["/"])
    for folder, program in (  # each is preferred to the one before
        ("Applications/Chromium.app", "Contents/MacOS/Chromium"),
        (f"Library/Caches/ms-playwright/{APP}", "Contents/MacOS/Google Chrome for Testing"),
        (f"Library/Caches/ms-playwright/{SHELL}", "chrome-headless-shell"),
    ):
        write(tmp_path / folder, {program: ""})
        (browser := tmp_path / folder / program).chmod(0o755)
        argv, readable = screenshots.prepare(gate, tmp_path, {"HOME": str(tmp_path)})
        assert Path(json.loads(argv[-1])["browser"]) == browser
        assert readable[-1] == (tmp_path / folder).resolve()


def test_a_browser_of_one_process_takes_every_picture(gate):
    need("chromium")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    serve, sizes = f"python -m http.server -b 127.0.0.1 {port}", ["640x480", "320x600"]
    ran = gate(serve, {"index.html": "<h1>Shop</h1>"}, port=port, pages=["/"], sizes=sizes)
    assert ran.code == 0, ran.output
    taken = {struct.unpack(">II", png[16:24]) for png in ran.probe.artifacts().values()}
    assert taken == {(640, 480), (320, 600)}
