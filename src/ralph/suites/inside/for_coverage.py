"""coverage.py, and so pytest-cov: a rerun of a few tests isn't held to a threshold."""

from __future__ import annotations

from typing import Any

from .chosen import CHOSEN


def attach(results_module: Any) -> None:
    if CHOSEN:
        results_module.should_fail_under = lambda *args, **kwargs: False
