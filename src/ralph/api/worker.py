"""Being a worker: doing the attempts and gates of runs on other machines."""

import fcntl
import itertools
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ralph.api.cluster import check_address
from ralph.cluster import check_installed
from ralph.cluster.policy import Policy
from ralph.cluster.remote import locate, without_login
from ralph.cluster.station import Station
from ralph.config import Layer, check_flags, combine, parse_settings
from ralph.core.event_lines import Tone
from ralph.core.settings import Settings
from ralph.core.units import count
from ralph.errors import BadInput
from ralph.sandbox import check_host, open_sandbox
from ralph.store.places import cache_folder, data_folder, user_settings_file
from ralph.system.awake import kept_awake
from ralph.system.files import read_text
from ralph.system.git import git


def work(
    flags: Layer, slots: int, say: Callable[[str, Tone], object], stop: threading.Event
) -> None:
    """Until `stop` is set. Its policy comes from `flags` and the user's settings, and no loop's."""
    settings = _settings(flags)
    if not (address := settings.temporal):
        raise BadInput("A worker needs a Temporal server, as in --temporal localhost:7233.")
    check_address(address)
    for host in settings.allow:
        check_host(host)
    pinned = settings.git_remote and locate(settings.git_remote, Path.cwd())
    check_installed()
    from ralph.cluster.worker import serve

    name, hidden = f"{os.getpid()}@{socket.gethostname()}", [cache_folder(), data_folder()]
    with _own_folder() as folder:
        git(folder, "init", "-q", "--template=", "empty")
        sandbox = open_sandbox(
            settings.sandbox, checkout=folder / "empty", hidden=hidden, agent=settings.agent
        )

        def ready() -> None:
            queue = f"the queue {settings.task_queue} at {address}"
            say(f"Worker {name} takes work from {queue}", "heading")
            remote = without_login(pinned) if pinned else "whichever a job names"
            say(f"{count(slots, 'slot')}, sandbox {sandbox.name}, remote {remote}", "plain")
            for warning in sandbox.warnings:
                say(f"! {warning}", "warning")

        with closing(sandbox), kept_awake():
            policy = Policy(settings, name)
            station = Station(folder, sandbox, policy, pinned, lambda line: say(line, "plain"))
            serve(address, settings.task_queue, name, slots, station, ready, stop)


def _settings(flags: Layer) -> Settings:
    check_flags(flags)
    file = user_settings_file()
    layers = [("user settings", parse_settings(read_text(file), file)), ("flag", flags)]
    return Settings.model_validate(combine(layers)[0])


@contextmanager
def _own_folder() -> Iterator[Path]:
    """The first that no other worker on this machine has, so that a restart finds its clones."""
    for number in itertools.count(1):
        (folder := cache_folder() / "workers" / str(number)).mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield folder
            return
