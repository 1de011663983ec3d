"""Reads any number of files out of git's objects through one `git cat-file --batch`."""

import io
import os
import threading
from contextlib import ExitStack
from typing import IO

from ralph.repo.private_git import PrivateGit
from ralph.system.lru_cache import LruCache

MAX_READ_BYTES = 4 * 2**20
_OPEN_SECONDS = 0.5  # reads come in bursts, and no process should outlast one
_FOLDER = "40000"


class ObjectReader:
    def __init__(self, git: PrivateGit) -> None:
        self._git = git
        self._lock = threading.RLock()
        self._process = ExitStack()
        self._pipes: tuple[IO[bytes], IO[bytes]] | None = None
        self._folders: LruCache[str, dict[str, tuple[str, str]]] = LruCache(256)

    def find(self, tree: str, path: str) -> tuple[str, str] | None:
        """The mode and the id of the file or link at this path, if there is one."""
        mode, id_ = _FOLDER, tree
        for name in path.split("/"):
            if mode != _FOLDER or not (found := self._entries(id_).get(name)):
                return None
            mode, id_ = found
        return (mode, id_) if mode.startswith(("100", "120")) else None

    def blob(self, id_: str) -> bytes | None:
        """A file's content, or None if it is very large."""
        return self._read("blob", id_)

    def _entries(self, tree: str) -> dict[str, tuple[str, str]]:
        if (entries := self._folders.get(tree)) is not None:
            return entries
        data, entries, at = self._read("tree", tree) or b"", {}, 0
        while at < len(data):
            end = data.index(0, at)
            mode, _, name = os.fsdecode(data[at:end]).partition(" ")
            at = end + 1 + len(tree) // 2
            entries[name] = mode.lstrip("0"), data[end + 1 : at].hex()
        return self._folders.put(tree, entries)

    def _read(self, kind: str, id_: str) -> bytes | None:
        with self._lock:
            requests, answers = self._pipes or self._open()
            requests.write(f"{id_}\n".encode())
            header = answers.readline().split()
            if len(header) != 3:  # asked again by itself, git says what is wrong
                self._close()
                return self._git.data("cat-file", kind, id_)
            if kind == "blob" and int(header[2]) > MAX_READ_BYTES:
                self._close()
                return None
            return answers.read(int(header[2]) + 1)[:-1]

    def _open(self) -> tuple[IO[bytes], IO[bytes]]:
        process = self._process.enter_context(self._git.started("cat-file", "--batch"))
        assert process.stdin
        assert isinstance(process.stdout, io.RawIOBase)
        self._pipes = process.stdin, io.BufferedReader(process.stdout)
        timer = threading.Timer(_OPEN_SECONDS, self._close)
        timer.daemon = True
        timer.start()
        return self._pipes

    def _close(self) -> None:
        with self._lock:
            self._process.close()
            self._pipes = None
