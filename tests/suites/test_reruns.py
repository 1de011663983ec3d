"""Running only chosen tests, with the gate's own command."""

import pytest

from support.node_tools import node_modules
from support.parts import need

ODD = """
import pytest
@pytest.mark.parametrize("text", ["a b", "it's $(x) [y]", "p::q", "é #2", "other"])
def test_text(text): pass
def test_other(): assert 0
"""
UNSTABLE = """
import pytest
@pytest.mark.parametrize("value", [__file__, "other"])
def test_it(value): pass
"""


def chosen(*tests):
    return {test: test.partition("::")[0] for test in tests}


def passed(tests):
    return dict.fromkeys(tests, "passed")


@pytest.mark.parametrize("flags", ["", "-p xdist -n 2"])
def test_pytest(gate, flags):
    files = {"a/test_a.py": ODD, "a/test_b.py": UNSTABLE, "b/test_c.py": ODD}
    texts = ("a b", "it's $(x) [y]", "p::q", r"\xe9 #2")
    only = chosen(*(f"a/test_a.py::test_text[{text}]" for text in texts))
    only |= chosen("a/test_b.py::test_it[a/test_b.py]")
    many = chosen(*(f"gone/test_{n}.py::test_{'x' * 99}" for n in range(5000)))
    ran = gate(f"pytest {flags} b && cd a && pytest {flags}", files, only=only | many)
    # The id has lost part of that test's name, so its whole file runs.
    assert ran.statuses == passed([*only, "a/test_b.py::test_it[other]"])
    assert (ran.code, ran.report.uncollected) == (0, {})


def test_namesakes_keep_their_numbers(gate):
    source = """
def test_other(): pass
def test_twice(runs=[]):
    runs.append(1)
    assert len(runs) == 1
"""
    files = {
        "test_a.py": source,
        "conftest.py": "def pytest_collection_modifyitems(items): items *= 2",
    }
    ran = gate("pytest", files, only=chosen("test_a.py::test_twice #2"))
    assert ran.statuses == {"test_a.py::test_twice": "passed", "test_a.py::test_twice #2": "failed"}
    assert ran.code == 1


@pytest.mark.parametrize(
    "command",
    [
        "pytest -p pytest_cov --cov . --cov-fail-under 100",
        "coverage run -m pytest && coverage report --fail-under 100",
    ],
)
def test_python_coverage_thresholds_hold_only_in_a_full_run(gate, command):
    files = {"test_a.py": "def test_a(): pass\ndef unused():\n    pass"}
    assert gate(command, files).code != 0
    assert gate(command, only=chosen("test_a.py::test_a")).code == 0


def test_ids_that_lead_to_no_file_get_a_full_run(gate):
    files = {"test_a.py": "def test_a(): pass\ndef test_b(): pass"}
    assert len(gate("pytest", files, only={"test_a": ""}).statuses) == 2
    only = chosen("test_a.py::test_a")
    assert len(gate("pytest --junitxml out.xml", only=only, junit="out.xml").statuses) == 2


@pytest.mark.parametrize(
    "runner", ["unittest discover -s", "django test --settings settings --parallel 2"]
)
def test_unittest_and_django(gate, runner):
    source = """
import unittest
class A(unittest.TestCase):
    def test_a(self): pass
    def test_b(self): assert 0
class B(A): pass
class C(A): pass
"""
    settings = "import multiprocessing as m; m.set_start_method('fork', force=True); SECRET_KEY='x'"
    files = {"a/test_a.py": source, "b/test_b.py": source, "settings.py": settings}
    only = chosen("a/test_a.py::A::test_a", "a/test_a.py::C::test_a")
    ran = gate(f"python -m {runner} b && python -m {runner} a", files, only=only)
    assert (ran.code, ran.statuses, ran.report.uncollected) == (0, passed(only), {})


@pytest.mark.parametrize(
    ("runner", "head"),
    [
        ("""jest -i --coverage --coverageThreshold '{"global": {"lines": 100}}'""", ""),
        ("vitest run --globals --coverage --coverage.thresholds.lines 100", ""),
        ("node --test", "const { it } = require('node:test');"),
    ],
    ids=["jest", "vitest", "node"],
)
def test_javascript_runs_whole_files(gate, workspace, runner, head):
    (workspace / "node_modules").symlink_to(node_modules())
    good = head + "require('./code.js'); it('a (1)', () => {}); it('a (1)', () => {});"
    bad = head + "it('bad', () => { throw new Error() })"
    files = {
        "package.json": "{}",
        "a/code.js": "exports.f = () => {\n  return 1;\n};",
        "a/[id].test.js": good,
        "a/other.test.js": bad,
        "b/other.test.js": bad,
    }
    command = f"PATH=$PATH:node_modules/.bin; {runner} b/ && {runner} a/"
    ran = gate(
        command, files, {"TMPDIR": str(workspace.parent)}, chosen("a/[id].test.js::a (1) #2")
    )
    assert ran.statuses == passed(["a/[id].test.js::a (1)", "a/[id].test.js::a (1) #2"])
    assert (ran.code, ran.report.uncollected) == (0, {})


def test_go(gate, workspace):
    need("go")
    source = """package p
import ("testing"; "os")
func TestA(t *testing.T) { t.Run("x::y (z", func(t *testing.T) {}); os.Mkdir("ran", 0o777) }
func TestAB(t *testing.T) { t.Fail() }
"""
    files = {"go.mod": "module example.com/m\ngo 1.20\n", "a/a_test.go": source}
    files |= {"b/b_test.go": source, "c/c_test.go": source.replace("TestA(", "TestC(")}
    only = {"a::TestA/x::y_(z": "a/a_test.go"}
    for _ in range(2):  # go must not answer from its cache
        ran = gate("go test -vet=off ./c && go test -vet=off ./...", files, only=only)
        assert ran.statuses == passed(["a::TestA", *only])
        assert (ran.code, ran.report.uncollected) == (0, {})
        (workspace / "a/ran").rmdir()


def test_cargo(gate):
    need("cargo")
    files = {
        "Cargo.toml": '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"',
        "src/lib.rs": "mod more;\n/// ```\n/// sum::one();\n/// ```\npub fn one() {}",
        "src/more.rs": "#[test] fn good() {}\n#[test] fn good_not() { panic!() }",
    }
    only = {"src/lib.rs::more::good": "src/more.rs"}
    ran = gate("cargo test --offline -p sum", files, only=only)
    assert (ran.code, ran.statuses, ran.report.uncollected) == (0, passed(only), {})
    assert gate("cargo test --offline --lib -- --skip good", only=only).statuses == {}
    documented = chosen("src/lib.rs::doc one")
    assert gate("cargo test --offline", only=documented).statuses == passed(documented)
    elsewhere = gate("cargo test --offline --lib", only=chosen("test_a.py::test_a"))
    assert (elsewhere.code, elsewhere.statuses) == (0, {})
