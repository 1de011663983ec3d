"""A stand-in for the vendors' login servers, which takes each refresh token once.

    token_server.py FOLDER COMMAND...

It runs the command with itself as the HTTPS proxy, and with its own authority trusted. It answers
every tunnel itself and forwards nothing. FOLDER/refreshes gets the token of each refresh.
"""

import base64
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FIRST = "refresh-token-number-0"
REPLY_SECONDS = 2  # long enough for every job to have started
HOSTS = ("platform.claude.com", "auth.openai.com")


def jwt(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.sig"


def certify(folder):
    """Make an authority, ca.pem, and return a server's context with a certificate from it."""
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ",".join(f"DNS:{host}" for host in (*HOSTS, "localhost"))
    leaf = f"-addext subjectAltName={names} -addext basicConstraints=CA:FALSE"
    for rest in (
        "-subj /CN=tests -keyout ca.key -out ca.pem",
        f"-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key {leaf}",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_GET(self):
        self.answer(404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not self.path.endswith("/oauth/token"):
            return self.answer(404, {})
        token, server = json.loads(body)["refresh_token"], self.server
        with server.lock, (server.folder / "refreshes").open("a") as log:
            print(token, file=log)
            if good := token == server.valid:
                server.valid = f"{token}+"
        if not good:
            return self.answer(400, {"error": "invalid_grant"})
        time.sleep(REPLY_SECONDS)
        access = jwt(exp=int(time.time()) + 3600)
        scope = "user:inference user:profile"
        tokens = {"access_token": access, "refresh_token": server.valid, "scope": scope}
        return self.answer(200, {**tokens, "expires_in": 3600})

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def main(folder, *command):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.folder, server.tls = Path(folder), certify(Path(folder))
    server.valid, server.lock, server.handle_error = FIRST, threading.Lock(), lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    env = {"HTTPS_PROXY": f"http://127.0.0.1:{server.server_port}"}
    if not os.environ.get("UNTRUSTED"):
        env |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE"), f"{folder}/ca.pem")
    return subprocess.run(command, env=os.environ | env).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
