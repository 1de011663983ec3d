"""A command that tests every package of a workspace, with each real package manager."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.loops import DONE, Project, plan
from support.node_tools import node_modules
from support.parts import need, repository, write

PROGRAMS = {
    "npm": {},
    "pnpm 10": {"pnpm": "pnpm-10/bin/pnpm.cjs"},
    "pnpm 12": {"pnpm": "@pnpm/exe.*/pnpm"},
    "yarn 1": {"yarn": "yarn/bin/yarn.js"},
    "yarn 4": {"yarn": "@yarnpkg/cli-dist/bin/yarn.js"},
}
QUIET = {
    "npm_config_update_notifier": "false",
    "npm_config_offline": "true",
    "pnpm_config_update_notifier": "false",
    "pnpm_config_offline": "true",
    "pnpm_config_pm_on_fail": "ignore",  # or it would look its own version up
    "TURBO_TELEMETRY_DISABLED": "1",
    "TURBO_NO_UPDATE_NOTIFIER": "1",
    "YARN_ENABLE_TELEMETRY": "0",
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "0",
}
PASSES = "require('node:test')('works', () => {})"
FAILS = "require('node:test')('works', () => { throw new Error('old') })"
RUN = "node --test"


@pytest.fixture
def monorepo(gate, workspace, tmp_path):
    """Packages that each depend on the one before, given as (test script, test file)."""

    def make(manager, packages, script="exit 9", files=None):
        (programs := tmp_path / "bin").mkdir()
        for name, pattern in {"turbo": "turbo/bin/turbo", **PROGRAMS[manager]}.items():
            (programs / name).symlink_to(next(node_modules("runners").glob(pattern)))
        path = f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {**QUIET, "PATH": path, "HOME": str(tmp_path / "home")}
        tool = manager.split()[0]
        version = subprocess.check_output([tool, "--version"], env=env, text=True, cwd=tmp_path)
        root = {"name": "root", "private": True, "workspaces": ["packages/*"]}
        root |= {"packageManager": f"{tool}@{version.strip()}", "scripts": {"test": script}}
        if tool == "pnpm":
            write(workspace, {"pnpm-workspace.yaml": "packages: ['packages/*']"})
        files = {"package.json": json.dumps(root), ".gitignore": ".turbo", **(files or {})}
        needs = {}
        for name, (test, source) in packages.items():
            manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
            manifest["scripts"] = test if isinstance(test, dict) else {"test": test}
            files[f"packages/{name}/package.json"] = json.dumps(manifest)
            files[f"packages/{name}/a.test.js"] = source
            needs = {name: "workspace:*" if tool == "pnpm" else "1.0.0"}
        repository(workspace, files)
        if manager in ("yarn 4", "pnpm 12"):
            subprocess.run([tool, "install"], cwd=workspace, env=env, check=True)
        return lambda command, **more: gate(command, env=env | more.pop("env", {}), **more)

    return make


def results(**statuses):
    return {f"packages/{name}/a.test.js::works": status for name, status in statuses.items()}


@pytest.mark.parametrize(
    ("manager", "script"),
    [
        ("npm", "npm test -ws"),
        ("pnpm 10", "pnpm -r --bail test"),
        ("pnpm 12", "pnpm -r test"),
        ("yarn 1", "yarn workspaces run test"),
        ("yarn 4", "yarn workspaces foreach -At --exclude root run test"),
        ("npm", "turbo run test --continue=never"),
        ("pnpm 12", "turbo test"),
        ("yarn 4", "turbo test"),
    ],
)
def test_every_package_runs_and_no_failure_hides_another(monorepo, manager, script):
    packages = {"a": (RUN, FAILS), "b": (f"{RUN} && exit 3", PASSES), "c": (RUN, PASSES)}
    turbo = {"turbo.json": json.dumps({"tasks": {"test": {"dependsOn": ["^test"]}}})}
    ran = monorepo(manager, packages, script, turbo)(f"{manager.split()[0]} test")
    assert ran.statuses == results(a="failed", b="passed", c="passed")
    assert list(ran.report.uncollected) == ["packages/b"]
    assert ran.code != 0


def test_turborepo_neither_replays_results_nor_loses_its_strict_mode(monorepo):
    strict = "require('node:test')('works', () => require('assert')(!process.env.UNLISTED))"
    files = {"turbo.json": '{"tasks": {"test": {}}}', "packages/b/test_b.py": "def test_b(): pass"}
    python = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -B -m pytest -p no:cacheprovider"
    run = monorepo("npm", {"a": (RUN, strict), "b": (python, "")}, files=files)
    for command in ("turbo run test", "turbo run test --cache local:rw"):
        ran = run(command, env={"UNLISTED": "1"})
        assert ran.statuses == results(a="passed") | {"packages/b/test_b.py::test_b": "passed"}
        assert (ran.code, ran.report.uncollected) == (0, {})
    assert run("turbo ls").report is None


def test_a_rerun_passes_in_packages_without_a_chosen_test(monorepo):
    run = monorepo("pnpm 12", {"a": (RUN, FAILS), "b": (RUN, PASSES)})
    ran = run("pnpm -r test", only={"packages/b/a.test.js::works": "packages/b/a.test.js"})
    assert (ran.code, ran.statuses, ran.report.uncollected) == (0, results(b="passed"), {})


def test_a_file_that_two_packages_run_has_ids_for_each(monorepo):
    packages = dict.fromkeys("ab", (f"{RUN} ../../shared.js", ""))
    ran = monorepo("pnpm 12", packages, files={"shared.js": PASSES})("pnpm -r test")
    assert set(ran.statuses) == {f"shared.js::packages/{name} > works" for name in "ab"}


@pytest.mark.parametrize(
    ("manager", "command", "place"),
    [("npm", "npm test --workspaces", ""), ("yarn 1", "yarn workspaces run test", "packages/b")],
)
def test_a_missing_script_is_not_hidden(monorepo, manager, command, place):
    ran = monorepo(manager, {"a": (RUN, FAILS), "b": ({}, "")})(command)
    assert (ran.statuses, list(ran.report.uncollected)) == (results(a="failed"), [place])


def test_other_scripts_all_run_and_are_no_tests(monorepo, workspace):
    packages = {"a": ({"lint": "exit 3"}, ""), "b": ({"lint": "touch ran"}, "")}
    ran = monorepo("pnpm 12", packages)("pnpm -r lint")
    assert (ran.code, ran.report) == (3, None)
    assert (workspace / "packages/b/ran").exists()


def test_a_script_that_a_package_calls_still_fails(monorepo, workspace):
    scripts = {"test": "pnpm run build && touch went-on", "build": "exit 3"}
    ran = monorepo("pnpm 12", {"a": (scripts, "")})("pnpm -r test")
    assert (ran.code, list(ran.report.uncollected)) == (3, ["packages/a"])
    assert not (workspace / "packages/a/went-on").exists()


def test_the_projects_own_script_shell_stays(monorepo):
    need("bash")
    files = {".npmrc": "script-shell=bash"}
    ran = monorepo("npm", {"a": (f"[[ a ]] && {RUN}", PASSES)}, files=files)("npm test -w a")
    assert (ran.code, ran.statuses) == (0, results(a="passed"))


def test_a_known_failure_does_not_let_a_later_package_break(tmp_path):
    need("bwrap")
    files = {
        "tasks.json": plan("Change b"),
        ".gitignore": "node_modules",
        "package.json": '{"private": true}',
        "pnpm-workspace.yaml": "packages: ['*']\nverifyDepsBeforeRun: false",
        "b/code.js": "",
    }
    for name, source in {"a": FAILS, "b": PASSES.replace("{}", "require('./code')")}.items():
        files[f"{name}/package.json"] = json.dumps({"name": name, "scripts": {"test": RUN}})
        files[f"{name}/a.test.js"] = source
    project = Project(tmp_path, files)
    shutil.copy(next(node_modules("runners").glob(PROGRAMS["pnpm 12"]["pnpm"])), project.bin)
    project.env |= QUIET
    gate = "pnpm -r --workspace-concurrency=1 test"
    agent = f"echo 'throw 1' > b/code.js; {DONE}"
    ran = project.ralph("run", "--agent-cmd", agent, "--verify", gate, "--known-failures", "-n", 1)
    assert ran.returncode != 0
    assert "b/a.test.js::works" in ran.stdout
    assert project.landed("b/code.js") == ""
