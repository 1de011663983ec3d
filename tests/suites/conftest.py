import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from ralph.core.settings import Gate
from ralph.suites import instrument
from support.parts import write


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "wörk space"
    folder.mkdir()
    return folder


@pytest.fixture
def gate(workspace, tmp_path_factory):
    """Write files, run a command as a gate, and return all that came of it."""

    scratch = tmp_path_factory.mktemp("scratch") / "it's hére"

    def run(command, files=None, env=None, only=None, **settings):
        write(workspace, files or {})
        ours = ("PYTEST_", "COV_", "COVERAGE_")
        env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "CI": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            # Or an inner pytest would spend minutes on deleting the folders of earlier test runs.
            "PYTEST_DEBUG_TEMPROOT": str(scratch.parent),
            **(env or {}),
        }
        tests = Gate(name="tests", run=command, **settings)
        probe = instrument(tests, workspace, scratch, env, only)
        done = subprocess.run(
            probe.argv,
            cwd=workspace,
            env=env | probe.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        probe.feed(done.stdout)
        output, report = done.stdout.decode(errors="replace"), probe.report()
        print(output, report)
        return SimpleNamespace(
            code=done.returncode,
            output=output,
            probe=probe,
            report=report,
            statuses=report and {name: test.status for name, test in report.tests.items()},
        )

    return run
