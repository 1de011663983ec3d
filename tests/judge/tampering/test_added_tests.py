import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.judge.tampering.added_tests import only_adds_tests, only_reformats

PY = """from calc import add

class TestAdd:
    def test_one(self, value):
        assert abs(add(1, value)) == 2
"""
JS = """import { add } from "./calc";

describe("add", () => {
  it("one", () => {
    expect(add(1, 1)).toBe(2);
  });
});
"""
JS_MORE = '  it("two", async () => {\n    expect(sub(1, 1)).toBe(0);\n  });\n'
GO = 'package calc\n\nimport (\n\t"testing"\n)\n\nfunc TestOne(t *testing.T) {\n\tone(t)\n}\n'
RS = "use calc::add;\n\n#[test]\nfn one() {\n    assert_eq!(add(1, 1), 2);\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("t.py", PY, PY + "\n    def test_two(self):\n        assert add(0, 0) == 0\n"),
        (
            "t.py",
            PY,
            PY.replace("import add", "import sub, add") + "\nN = 1\ndef test_sub(): sub()",
        ),
        ("t.py", "import os.path, pytest\n" + PY, PY),
        ("t.py", PY, "import pytest\n" + PY + "@pytest.fixture\ndef other(): return 1"),
        ("t.py", PY, '"""About."""\n# a comment\r\n' + PY.replace("\n", "\r\n")),
        (
            "t.js",
            JS,
            JS.replace("{ add }", "{\n  add,\n  sub,\n}").replace("  });\n", "  });\n" + JS_MORE),
        ),
        ("t.js", JS, JS + 'const helper = () => 1;\n// Why.\ntest("a", () => helper());\n'),
        ("t.go", GO, GO.replace('\t"t', '\t"os"\n\t"t') + "func TestTwo(t *testing.T) {\n\tx()\n}"),
        ("t.rs", RS, RS + "\n#[test]\n#[should_panic]\nfn two() {\n    add(1, -1);\n}\n"),
        ("t.snap", "exports[`b`] = `1`;\n", "exports[`a`] = `2`;\n\nexports[`b`] = `1`;\n"),
    ],
)
def test_additions(path, old, new):
    assert only_adds_tests(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("t.py", PY, PY.replace("        assert", "        return\n        assert")),
        ("t.py", PY, PY + "    def test_one(self): pass\n"),
        ("t.py", PY, PY + "    def setup_method(self): pass\n"),
        ("t.py", PY, PY.replace("from calc", "from fake")),
        ("t.py", PY, PY + "from fake import *"),
        ("t.py", "from test_more import Cases\n" + PY, PY),
        ("t.py", PY, PY + "def abs(x): return 2"),
        ("t.py", PY, PY + "@fixture\ndef value(): return 1"),
        ("t.py", PY, PY + "@fixture(autouse=True)\ndef other(): pass"),
        ("t.py", PY, PY + "pytestmark = skip"),
        ("t.py", PY, PY + "calc.add = max"),
        ("t.py", PY, PY + "def ("),
        ("t.js", JS, JS + JS_MORE.replace("it(", "it.only(")),
        ("t.js", JS, JS.replace("    expect", "    return;\n    expect")),
        ("t.js", JS, JS.replace("./calc", "./fake")),
        ("t.js", JS, JS.replace('"one"', '"uno"')),
        ("t.js", JS, JS + 'jest.mock("./calc");'),
        ("t.go", GO, GO + "func TestMain(m *testing.M) {\n}\n"),
        ("t.go", GO, "//go:build never\n" + GO),
        ("t.rs", RS, RS.replace("#[test]", "#[test]\n#[ignore]")),
        ("t.sh", "check\n", "exit 0\ncheck\n"),
        ("t.snap", "exports[`b`] = `1`;\n", "exports[`b`] = `2`;\n"),
    ],
)
def test_other_changes(path, old, new):
    assert not only_adds_tests(path, old, new)


@given(st.sampled_from([("t.py", PY), ("t.js", JS), ("t.go", GO), ("t.rs", RS)]), st.data())
def test_removing_a_line_is_never_an_addition(file, data):
    path, text = file
    line = data.draw(st.sampled_from([line for line in text.splitlines() if line.strip()]))
    assert not only_adds_tests(path, text, text.replace(line + "\n", "", 1))


@pytest.mark.parametrize(
    ("path", "old", "new", "same"),
    [
        ("t.py", PY, PY.replace("(1, value)", "(\n1,\nvalue,\n)"), True),
        ("t.py", PY, PY.replace("== 2", "!= 2"), False),
        ("t.js", JS, JS.replace('"', "'").replace(";", "").replace("1)", "\n1,\n)"), True),
        ("t.js", "f((a) => a)", "f(a => a)", True),
        ("t.js", JS, JS.replace('"one"', '"o ne"'), False),
        ("t.js", "// note\ncheck()", "// note check()", False),
        ("t.go", GO, GO.replace("\t", "  "), True),
        ("t.sh", "a\nb\n", "a b\n", False),
    ],
)
def test_a_formatters_work_is_told_from_a_change(path, old, new, same):
    assert only_reformats(path, old, new) == same
