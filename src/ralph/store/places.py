"""The user's own folders for Ralph. RALPH_HOME overrides them all."""

import os
from pathlib import Path

import platformdirs


def _place(name: str, usual: str) -> Path:
    home = os.environ.get("RALPH_HOME")
    return (Path(home, name).expanduser() if home else Path(usual)).resolve()


def cache_folder() -> Path:
    return _place("cache", platformdirs.user_cache_dir("ralph"))


def data_folder() -> Path:
    return _place("data", platformdirs.user_data_dir("ralph"))


def user_settings_file() -> Path:
    return _place(".", platformdirs.user_config_dir("ralph")) / "settings.toml"


def crash_log() -> Path:
    """Where the traceback of a bug is kept."""
    data_folder().mkdir(parents=True, exist_ok=True)
    return data_folder() / "crash.log"


def report_bug(bug: Exception) -> str:
    """Log the traceback, and return the message for the person."""
    import traceback

    with crash_log().open("a", errors="replace") as log:
        traceback.print_exception(bug, file=log)
    return f"This is a bug in Ralph: {bug!r}. The details are in {crash_log()}."
