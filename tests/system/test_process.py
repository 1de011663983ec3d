import os
import subprocess
import sys

import psutil
import pytest

from ralph.system import process
from ralph.system.capped_log import KEPT_BYTES, CappedLog
from support.parts import until


def run(folder, script, **options):
    chunks = []
    command = process.Command(process.shell(script), folder, os.environ)
    return process.run(command, on_stdout=chunks.append, **options), b"".join(chunks)


def gone(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def written(path):
    return path.exists() and path.read_text().endswith("\n")


def test_input_output_and_exit_code_come_through(tmp_path):
    finished, output = run(tmp_path, "cat; echo late >&2; exit 3", stdin=b"x" * 300_000)
    assert (finished.code, finished.ended) == (3, "exited")
    assert output == b"x" * 300_000 + b"late\n"


def test_an_orphan_in_its_own_session_ends_with_the_command(tmp_path):
    orphan = "setsid sh -c 'echo $$ > pid; exec sleep 90' & until [ -s pid ]; do sleep 0.01; done"
    finished, _ = run(tmp_path, orphan)
    assert finished.code == 0
    assert gone(tmp_path / "pid")


def test_a_command_that_ignores_signals_is_killed_at_its_timeout(tmp_path):
    finished, _ = run(tmp_path, "trap '' INT TERM; echo $$ > pid; exec sleep 90", timeout=1)
    assert finished.ended == "timed out"
    assert gone(tmp_path / "pid")


def test_output_after_the_interrupt_is_still_read(tmp_path):
    script = "trap 'echo cost; exit 0' INT; sleep 90 & touch ready; wait"
    stop = (tmp_path / "ready").exists
    finished, output = run(tmp_path, script, should_stop=stop, interrupt_first=True)
    assert (finished.ended, output) == ("stopped", b"cost\n")


def test_a_failing_sink_ends_the_command(tmp_path):
    def sink(_):
        raise OSError("disk full")

    script = "echo $$ > pid; echo hi; exec sleep 90"
    with pytest.raises(OSError, match="disk full"):
        process.run(process.Command(process.shell(script), tmp_path, os.environ), on_stdout=sink)
    assert gone(tmp_path / "pid")


def test_a_missing_program_is_exit_127(tmp_path):
    chunks = []
    command = process.Command(["no-such-program"], tmp_path, os.environ)
    assert process.run(command, on_stdout=chunks.append).code == 127
    assert b"no-such-program" in b"".join(chunks)


def test_the_command_ends_when_its_runner_is_killed(tmp_path):
    program = """
import os, pathlib
from ralph.system import process
script = "setsid sh -c 'echo $$ > pid; exec sleep 90' & sleep 90"
process.run(process.Command(process.shell(script), pathlib.Path.cwd(), os.environ), on_stdout=print)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path) as runner:
        until(lambda: written(tmp_path / "pid"), "the command starts")
        runner.kill()
    assert until(lambda: gone(tmp_path / "pid"), "the command ends")


@pytest.mark.parametrize("size", [10, KEPT_BYTES + 10, 2 * KEPT_BYTES, 5 * KEPT_BYTES])
def test_a_log_keeps_its_head_and_tail(tmp_path, size):
    data = b"head" + b"." * (size - 8) + b"tail"
    with CappedLog(tmp_path / "log") as log:
        for start in range(0, size, 65536):
            log.write(data[start : start + 65536])
    kept = (tmp_path / "log").read_bytes()
    assert kept == data if size <= 2 * KEPT_BYTES else len(kept) < 2 * KEPT_BYTES + 100
    assert kept.startswith(b"head")
    assert kept.endswith(b"tail")
