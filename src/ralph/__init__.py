"""Run a coding agent in a loop, and keep only the work that passes your checks.

The names in `__all__` are the Python API. Every module below this one is internal.
"""

__all__ = [
    "Attempt",
    "BadInput",
    "CannotWork",
    "Options",
    "Progress",
    "RalphError",
    "Result",
    "Run",
    "run",
    "run_async",
    "start",
]

TYPE_CHECKING = False  # every command imports this file, so it imports nothing, not even typing
if TYPE_CHECKING:
    from ralph.api.python.entry import Run, run, run_async, start
    from ralph.api.python.functions import Attempt
    from ralph.api.python.hosted import Result
    from ralph.api.python.options import Options, Progress
    from ralph.errors import BadInput, CannotWork, RalphError
else:

    def __getattr__(name):
        if name in __all__:
            from importlib import import_module

            homes = ("errors", "api.python.functions", "api.python.options", "api.python.entry")
            for module in homes:
                if found := getattr(import_module(f"ralph.{module}"), name, None):
                    return found
        raise AttributeError(f"module 'ralph' has no attribute {name!r}")

    def __dir__():
        return [*__all__]
