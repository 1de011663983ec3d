"""unittest, and so Django: listen to the result object that the outermost suite is run with."""

from __future__ import annotations

import os
import sys
import traceback
from itertools import compress
from typing import TYPE_CHECKING, Any

from .channel import Channel
from .chosen import CHOSEN, select

if TYPE_CHECKING:
    from collections.abc import Iterator

_STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
_FIXTURES = ("setUp", "asyncSetUp", "tearDown", "asyncTearDown", "_pre_setup", "_post_teardown")


def attach(suite_module: Any) -> None:
    call = suite_module.BaseTestSuite.__call__

    def listening(suite: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
        if Channel.busy:
            return call(suite, result, *args, **kwargs)
        channel = Channel()
        if CHOSEN and not _keep_chosen(suite):
            result.testsRun = 1  # since Python 3.12, unittest fails if it ran nothing
        listener = _Listener(channel, suite)
        result.failfast = suite.failfast = False  # Django's parallel suite has its own
        for event in _STATUSES:
            if hasattr(result, event):
                setattr(result, event, listener.wrap(event, getattr(result, event)))
        try:
            return call(suite, result, *args, **kwargs)
        finally:
            for event in _STATUSES:
                vars(result).pop(event, None)
            channel.close()

    suite_module.BaseTestSuite.__call__ = listening


class _Listener:
    def __init__(self, channel: Channel, suite: Any) -> None:
        self._channel = channel
        self._folder = os.getcwd()
        self._known: dict[int, tuple[str, str, str]] = {}  # by identity: full name, file, name
        self._statuses: dict[int, str] = {}
        for test in _leaves(suite):
            if type(test).__name__ == "_FailedTest":
                channel.uncollected(self._locate(test._testMethodName), str(test._exception))
            elif type(test).__name__ != "ModuleSkipped":
                self._known[id(test)] = (test.id(), *_describe(test))
                self._set(id(test), "planned", "")

    def wrap(self, event: str, original: Any) -> Any:
        def hear(test: Any, *args: Any, **kwargs: Any) -> Any:
            error = args[-1] if args and isinstance(args[-1], tuple) else None
            if event != "addSubTest" or error:
                self._hear(test, _STATUSES[event], error)
            return original(test, *args, **kwargs)

        return hear

    def _hear(self, test: Any, status: str, error: Any) -> None:
        message = ""
        if error and status == "failed":
            message = "".join(traceback.format_exception_only(error[0], error[1]))
            if any(frame.f_code.co_name in _FIXTURES for frame, _ in traceback.walk_tb(error[2])):
                status = "error"
        if type(test).__name__ == "_SubTest":
            test = test.test_case
        # A suite lets go of finished tests, so a holder may take the identity of one.
        if id(test) in self._known and type(test).__name__ != "_ErrorHolder":
            self._set(id(test), status, message)
        elif type(test).__name__ == "_ErrorHolder":
            # "setUpClass (module.Class)" stands for all the tests within.
            owner = test.id().partition("(")[2].rstrip(")") + "."
            for key, (full_name, _, _) in self._known.items():
                if full_name.startswith(owner):
                    self._set(key, "skipped" if status == "skipped" else "error", message)

    def _set(self, key: int, status: str, message: str) -> None:
        if self._statuses.get(key) not in ("failed", "error"):
            self._statuses[key] = status
            _, file, name = self._known[key]
            self._channel.test(str(key), file, name, status, message)

    def _locate(self, module: str) -> str:
        """The file or folder of a module that couldn't be imported."""
        for entry in sys.path:
            stem = os.path.join(self._folder, entry, module.replace(".", "/"))
            for path in (stem + ".py", stem):
                if os.path.exists(path):
                    return path
        return ""


def _describe(test: Any) -> tuple[str, str]:
    module = type(test).__module__
    if not test.id().startswith(module + "."):  # a doctest, for one
        return "", test.id()
    file = getattr(sys.modules.get(module), "__file__", None)
    name = test.id()[len(module) + 1 :].replace(".", "::", 1)
    return os.path.join(os.getcwd(), file) if file else "", name


def _keep_chosen(suite: Any) -> bool:
    """Take all other tests out of the suite. Returns whether any is left."""
    tests = list(_leaves(suite))
    chosen = set(map(id, compress(tests, select([_describe(test) for test in tests]))))

    def prune(test: Any) -> bool:
        if not hasattr(test, "__iter__"):
            return id(test) in chosen
        children = getattr(test, "subsuites", getattr(test, "_tests", None))
        if not isinstance(children, list):
            return True
        children[:] = filter(prune, children)
        return bool(children)

    return prune(suite)


def _leaves(suite: Any) -> Iterator[Any]:
    for test in getattr(suite, "subsuites", suite):
        if hasattr(test, "__iter__"):
            yield from _leaves(test)
        elif hasattr(test, "id"):
            yield test
