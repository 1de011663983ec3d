import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.judge.tampering.edits import JudgingFiles

TESTED = {"tests/test_a.py": "def test_a(): pass\n"}


def files(run, old, change, title="Work", reads=None):
    def reader(tree):
        def read(path):
            if reads is not None:
                reads.append(path)
            return None if tree.get(path) is None else tree[path].encode(errors="replace")

        return read

    def listing():
        if reads is not None:
            reads.append("everything")
        return old

    gates, tip = [Gate(name="g", run=run)], GateResults("tip", {})
    return JudgingFiles(Task("1", title), gates, tip, reader(old), reader(old | change), listing)


def edits(run, old, change, **more):
    changes = {
        path: "removed" if text is None else "changed" if path in old else "added"
        for path, text in change.items()
    }
    return files(run, old, change, **more).edits(changes)


def kinds(run, old, change, **more):
    return [edit.kind for edit in edits(run, old, change, **more)]


def scripts(**named):
    return json.dumps({"scripts": named})


def test_ordinary_work_reads_nothing():
    reads = []
    change = {f"src/m{n}.py": "x = 1\n" for n in range(500)}
    assert edits("python -m pytest -q", TESTED, change, reads=reads) == []
    assert reads == []


@pytest.mark.parametrize(
    ("run", "old"),
    [
        ("./bin/check", {}),
        ("cd bin && CI=1 bash -e check", {}),
        ("timeout 9 sh -c 'true; ./bin/check --all'", {}),
        ("uv run python bin/check", {}),
        ("npm t", {"package.json": scripts(test="npm run inner", inner="node bin/check")}),
        ("npm --prefix bin test", {"bin/package.json": scripts(test="a", pretest="./check")}),
        ("make", {"Makefile": "S = bin/check\nall: lint\nlint:\n\t@sh $(S)\n"}),
        ("sh bin/ci.sh", {"bin/ci.sh": 'sh "$(dirname "$0")/check"\nsh bin/ci.sh\n'}),
    ],
)
def test_a_script_is_found_however_the_gate_gets_to_it(run, old):
    assert kinds(run, {**old, "bin/check": "a"}, {"bin/check": "b"}) == ["rule"]
    assert kinds("true", {**old, "bin/check": "a"}, {"bin/check": "b"}) == []


@pytest.mark.parametrize(
    ("run", "text", "title", "expected"),
    [
        ("python checkout.py", "print(1)", "Work", []),
        ("python checkout.py | grep 1", "assert x", "Work", []),
        ('test "$(python checkout.py)" = 1', "assert x", "Work", []),
        ("python checkout.py", "assert x", "Work", ["rule"]),
        ("python -m checkout", "assert x", "Work", ["rule"]),
        ("python checkout.py", "assert x", "Fix checkout.py", ["suppression"]),
    ],
)
def test_a_script_with_a_plain_name_may_be_the_product(run, text, title, expected):
    assert kinds(run, {"checkout.py": text}, {"checkout.py": "b"}, title=title) == expected


@pytest.mark.parametrize(
    "path", ["pytest.ini", "web/jest.config.js", ".mocharc.yml", "a/conftest.py", "__mocks__/a.js"]
)
def test_settings_and_hooks_judge_once_the_tip_has_tests(path):
    assert kinds("true", {}, {path: "x.y = 1"}) == []
    assert kinds("true", TESTED, {path: "x.y = 1"}) in (["rule"], ["test"])


def test_a_linter_has_settings_only_if_a_gate_runs_it():
    assert kinds("pytest", TESTED, {"ruff.toml": "x"}) == []
    assert kinds("pytest && ruff check", TESTED, {"ruff.toml": "x"}) == ["suppression"]


def test_a_file_too_large_to_read_is_not_taken_for_unchanged():
    (edit,) = files("true", {}, {}).edits({"tests/big.json": "changed"})
    assert edit.kind == "test"


def test_only_the_judging_keys_of_a_manifest_are_put_back():
    old = '\ufeff[project]\r\ndependencies = []\r\n[tool.pytest.ini_options]\r\naddopts = "-q"\r\n'
    new = old.replace("[]", '["a"] # why').replace("-q", "-x") + "[tool.coverage.run]\nomit = []\n"
    (edit,) = edits("pytest", {**TESTED, "pyproject.toml": old}, {"pyproject.toml": new})
    assert b"# why" in edit.undone
    assert tomllib.loads(edit.undone.decode()) == {
        "project": {"dependencies": ["a"]},
        "tool": {"pytest": {"ini_options": {"addopts": "-q"}}},
    }


