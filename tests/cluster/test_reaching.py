"""Servers and remotes that can't be used, and a server behind TLS."""

import asyncio
import subprocess
import sys

import pytest

from ralph import cluster as package
from ralph.api.cluster import check_parts
from ralph.cluster.connection import connect
from ralph.errors import BadInput, CannotWork
from ralph.repo import Checkout
from support import terminator
from support.clusters import started, unused_port
from support.loops import DONE
from support.parts import commit, need, repository

PLAN = ("--tasks", "tasks.json")


@pytest.fixture(autouse=True)
def _no_profile(tmp_path, monkeypatch):
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))


def test_without_the_extra_it_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "temporalio", None)
    with pytest.raises(CannotWork, match=r"ralph-ratchet\[cluster\]"):
        package.check_installed()


def test_a_server_that_is_not_there_and_a_bad_remote_end_the_start(cluster_of):
    cluster = cluster_of("One")
    with unused_port() as port:
        nowhere = ("--temporal", f"127.0.0.1:{port}")
        for process in (cluster.run(DONE, *PLAN, *nowhere), cluster.worker("lost", *nowhere)):
            assert f"Can't reach a Temporal server at 127.0.0.1:{port}" in process.ends(5)
    output = cluster.run(DONE, *PLAN, "--git-remote", "missing.git").ends(5)
    assert f"Can't push to the git remote {cluster.project.root}/missing.git" in output
    assert not (cluster.project.root / ".ralph/default/loop.toml").exists()


def test_git_lfs_is_refused(tmp_path):
    root = repository(tmp_path / "repo", {".gitattributes": "# *.psd filter=lfs\n"})
    check_parts(Checkout.find(root))
    commit(root, {"art/.gitattributes": "*.psd filter=lfs -text\n"})
    with pytest.raises(CannotWork, match="uses Git LFS"):
        check_parts(Checkout.find(root))


def test_temporals_own_settings_are_read_and_their_faults_named(temporal, tmp_path, monkeypatch):
    (tmp_path / "temporal.toml").write_text('[profile.default]\nnamespace = "elsewhere"\n')
    with pytest.raises(CannotWork, match=r"elsewhere.*TEMPORAL_NAMESPACE"):
        asyncio.run(connect(temporal))
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_CA_CERT_PATH", str(tmp_path / "missing.pem"))
    with pytest.raises(BadInput, match=r"missing\.pem"):
        asyncio.run(connect(temporal))


def certify(folder, name, *options):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}")
    argv = ["openssl", "req", "-x509", *key, *files, *options]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)


def test_a_run_goes_through_mutual_tls_with_an_api_key(cluster_of, temporal, monkeypatch):
    need("openssl")
    cluster = cluster_of("One")
    folder, key = cluster.scratch, "a1c2e0i1o2s0t" * 3
    certify(folder, "ca", "-addext", "keyUsage=keyCertSign")  # Python 3.13 insists on it
    signed = ("-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
    for name in ("server", "client"):
        certify(folder, name, *signed, "-addext", f"subjectAltName=DNS:{name}.test")
    argv = [sys.executable, terminator.__file__, temporal]
    front = cluster.enter_context(started(argv, folder / "terminator.log", cwd=folder))
    front.says("\n")
    cluster.address = front.output().split()[0]

    monkeypatch.setenv("TEMPORAL_TLS", "true")
    with pytest.raises(CannotWork, match=r"with TLS: .*(?i:issuer|certificate)"):
        asyncio.run(connect(cluster.address))

    cluster.project.env |= {
        "TEMPORAL_API_KEY": key,
        "TEMPORAL_TLS_SERVER_NAME": "server.test",
        "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "ca.pem"),
        "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "client.pem"),
        "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "client.key"),
    }
    cluster.worker("only")
    cluster.run(f"touch made; {DONE}", *PLAN).ends(0)
    assert cluster.project.landed("made") == ""
    sent = [data for file in folder.glob("sent-*") if (data := file.read_bytes())]
    assert len(sent) >= 2
    assert all(terminator.has_header_value(data, key) for data in sent)
