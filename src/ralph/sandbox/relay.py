"""The first program in a sandbox: start the relay to the proxy, then become the command.

It is run as `python -I -S relay.pyc FOLDER COMMAND...`. Every command waits for it, so it uses
the C halves of `socket` and `signal`, which load in a fraction of the time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import marshal
import os
import sys

# The command's variables travel under this prefix, so that those such as PATH, LD_PRELOAD and
# NODE_OPTIONS can't steer the programs that build the sandbox.
PREFIX = "_RALPH_INSIDE_"
JOB, SOCKET = "job", "proxy"


def splice(one: _socket.socket, other: _socket.socket) -> None:
    """Copy both ways until both are done."""

    def copy(source: _socket.socket, sink: _socket.socket) -> None:
        try:
            while data := source.recv(1 << 16):
                sink.sendall(data)
            _socket.socket.shutdown(sink, _socket.SHUT_WR)  # not TLS's own, which ends reading too
        except OSError:
            for link in (source, sink):
                try:
                    _socket.socket.shutdown(link, _socket.SHUT_RDWR)
                except OSError:
                    continue

    def copy_back() -> None:
        copy(other, one)
        busy.release()

    busy = _thread.allocate_lock()
    busy.acquire()
    _thread.start_new_thread(copy_back, ())
    copy(one, other)
    busy.acquire()


def _carry(client: _socket.socket, request: bytes) -> None:
    proxy = _socket.socket(_socket.AF_UNIX)
    try:
        proxy.connect(SOCKET)
        proxy.sendall(request)
        answer = b""
        while request and not answer.endswith(b"\r\n\r\n") and (byte := proxy.recv(1)):
            answer += byte
        if not request or answer.startswith(b"HTTP/1.1 200"):
            client.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            splice(client, proxy)
    except OSError:
        return
    finally:
        proxy.close()
        client.close()


def _relay(folder: str, requests: dict[_socket.socket, bytes]) -> None:
    """Leave a process behind that is no child of the command, and outlasts the polite signals."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        watched = os.getppid()
        if not os.fork():
            import select

            os.setsid()
            os.closerange(0, 3)
            os.chdir(folder)  # a socket's whole path may be too long to dial
            while True:
                for listener in select.select(list(requests), [], [], 0.2)[0]:
                    accepted, _ = listener._accept()  # type: ignore[attr-defined]
                    client = _socket.socket(fileno=accepted)
                    _thread.start_new_thread(_carry, (client, requests[listener]))
                os.kill(watched, 0)  # raises once the command is gone
    finally:
        os._exit(0)


def _listen(address: str, port: int) -> _socket.socket:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    listener.bind((address.encode(), port))  # as text, it would load the IDNA codec
    listener.listen(256)
    return listener


def _write_home_files(home: str, files: dict[str, str]) -> None:
    # Done in here because the home may hold links, which outside would lead to the user's files.
    for name, text in files.items():
        path = os.path.join(home, name)
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            draft = f"{path}.{os.urandom(4).hex()}"
            with open(draft, "w", encoding="utf-8") as file:
                file.write(text)
            os.replace(draft, path)
        except OSError as problem:
            print(f"ralph's sandbox: can't write ~/{name}: {problem.strerror}", file=sys.stderr)


def _link(links: dict[str, str]) -> None:
    """srt on Linux mounts what links lead to, but not the links."""
    for path, target in links.items():
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(target, path)
        except OSError:
            continue


def main() -> None:
    folder, *argv = sys.argv[1:]
    with open(os.path.join(folder, JOB), "rb") as file:
        job = marshal.load(file)
    given = {k.removeprefix(PREFIX): v for k, v in os.environ.items() if k.startswith(PREFIX)}
    for number in (_signal.SIGINT, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_IGN)
    requests = {}
    for address, port, request in job["forwards"]:
        try:
            requests[_listen(address, port)] = request
        except OSError as problem:
            if ":" not in address:  # IPv6 is often switched off
                print(f"ralph's sandbox: can't forward port {port}: {problem}", file=sys.stderr)
    listener = _listen("127.0.0.1", 0)
    _relay(folder, {**requests, listener: b""})
    url = f"http://{job['login']}127.0.0.1:{listener.getsockname()[1]}"
    env = {**given, **dict.fromkeys(job["proxy_names"], url), "PWD": job["workspace"]}
    _link(job["links"])
    _write_home_files(job["home"], job["files"])
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    try:
        os.chdir(job["workspace"])
        os.execvpe(argv[0], argv, env)
    except OSError as problem:
        print(f"{argv[0]}: {problem.strerror} in the sandbox", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main()
