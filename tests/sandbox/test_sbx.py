"""Against a stand-in that enforces the documented syntax. The real `sbx` has never been run."""

import json
import re
import shutil
import sys

import pytest

from ralph.errors import CannotWork
from ralph.sandbox import Access, open_sandbox
from ralph.system import process
from support.loops import DONE, Project, plan
from support.parts import repository, write

STAND_IN = """
import json, os, pathlib, sys
file = pathlib.Path(__file__).with_name("boxes.json")
boxes, usage = json.loads(file.read_text()), os.environ["USAGE"]
match sys.argv[1:]:
    case ["policy", "allow", "network", "--help"]: print("Flags:", usage)
    case ["policy", "check", "network", _]: print(os.environ["VERDICT"])
    case ["policy", "allow", "network", "--sandbox", name, hosts] if usage == "--sandbox":
        boxes[name]["hosts"] = hosts
    case ["policy", "allow", "network", name, hosts] if usage == "-g": boxes[name]["hosts"] = hosts
    case ["ls", "--quiet"]: print(*boxes, sep="\\n")
    case ["create", "--name", name, "claude" | "shell", *paths] if name not in boxes:
        assert all(os.path.exists(path.removesuffix(":ro")) for path in paths)
        assert not paths[0].endswith(":ro")
        boxes[name] = {"paths": paths, "stops": 0}
        print(name, file=open(file.with_name("created"), "a"))
    case ["exec", name, "true"] if name in boxes: pass
    case ["exec", "-i", "--env-file", env, "-w", folder, name, *argv] if name in boxes:
        os.chdir(folder)
        given = dict(line.split("=", 1) for line in open(env).read().splitlines())
        os.execvpe(argv[0], argv, {"PATH": os.defpath, **given})
    case ["stop", name]: boxes[name]["stops"] += 1
    case ["rm", "--force", name]: del boxes[name]
    case other: sys.exit(f"not documented: {other}")
file.write_text(json.dumps(boxes))
"""


@pytest.fixture
def opened(tmp_path, monkeypatch):
    checkout = repository(tmp_path / "My App_v2", {})
    write(tmp_path, {"bin/sbx": f"#!{sys.executable} -IS{STAND_IN}", "bin/boxes.json": "{}"})
    (tmp_path / "bin/sbx").chmod(0o755)
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("COREPACK_NPM_REGISTRY", raising=False)

    def open_with(usage, verdict):
        monkeypatch.setenv("USAGE", usage)
        monkeypatch.setenv("VERDICT", verdict)
        return open_sandbox("sbx", checkout=checkout, hidden=[], agent="claude")

    return open_with


@pytest.mark.parametrize(("usage", "verdict"), [("--sandbox", "Denied"), ("-g", "Allowed")])
def test_a_vm_is_reused_and_its_rules_are_its_own(opened, tmp_path, usage, verdict):
    sandbox, output = opened(usage, verdict), bytearray()
    assert bool(sandbox.warnings) == (verdict == "Allowed")
    (tmp_path / "work").mkdir()
    for hosts in (("api.invalid",), ("api.invalid",), ()):
        access = Access(tmp_path / "work", tmp_path / "own", hosts=hosts, env={"KEY": "s3cret"})
        with sandbox.confine(process.shell("echo $KEY; exit 4"), access) as given:
            assert process.run(given.command, on_stdout=output.extend).code == 4
            assert "s3cret" not in str(given.command.argv)
    assert output == b"s3cret\n" * 3
    boxes = json.loads((tmp_path / "bin/boxes.json").read_text())
    assert all(re.fullmatch("ralph-claude-my-app-v2-[0-9a-f]{8}", name) for name in boxes)
    seen = [(box["stops"], "api.invalid" in box.get("hosts", "")) for box in boxes.values()]
    assert seen == [(2, True), (1, False)]
    sandbox.close()
    assert (tmp_path / "bin/boxes.json").read_text() == "{}"


def test_a_wildcard_reaches_subdomains_of_any_depth(opened, tmp_path):
    hosts = ("*.one.invalid", "*.two.invalid:8443", "three.invalid")
    with opened("--sandbox", "Denied").confine(["true"], Access(tmp_path, tmp_path, hosts=hosts)):
        (box,) = json.loads((tmp_path / "bin/boxes.json").read_text()).values()
    assert box["hosts"] == "**.one.invalid,**.two.invalid:8443,three.invalid"


def test_a_version_with_only_machine_wide_rules_is_refused(opened):
    with pytest.raises(CannotWork, match="Upgrade"):
        opened("--help", "Denied")


def test_a_whole_loop_makes_one_vm_for_the_agent_and_one_for_the_gates(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One", "Two")})
    write(project.bin, {"sbx": f"#!{sys.executable} -IS{STAND_IN}", "boxes.json": "{}"})
    (project.bin / "sbx").chmod(0o755)
    project.env |= {"USAGE": "--sandbox", "VERDICT": "Denied"}
    agent = f"echo $HOME > $RALPH_TASK_ID.txt; {DONE}"
    flags = ["--tasks", "tasks.json", "--verify", "true", "--agent-cmd", agent]
    project.ralph("run", "--sandbox", "sbx", *flags, expect=0)

    assert project.results() == ["landed", "landed"]
    assert project.landed("T2.txt").endswith("/agent-home")
    trial, *used = (project.bin / "created").read_text().split()
    assert len({trial, *used}) == len(used) + 1 == 3
    assert (project.bin / "boxes.json").read_text() == "{}"
