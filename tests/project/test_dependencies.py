import json
import shutil

import pytest

from ralph.errors import BadInput
from ralph.project import is_cache
from ralph.project.manifests import dependencies_digest
from ralph.project.placed_files import tree_stamp
from support.parts import need, write


def test_lent_modules_link_to_the_candidate_and_are_mended(place):
    need("npm")
    place.start(
        {
            "package.json": '{"workspaces": ["packages/*"], "dependencies": {"ms": "2.1.3"}}',
            "packages/lib/package.json": '{"name": "lib", "dependencies": {"ms": "2.0.0"}}',
            "packages/lib/index.js": "module.exports = 'checkout'",
        }
    )
    place.as_user("npm install --no-package-lock --no-audit")
    before = tree_stamp(place.checkout)
    place.edit({"packages/lib/index.js": "module.exports = require('ms/package.json').version"})
    assert place.provide_dependencies().setup is None
    show = "node -p \"require('lib') + ' ' + require('ms')('1s')\""
    assert place.run(show, sandboxed=shutil.which("node").startswith("/usr/")) == "2.0.0 1000"
    place.run("npm install --no-save --no-audit ms@2.1.2; echo 0 > node_modules/ms/index.js")
    place.provide_dependencies()
    assert place.run(show) == "2.0.0 1000"
    assert tree_stamp(place.checkout) == before


@pytest.mark.parametrize("locked", [False, True])
def test_a_dependency_that_the_agent_adds_is_installed(place, locked):
    need("npm")
    place.start({"package.json": "{}"})
    assert place.provide_dependencies().setup is None
    place.edit({"package.json": json.dumps({"dependencies": {"ms": "2.1.3"}})})
    if locked:
        place.run("npm install --package-lock-only --no-audit")
    place.set_up()
    assert place.provide_dependencies().setup is None
    assert place.run("node -p \"require('ms')('1s')\"") == "1000"
    assert (place.workspace / "package-lock.json").exists() == locked
    place.edit({"package.json": "{}", **({"package-lock.json": None} if locked else {})})
    place.provide_dependencies()
    assert not (place.workspace / "node_modules").exists()


@pytest.mark.parametrize(
    "meddling",
    [
        "touch -r a/lib/x.js t; echo bad > a/lib/x.js; touch -r t a/lib/x.js",
        "rm a/lib/x.js",
        "echo bad > a/lib/new.js",
        "chmod 0 a/lib",
        "mv a c; mv ./-b a; mv c ./-b",
        "cd ..; mv node_modules other; ln -s other node_modules",
    ],
)
def test_borrowed_packages_are_restored_after_any_change(place, meddling):
    place.start({"package.json": "{}"})
    packages = {"a/lib/x.js": "a", "-b/lib/x.js": "b", "still/x.js": "still"}
    write(place.checkout / "node_modules", packages)
    (place.checkout / "node_modules/a/abs").symlink_to(place.checkout / "package.json")
    place.provide_dependencies()
    modules = place.workspace / "node_modules"
    untouched = tree_stamp(modules / "still")
    place.run(f"cd node_modules; {meddling}")
    place.provide_dependencies()
    assert {str(f.relative_to(modules)): f.read_text() for f in modules.rglob("*.js")} == packages
    assert (modules / "a/abs").readlink() == place.workspace.resolve() / "package.json"
    assert (tree_stamp(modules / "still") == untouched) == ("ln -s" not in meddling)


def test_committed_modules_are_the_candidates(place):
    place.start({".gitignore": "", "package.json": "{}", "node_modules/a/index.js": "old"})
    place.edit({"node_modules/a/index.js": "new"})
    assert place.provide_dependencies().placed == ()
    assert place.run("cat node_modules/a/index.js") == "new"


def test_the_users_command_runs_again_only_when_it_must(place):
    place.start({"Gemfile": "a"})
    command = "mkdir -p deps; touch deps/a"
    assert (
        place.provide_dependencies(command).setup
        == place.provide_dependencies(command).setup
        == command
    )
    place.set_up(command)
    assert place.last.placed == ("deps",)
    assert (place.provide_dependencies(command).setup, place.last.placed) == (None, ("deps",))
    shutil.rmtree(place.workspace / "deps")
    place.set_up(command)
    place.edit({"Gemfile": "b"})
    place.set_up(command)
    assert place.provide_dependencies("true").setup == "true"
    place.edit({"package.json": '{"dependencies": {"ms": "2"}}'})
    assert place.provide_dependencies("").setup is None


def test_copies_are_untracked_files_and_pass_through_no_link(place, tmp_path):
    place.start({"conf/tracked": "old"})
    write(tmp_path, {"outside/secret": "secret"})
    write(place.checkout, {"conf/.env": "one", ".env.test": "two"})
    (place.checkout / ".env.out").symlink_to(tmp_path / "outside/secret")
    shutil.rmtree(place.workspace / "conf")
    (place.workspace / "conf").symlink_to(tmp_path / "outside")
    assert place.provide_dependencies(copied=["conf", ".env*"]).placed == (".env.test", "conf/.env")
    assert not (tmp_path / "outside/.env").exists()
    place.edit({"conf/.env": "bad"})
    place.provide_dependencies(copied=["conf/*"])
    assert place.run("cat conf/.env; test ! -e .env.test") == "one"
    with pytest.raises(BadInput, match="outside the repository"):
        place.provide_dependencies(copied=["../outside/*"])


def test_a_new_version_number_needs_no_install_and_a_new_dependency_does(tmp_path):
    def digest_of(text):
        write(tmp_path, {"pyproject.toml": f"[tool.poetry]\n{text}"})
        return dependencies_digest(tmp_path, ["pyproject.toml"])

    assert digest_of('version = "1"') == digest_of('version = "2"')
    assert digest_of("") != digest_of('group.dev.dependencies.ruff = "*"')


def test_caches_are_kept_and_reports_are_not():
    assert all(map(is_cache, ["web/node_modules/", "target/debug/x", ".next/cache"]))
    assert not any(map(is_cache, ["dist", "coverage/", "junit.xml", "targets", ".next"]))
