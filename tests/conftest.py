import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


# These play many whole runs, or start agent CLIs, browsers, Temporal, Node's tools or compilers.
SLOW = tuple(
    f"tests/{start}"
    for start in (
        *("app/", "cluster/", "crashes/", "e2e/", "manual/", "suites/", "api/revising/"),
        *("agents/test_acp.py", "agents/test_real_clis.py", "api/hook/test_claude_code.py"),
        *("api/finishing/", "api/python/", "api/starting/test_init.py"),
        *("project/test_gate_detection.py", "project/test_venv.py"),
        *("engine/test_agent_calls.py", "engine/test_plan_changes.py", "engine/test_rounds.py"),
        *("engine/test_jobs.py", "engine/test_red_start.py", "engine/test_verdicts.py"),
        *("judge/test_catalogue.py", "judge/test_runs.py", "judge/proof/test_hollow_work.py"),
        *("sandbox/test_macos.py", "trackers/test_runs.py"),
    )
)


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run the slow tests too")


def pytest_collection_modifyitems(config, items):
    """Slow tests run with --all, or where their file or folder is named."""
    if config.getoption("all") or config.args_source is config.ArgsSource.ARGS:
        return
    config.hook.pytest_deselected(items=[item for item in items if item.nodeid.startswith(SLOW)])
    items[:] = [item for item in items if not item.nodeid.startswith(SLOW)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI every part is installed, so a skip means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def _own_settings(tmp_path_factory, monkeypatch):
    """No test reads or writes the git settings or the loops of whoever runs it."""
    folder = tmp_path_factory.mktemp("settings")
    (folder / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
    monkeypatch.setenv("RALPH_HOME", str(folder / "ralph"))