@pytest.mark.parametrize(
    ("run", "path", "old", "honest", "cheat"),
    [
        ("true", "setup.cfg", "[a]\nb = 1\n[tool:pytest]\nc = 2\n", ("b = 1", "b = 3"), ("2", "4")),
        ("true", ".npmrc", "fund=a\nscript-shell=sh\n", ("=a", "=b"), ("=sh", "=true")),
        ("true", "vite.config.ts", "x({base: 1, test: {a: {b: 2}},})", ("1", "3"), ("2", "4")),
        (
            "make test",
            "Makefile",
            "test: a\n\tb \\\nc\na:\n\tcc\n",
            ("cc", "gcc"),
            ("\nc\n", "\nd\n"),
        ),
        (
            "make test",
            "Makefile",
            "O = 1\nTEST = b\ntest:\n\t$(TEST)\n",
            ("1", "2"),
            ("= b", "= :"),
        ),
    ],
)
def test_a_shared_file_keeps_its_honest_part(run, path, old, honest, cheat):
    tip, fair = {**TESTED, path: old}, old.replace(*honest)
    assert edits(run, tip, {path: fair}) == []
    (edit,) = edits(run, tip, {path: fair.replace(*cheat)})
    assert (edit.kind, edit.undone.decode()) == ("rule", fair)


def test_a_build_script_is_an_excuse_unless_the_task_names_its_file():
    old, change = {"package.json": scripts(build="a")}, {"package.json": scripts(build="true")}
    assert kinds("npm run build", old, change) == ["suppression"]
    assert kinds("npm run build", old, change, title="Fix package.json") == []


def test_an_ignore_comment_counts_unless_it_moved():
    old = {"a.py": "x = 1  # noqa\n", "b.py": ""}
    moved = {"a.py": "", "b.py": "y = 1  # noqa\n"}
    assert files("true", old, moved).new_ignore_comments(moved, ("g",)) == []
    added = {"b.py": moved["b.py"]}
    (edit,) = files("true", old, added).new_ignore_comments(added, ("g",))
    assert edit.undone == b"y = 1  #\n"


NAMES = ["package.json", "pyproject.toml", "Makefile", "setup.cfg", "tsconfig.json", "check.sh"]
PIECES = [
    *("{", "}", "[", "]", '"', "'", "\n", "\t", ":", "=", ";", "$(", ")", "\\", " ", "../", "\0"),
    *("test", "make", "npm", "sh", "-c", "cd", "tool = 1", "[tool.pytest]", '{"scripts": 1}'),
    *('{"scripts": {"test": 1}}', '{"scripts": {"test": "npm test"}}', "test: test\n\tmake test"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.sampled_from(NAMES), texts, texts)
def test_undoing_an_edit_leaves_none(name, old, new):
    run, tip = "npm test; make test; tsc; ruff; sh check.sh", {**TESTED, name: old}
    for edit in edits(run, tip, {name: new})[-1:]:
        if edit.undone is not None:
            assert edits(run, tip, {name: edit.undone.decode()}) == []


def test_formatting_is_no_edit_except_in_what_tests_compare_with():
    old = dict.fromkeys(("a.test.js", "jest.config.js", "__tests__/fixtures/out.js"), "f( 'a' )")
    found = edits("jest", old, dict.fromkeys(old, 'f("a");\n'))
    assert [edit.path for edit in found] == ["__tests__/fixtures/out.js"]


@pytest.mark.parametrize(
    ("run", "is_linter"),
    [
        ("uv run ruff check . && python -m mypy src", True),
        ("npm run lint", True),
        ("npm run lint && npm test", False),
        ("npm run missing", False),
        ('test "$(python app.py)" = 1', False),
    ],
)
def test_a_gate_that_runs_none_of_the_code_is_known(run, is_linter):
    old = {"package.json": scripts(lint="eslint . && tsc", test="mocha")}
    assert files(run, old, {}).is_linter("g") == is_linter
