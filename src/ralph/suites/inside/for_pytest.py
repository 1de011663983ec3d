"""pytest: a plugin. Under xdist it lives in the controller, which hears of every test."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, Any

from .channel import SCRATCH, Channel, withdraw
from .chosen import CHOSEN, select

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_NO_TESTS = 5  # pytest's exit status
_IN_WORKER = f"""
import sys, _pytest.config
sys.path.insert(0, {os.path.join(SCRATCH, "python")!a})
from {__package__}.for_pytest import attach_to_worker
del sys.path[0]
attach_to_worker(_pytest.config)
"""


def attach(config_module: Any) -> None:
    get_config = config_module.get_config

    def with_plugin(*args: Any, **kwargs: Any) -> Any:
        config = get_config(*args, **kwargs)
        if not Channel.busy:
            fallback = withdraw("PYTEST_ADDOPTS")
            config.add_cleanup(lambda: os.environ.update(fallback))
            config.pluginmanager.register(_plugin(config_module.hookimpl), "ralph")
            if CHOSEN:
                config.pluginmanager.register(_rerun(config_module.hookimpl), "ralph-rerun")
        return config

    config_module.get_config = with_plugin


def attach_to_worker(config_module: Any) -> None:
    get_config = config_module.get_config

    def with_plugin(*args: Any, **kwargs: Any) -> Any:
        config_module.get_config = get_config
        config = get_config(*args, **kwargs)
        config.pluginmanager.register(_rerun(config_module.hookimpl), "ralph-rerun")
        return config

    config_module.get_config = with_plugin


def _rerun(hookimpl: Any) -> Rerun:
    hookimpl(hookwrapper=True)(Rerun.pytest_collection_modifyitems)
    hookimpl(optionalhook=True)(Rerun.pytest_xdist_newgateway)
    return Rerun()


class Rerun:
    """Deselects all but the chosen tests. Every file is still imported, as in a full run."""

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> Iterator[None]:
        yield  # other plugins rename tests, and split them into shards
        keep = select([(_file(item), item.nodeid.partition("::")[2]) for item in items])
        config.hook.pytest_deselected(items=[it for at, it in enumerate(items) if not keep[at]])
        items[:] = compress(items, keep)

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        # A worker that can't load this, on another machine for one, runs every test.
        with contextlib.suppress(Exception):
            gateway.remote_exec(_IN_WORKER).waitclose()

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == _NO_TESTS:
            session.exitstatus = 0


def _plugin(hookimpl: Any) -> Plugin:
    hookimpl(hookwrapper=True)(Plugin.pytest_load_initial_conftests)
    hookimpl(tryfirst=True)(Plugin.pytest_cmdline_main)
    hookimpl(optionalhook=True)(Plugin.pytest_xdist_node_collection_finished)
    return Plugin()


class Plugin:
    def __init__(self) -> None:
        self.root = ""
        self.paths: dict[str, str] = {}
        self.finished: Counter[str] = Counter()  # one id may be run several times
        self.outcomes: dict[str, tuple[str, str]] = {}
        self.planned = False

    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self.channel = Channel()
        early_config.add_cleanup(self.channel.close)
        outcome: Any = yield
        if outcome.excinfo:
            self.channel.uncollected("", str(outcome.excinfo[1]))

    def pytest_cmdline_main(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        option = config.option
        if option.maxfail and getattr(option, "numprocesses", None):
            # xdist's workers read the command line again.
            args = list(config.invocation_params.args)
            args.insert(args.index("--") if "--" in args else len(args), "--maxfail=0")
            object.__setattr__(config.invocation_params, "args", tuple(args))
        option.maxfail = 0
        option.continue_on_collection_errors = True
        option.lf = option.stepwise = option.stepwise_skip = False

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.channel.uncollected(self._path(report.nodeid), _why(report))

    def pytest_internalerror(self, excrepr: Any) -> None:
        self.channel.uncollected("", str(excrepr))

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            # A test outside the root folder has an id that doesn't lead to its file.
            self.paths[item.nodeid] = _file(item)
        if not session.config.option.collectonly:
            self._plan(item.nodeid for item in session.items)

    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not self.planned:
            self._plan(ids)

    def pytest_runtest_logreport(self, report: Any) -> None:
        nodeid = report.nodeid
        if report.outcome == "rerun":
            self.outcomes.pop(nodeid, None)
            return
        status, message = self.outcomes.get(nodeid, ("planned", ""))
        if status not in ("failed", "error"):
            if report.failed:
                status = "error" if report.when in ("setup", "teardown") else "failed"
                message = _why(report)
            elif report.when == "call" or report.skipped:
                status = "skipped" if report.skipped else "passed"
        self.outcomes[nodeid] = status, message
        # "???" is a crashed xdist worker, from which no teardown follows.
        if report.when in ("teardown", "???"):
            self._send(nodeid, self.finished[nodeid], *self.outcomes.pop(nodeid))
            self.finished[nodeid] += 1

    def _plan(self, nodeids: Iterable[str]) -> None:
        for nodeid, times in Counter(nodeids).items():
            self.planned = True
            for turn in range(times):
                self._send(nodeid, turn, "planned", "")

    def _path(self, nodeid: str) -> str:
        return self.paths.get(nodeid) or os.path.join(self.root, nodeid.partition("::")[0])

    def _send(self, nodeid: str, turn: int, status: str, message: str) -> None:
        name = nodeid.partition("::")[2]
        self.channel.test(f"{turn} {nodeid}", self._path(nodeid), name, status, message)


def _file(item: Any) -> str:
    return str(getattr(item, "path", None) or item.fspath)


def _why(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longrepr)
