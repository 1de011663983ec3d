import http.client
import re
from pathlib import Path

import psutil

from ralph.api.app.loop_files import MAX_BYTES
from support.apps import App, add_loop
from support.parts import until, write


def test_only_this_machine_with_the_token_and_the_right_host_and_origin_gets_in(app, project):
    loop = add_loop(project, "shop")
    sockets = psutil.Process(app.process.pid).net_connections()
    assert [one.laddr.ip for one in sockets if one.status == "LISTEN"] == ["127.0.0.1"]
    assert [one["loop"] for one in app.client.get("/api/loops").json()] == ["shop"]

    paths = app.client.get("/api/openapi.json").json()["paths"]
    routes = [(method, re.sub("{.*?}", loop.id, path)) for path in paths for method in paths[path]]
    assert ("post", f"/api/loops/{loop.id}/run") in routes
    for method, path in [*routes, ("get", "/api/openapi.json")]:
        for headers, status in [
            ({"Authorization": ""}, 401),
            ({"Authorization": f"Bearer {app.token[:-1]}"}, 401),
            ({"Host": f"shop.example:{app.port}"}, 403),
            ({"Origin": "https://shop.example"}, 403),
            ({"Origin": "http://127.0.0.1:1"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            assert app.client.request(method, path, headers=headers).status_code == status, path
    assert loop.exists()
    assert not loop.history.exists()

    bare = {"Authorization": ""}
    assert app.client.get("/api/loops", params={"token": app.token}, headers=bare).is_success
    assert app.client.get("/api/loops?token=é", headers=bare).status_code == 401
    page = app.client.get("/", headers=bare)
    assert app.token not in page.text
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert "set-cookie" not in app.client.get(app.address).headers


def test_nothing_outside_a_loops_own_files_is_read_or_written(app, project):
    loop, secret = add_loop(project, "shop", "echo a > a"), project.scratch / "secret.png"
    (project.scratch / "secret.png").write_text("hush")
    write(loop.folder, {"notes.md": "mine", "page.html": "<script></script>"})
    assert app.client.post(f"/api/loops/{loop.id}/run", json={"once": True}).is_success
    until(lambda: not loop.running(), "the run ends")
    (loop.folder / "link.md").symlink_to(secret)
    (loop.folder / "linked").symlink_to(project.scratch)
    for name in ("link.png", "link.log"):
        (loop.iteration_folder(1) / name).symlink_to(secret)
    base = f"/api/loops/{loop.id}"
    for path in [
        *("link.md", "linked/secret.png", "linked/new.md", "../../README.md", "/README.md"),
        *(str(secret), "../../../secret.png", "history/journal.jsonl", "History/x", "a\0b", ""),
    ]:
        query = {"params": {"path": path}}
        for answer in [
            app.client.get(f"{base}/file", **query),
            app.client.get(f"{base}/file/bytes", **query),
            app.client.put(f"{base}/file", json={"text": "x"}, **query),
            app.client.put(f"{base}/file/bytes", content=b"x", **query),
            app.client.delete(f"{base}/file", **query),
            app.client.post(f"{base}/file/rename", json={"to": "taken.md"}, **query),
            app.client.post(f"{base}/file/rename?path=notes.md", json={"to": path}),
        ]:
            assert answer.status_code in (404, 422), (path, answer.request, answer.text)
    for path in ("link.png", str(secret), "../../../../../../secret.png"):
        answer = app.client.get(f"{base}/iterations/1/screenshot", params={"path": path})
        assert answer.status_code == 404
    assert "hush" not in app.client.get(f"{base}/iterations/1").raise_for_status().text
    assert app.client.get("/%2e%2e/guard.py").status_code == 404
    listed = [entry["path"] for entry in app.client.get(f"{base}/files").json()]
    assert listed == ["loop.toml", "notes.md", "page.html", "tasks.json"]
    assert secret.read_text() == "hush"
    download = app.client.get(f"{base}/file/bytes?path=page.html").headers
    assert download["content-type"] == "application/octet-stream"

    upload = f"{base}/file/bytes?path=big.bin"
    assert app.client.put(upload, content=iter([b"x"])).status_code == 411
    connection = http.client.HTTPConnection("127.0.0.1", int(app.port))
    headers = {"Content-Length": str(MAX_BYTES + 1), "Authorization": f"Bearer {app.token}"}
    connection.request("PUT", upload, headers=headers)
    assert connection.getresponse().status == 413
    connection.close()
    assert not (loop.folder / "big.bin").exists()


def test_the_browser_is_given_an_address_that_works_once_and_a_busy_port_is_named(project):
    opened = project.scratch / "opened"
    write(
        project.bin, {"browser": f'#!/bin/sh\necho "$1" > {opened}.part; mv {opened}.part {opened}'}
    )
    (project.bin / "browser").chmod(0o755)
    project.env["BROWSER"] = "browser"
    app = App(project, "--port", 0)
    try:
        address = Path(until(lambda: opened.exists() and opened, "it opens")).read_text().strip()
        assert app.token not in address
        assert app.client.get(address).headers["location"] == f"/?token={app.token}"
        assert "location" not in app.client.get(address).headers
        busy = project.ralph("app", "--no-open", "--port", app.port, expect=5)
        assert f"Port {app.port} is in use" in busy.stdout
    finally:
        app.end()
    assert app.process.returncode == 0
