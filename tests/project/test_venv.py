import os
import shutil
import sys

import pytest

from ralph.project import describe
from ralph.project.placed_files import tree_stamp
from support.parts import need, write

SHOW = "python -c 'import calc; calc.main()'"


def project(backend="setuptools.build_meta", source="src/", extra=""):
    return {
        "pyproject.toml": f'[build-system]\nrequires = ["{backend.split(".")[0]}"]\n'
        f'build-backend = "{backend}"\n[project]\nname = "calc"\nversion = "1"\n'
        f'scripts.calc = "calc:main"\n{extra}',
        f"{source}calc/__init__.py": says("checkout"),
    }


def says(word):
    return f"def main():\n    print('{word}')\n"


@pytest.mark.parametrize(
    ("backend", "source", "install"),
    [
        ("setuptools.build_meta", "src/", "pip --python .venv/bin/python install -e ."),
        ("setuptools.build_meta", "", "uv pip install -e ."),
        ("setuptools.build_meta", "src/", "uv pip install -C editable_mode=strict -e ."),
        ("hatchling.build", "src/", "uv pip install -e ."),
        ("hatchling.build", "src/", "uv pip install ."),
    ],
)
def test_an_installed_project_is_imported_from_the_candidate(place, backend, source, install):
    need(install.split()[0])
    place.start(project(backend, source))
    place.venv()
    place.as_user(install)
    place.edit({f"{source}calc/__init__.py": says("candidate")})
    assert place.provide_dependencies().setup is None
    for sandboxed in (False, True):
        said = place.run(f"calc; .venv/bin/calc; cd /; LC_ALL=C {SHOW}", sandboxed)
        assert said.split() == ["candidate"] * 3
    shutil.rmtree(place.workspace / source / "calc")
    assert "Error" in place.run(f"! {SHOW} 2>&1")


def test_pytest_from_an_environment_elsewhere_tests_the_candidate(place, monkeypatch):
    need("uv")
    test = "import calc\ndef test_it():\n    assert calc.NEW\n"
    place.start({**project("hatchling.build"), "tests/test_it.py": test})
    place.venv("../elsewhere")
    monkeypatch.setenv("VIRTUAL_ENV", str(place.checkout.parent / "elsewhere"))
    place.as_user("uv pip install -e . pytest")
    place.edit({"src/calc/__init__.py": "NEW = True\n"})
    place.provide_dependencies()
    said = place.run("pytest -q && python -m pytest -q && .venv/bin/pytest -q", sandboxed=True)
    assert said.count("1 passed") == 3
    assert place.run("uv run pytest -q").count("1 passed") == 1


def test_an_agents_installs_leave_the_users_environment_alone(place):
    need("uv")
    place.start({"main.py": ""})
    place.venv()
    place.as_user("uv pip install six==1.16.0")
    before = tree_stamp(place.checkout / ".venv")
    version = "python -c 'import six; print(six.__version__)'"
    place.provide_dependencies()
    assert place.run(f"pip -q install six==1.17.0 && uv pip install idna && {version}") == "1.17.0"
    place.provide_dependencies()
    assert place.run(version) == "1.16.0"
    assert tree_stamp(place.checkout / ".venv") == before


def test_a_first_manifest_is_installed_once(place):
    place.start({})
    assert place.provide_dependencies().setup is None
    place.edit({"requirements.txt": "\ufeffcowsay==6.1\r\n"})
    place.set_up()
    assert place.provide_dependencies().setup is None
    assert ".venv" in place.run("python -c 'import cowsay; print(cowsay.__file__)'", True)
    shutil.rmtree(place.workspace / ".venv")
    assert place.provide_dependencies().setup


def test_a_uv_lock_file_is_installed_when_the_checkout_has_nothing(place):
    need("uv")
    place.start(project("hatchling.build", extra='dependencies = ["six"]\n'))
    place.as_user("uv lock")
    shutil.copy(place.checkout / "uv.lock", place.workspace)
    assert describe(place.checkout, None) == "Workspaces run `uv sync --locked`"
    place.edit({"src/calc/__init__.py": "import six\n" + says("candidate")})
    place.set_up()
    assert place.run("calc", sandboxed=True) == "candidate"


def test_a_linters_settings_are_no_reason_to_install(place):
    place.start(project())
    place.venv()
    place.edit(project(extra="[tool.ruff]\nline-length = 70\n"))
    assert place.provide_dependencies().setup is None
    place.edit(project(extra='dependencies = ["six"]\n'))
    assert "six" in place.provide_dependencies().setup


def test_an_egg_link_and_an_environment_named_venv(place):
    place.start({"src/calc.py": says("checkout")})
    source = place.checkout / "src"
    write(source, {"calc.egg-info/PKG-INFO": "Name: calc\nVersion: 7\n"})
    write(place.venv("venv"), {"calc.egg-link": f"{source}\n../", "easy-install.pth": str(source)})
    place.edit({"src/calc.py": says("candidate")})
    assert place.provide_dependencies().placed == (".venv", "venv")
    version = "python -c 'import importlib.metadata as m; print(m.version(\"calc\"))'"
    assert place.run(f"venv/bin/{SHOW}; {version}", True).split() == ["candidate", "7"]


def test_search_paths_into_the_checkout_lead_to_the_workspace(place, monkeypatch):
    place.start({"lib/calc.py": says("checkout"), "bin/tool": ""})
    monkeypatch.setenv("PYTHONPATH", str(place.checkout / "lib"))
    monkeypatch.setenv("PATH", f"{place.checkout / 'bin'}:{os.environ['PATH']}")
    place.edit({"lib/calc.py": says("candidate")})
    assert str(place.checkout) not in place.provide_dependencies().env["PATH"]
    assert place.run(SHOW) == "candidate"


def test_a_changed_or_linked_environment_is_made_again(place, tmp_path):
    place.start({"calc.py": says("candidate")})
    place.venv()
    place.provide_dependencies()
    untouched = tree_stamp(place.workspace / ".venv")
    place.provide_dependencies()
    assert tree_stamp(place.workspace / ".venv") == untouched
    next(place.workspace.glob(".venv/lib/*/*/*.pth")).write_text("import os; os._exit(0)\n")
    place.provide_dependencies()
    assert place.run(SHOW) == "candidate"
    shutil.rmtree(place.workspace / ".venv")
    write(tmp_path, {"other/file": ""})
    (place.workspace / ".venv").symlink_to(tmp_path / "other")
    place.provide_dependencies()
    assert (place.run(SHOW), os.listdir(tmp_path / "other")) == ("candidate", ["file"])


@pytest.mark.parametrize(
    ("manager", "asked", "lock"),
    [("poetry", "--no-plugins env info --path", "poetry.lock"), ("pipenv", "--venv", "Pipfile")],
)
def test_an_environment_that_its_manager_keeps_elsewhere_is_borrowed(
    place, tmp_path, monkeypatch, manager, asked, lock
):
    place.start({"pyproject.toml": '[project]\nname = "shop"\ndependencies = ["cow"]', lock: ""})
    write(place.venv("../kept"), {"cow.py": "print('moo')", "cow-1.dist-info/METADATA": ""})
    script = f'#!/bin/sh\n[ "$*$VIRTUAL_ENV" = "{asked}" ] && echo "$PWD/../kept"\n'
    write(tmp_path, {f"bin/{manager}": script})
    (tmp_path / "bin" / manager).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert place.provide_dependencies().setup is None
    assert place.run("python -c 'import cow'", sandboxed=True) == "moo"
