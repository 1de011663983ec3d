"""Attach to a Python test runner at the moment when it is imported."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # importing typing would slow the start of every Python
if TYPE_CHECKING:
    from typing import Any

_RUNNERS = {
    "_pytest.config": "for_pytest",
    "unittest.suite": "for_unittest",
    "coverage.results": "for_coverage",
}


class _Loader:
    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        __import__(f"{__package__}.{_RUNNERS[module.__name__]}", fromlist=["attach"]).attach(module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _RUNNERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                spec.loader = _Loader(spec.loader)
                return spec
        return None


sys.meta_path.insert(0, _Finder())
