"""The window and the tray, on a virtual screen, where the only network is loopback.

As a program, this file is what runs there: the real command, and a thread that uses it.
"""

import importlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

from ralph.system.process import Command, run
from support.apps import add_loop
from support.parts import need, until


def test_the_window_closes_to_a_tray_that_counts_and_notifies(project):
    need("bwrap", "Xvfb", "trayer", "xdotool")
    add_loop(project, "idle")
    wait = 'until [ -e "$T/go" ]; do sleep 0.1; done; '
    add_loop(project, "asks", wait + "echo '<promise>DECIDE:Red or blue?</promise>'")
    env = {k: v for k, v in project.env.items() if not k.startswith(("WAYLAND", "DBUS", "QT_"))}
    env |= {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "QTWEBENGINE_DISABLE_SANDBOX": "1",
        "QTWEBENGINE_CHROMIUM_FLAGS": "--disable-gpu",
        "QT_QUICK_BACKEND": "software",
        "QT_XCB_GL_INTEGRATION": "none",
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
    }
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    output = bytearray()
    finished = run(
        Command([*offline, sys.executable, "-P", __file__], project.root, env),
        on_stdout=output.extend,
        on_stderr=output.extend,
        timeout=200,
    )
    assert (finished.ended, finished.code) == ("exited", 0), output.decode()
    assert json.loads((project.scratch / "seen.json").read_text()) == {
        "at first": "Ralph: 2 loops, 0 running, 0 to review",
        "menu": ["2 loops", "1 running", "0 to review"],
        "notification": ["asks needs you", "T1: Red or blue?"],
        "at last": "Ralph: 2 loops, 0 running, 1 to review",
    }, output.decode()
    storage = Path(env["RALPH_HOME"], "data/desktop/storage").rglob("*.log")
    assert any(b"precious" in file.read_bytes() for file in storage), "unsaved text outlasts it"


def test_with_no_screen_the_fix_is_named(project):
    project.env |= {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
    assert "--no-open" in project.ralph("app", "--desktop", expect=5).stdout


def xdotool(*args):
    return subprocess.run(["xdotool", *map(str, args)], capture_output=True, text=True).stdout


def use_it(seen):
    from PySide6.QtCore import QTimer
    from PySide6.QtWidgets import QApplication, QLabel

    def ask(question):
        answers = queue.Queue()
        QTimer.singleShot(0, app, lambda: answers.put(question()))
        return answers.get(timeout=60)

    def widget(name):
        shown = (one for one in app.topLevelWidgets() if one.isVisible())
        return next((one for one in shown if one.metaObject().className() == name), None)

    def text():
        answers = queue.Queue()
        ask(lambda: window.page().runJavaScript("document.body.innerText", 0, answers.put))
        return answers.get(timeout=60) or ""

    def on_screen():
        found = xdotool("search", "--onlyvisible", "--name", "^Ralph$").split()
        return str(ask(window.internalWinId)) in found

    def click(where):
        xdotool("mousemove", where.x(), where.y(), "click", 1)

    until(lambda: any(t.name.endswith("(watch)") for t in threading.enumerate()), "it starts")
    app = QApplication.instance()
    window = ask(lambda: widget("Window"))
    until(lambda: "2 loops" in text() and on_screen(), "the page shows")
    seen["at first"] = ask(window.tray.toolTip)
    ask(window.close)
    until(lambda: not on_screen(), "the window goes")

    subprocess.run([sys.executable, "-m", "ralph", "run", "asks", "--detach"], check=True)
    until(lambda: "1 running" in ask(window.tray.toolTip), "the tray counts the run")
    seen["menu"] = ask(lambda: [action.text() for action in window.menu.actions()[:3]])
    click(ask(window.tray.geometry).center())
    until(lambda: on_screen(), "a click on the icon brings the window back")
    ask(window.close)

    Path("../go").touch()
    balloon = until(lambda: ask(lambda: widget("QBalloonTip")), "it notifies")
    seen["notification"] = ask(lambda: [a.text() for a in balloon.findChildren(QLabel) if a.text()])
    click(ask(balloon.geometry).center())
    until(lambda: on_screen() and "Answer" in text(), "it shows the question")
    until(lambda: "1 to review" in ask(window.tray.toolTip), "the tray counts the ending")
    seen["at last"] = ask(window.tray.toolTip)

    ask(lambda: window.page().runJavaScript("document.querySelector('.item.loop').click()"))
    until(lambda: "Timeline" in text(), "the loop shows")
    ask(lambda: window.page().runJavaScript("document.querySelector('.tabs a').click()"))
    until(lambda: "version" in text(), "the editor shows")
    typing = "document.querySelector('.cm-content').focus();"
    typing += "document.execCommand('insertText', 0, 'precious')"
    ask(lambda: window.page().runJavaScript(typing))
    until(lambda: "Unsaved" in text(), "the text is taken")


def main():
    from ralph.cli import main as ralph

    def drive():
        seen = {}
        try:
            use_it(seen)
        except BaseException:
            traceback.print_exc()
        Path("../seen.json").write_text(json.dumps(seen))
        os.kill(os.getpid(), signal.SIGTERM)

    # With no socket file, the screen's name is taken only in this network namespace.
    argv = ["Xvfb", "-displayfd", "1", "-nolisten", "unix", "-screen", "0", "1400x900x24"]
    screen = subprocess.Popen([*argv, "-noreset"], stdout=subprocess.PIPE, text=True)
    os.environ["DISPLAY"] = f":{screen.stdout.readline().strip()}"
    tray = subprocess.Popen(["trayer", "--edge", "bottom", "--height", "32"])
    try:
        until(lambda: xdotool("search", "--onlyvisible", "--class", "trayer"), "the tray shows")
        # Two threads mustn't import Qt at once. It comes second, as in the command, since it loads
        # the system's expat, which may be too old for this Python.
        for module in ("ralph.app.server", "PySide6.QtWebEngineWidgets"):
            importlib.import_module(module)

        threading.Thread(target=drive, daemon=True).start()
        ralph(["app", "--desktop"])
    finally:
        tray.terminate()
        screen.terminate()


if __name__ == "__main__":
    main()
