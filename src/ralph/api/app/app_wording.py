"""Rewords the messages that the app shares with the command line, to name the app's controls."""

from ralph.errors import RalphError
from ralph.store.places import report_bug


def in_app_words(message: str) -> str:
    return message


def message_of(problem: Exception) -> str:
    if isinstance(problem, RalphError):
        message = in_app_words(str(problem))
    elif isinstance(problem, OSError):
        where = f"{problem.filename}: " if problem.filename else ""
        message = f"{where}{problem.strerror or problem}."
    else:
        message = report_bug(problem)
    return message.encode(errors="replace").decode()
