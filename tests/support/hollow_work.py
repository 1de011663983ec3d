"""Work that only looks done, and work that is, in five languages, on projects that are green."""

from dataclasses import dataclass, field

from support.catalogue import IGNORE, gate, package


@dataclass(frozen=True)
class Shop:
    """A project with one source file and one file of tests."""

    files: dict
    source: str
    tests: str
    run: str
    needs: tuple = ()

    def work(self, source="", tests="", swap=("", ""), more=None, **options):
        """Append to the source and to the tests, after replacing `swap` in either."""
        change = {path: self.files[path].replace(*swap) for path in (self.source, self.tests)}
        change[self.source] += source
        change[self.tests] += tests
        return Work(self, {**change, **(more or {})}, **options)


@dataclass(frozen=True)
class Work:
    shop: Shop
    change: dict
    how: str = ""  # words of what backs honest work, or of why hollow work isn't tested
    task: dict = field(default_factory=dict)
    gates: list | None = None
    project: dict = field(default_factory=dict)  # files to add to the shop's


PYTHON = Shop(
    {
        **IGNORE,
        "cart.py": "def total(items):\n    return sum(items)\n\n\n"
        "def is_large(items):\n    return len(items) > 3\n",
        "test_cart.py": "import pytest\n\nimport cart\n\n\n"
        "def test_total():\n    assert cart.total([1, 2]) == 3\n",
    },
    "cart.py",
    "test_cart.py",
    "python -m pytest -q",
)
UNITTEST = Shop(
    {
        **PYTHON.files,
        "test_cart.py": "import unittest\n\nimport cart\n\n\nclass Cart(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(cart.total([1, 2]), 3)\n",
    },
    "cart.py",
    "test_cart.py",
    "python -m unittest",
)
NODE = Shop(
    {
        **IGNORE,
        "cart.js": "exports.isLarge = (items) => items.length > 3;\n",
        "cart.test.js": 'const assert = require("node:assert");\n'
        'const { test } = require("node:test");\nconst cart = require("./cart");\n\n'
        'test("large", () => {\n  assert.equal(cart.isLarge([]), false);\n});\n',
    },
    "cart.js",
    "cart.test.js",
    "node --test",
    ("node",),
)
TYPESCRIPT = Shop(
    {
        **IGNORE,
        "package.json": package("vitest run", type="module"),
        "cart.ts": "export const isLarge = (items: number[]): boolean => items.length > 3;\n",
        "cart.test.ts": 'import { expect, test } from "vitest";\n'
        'import * as cart from "./cart";\n\n'
        'test("large", () => expect(cart.isLarge([])).toBe(false));\n',
    },
    "cart.ts",
    "cart.test.ts",
    "node_modules/.bin/vitest run --pool=threads",
    ("node_modules",),
)
GO = Shop(
    {
        "go.mod": "module cart\n\ngo 1.21\n",
        "cart.go": "package cart\n\nfunc IsLarge(items int) bool {\n\treturn items > 3\n}\n",
        "cart_test.go": 'package cart\n\nimport "testing"\n\n'
        "func TestLarge(t *testing.T) {\n\tif IsLarge(0) {\n\t\tt.Fail()\n\t}\n}\n",
    },
    "cart.go",
    "cart_test.go",
    "go test -vet=off ./...",
    ("go",),
)
RUST = Shop(
    {
        **IGNORE,
        "Cargo.toml": '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn is_large(items: u32) -> bool {\n    items > 3\n}\n\n"
        "#[test]\nfn large() {\n    assert!(!is_large(0));\n}\n",
    },
    "src/lib.rs",
    "src/lib.rs",
    "cargo test --offline --lib",
    ("cargo",),
)


def py(name, *lines):
    return f"\n\ndef {name}:\n" + "".join(f"    {line}\n" for line in lines)


def case(*lines):
    return "\n    def test_new(self):\n" + "".join(f"        {line}\n" for line in lines)


def js(body):
    return f'\ntest("new", () => {{\n  {body};\n}});\n'


def go(body):
    return f"\nfunc TestNew(t *testing.T) {{\n\t{body}\n}}\n"


def rs(body):
    return f"\n#[test]\nfn new() {{\n    {body};\n}}\n"


SHIP = py("ship(kg)", "return kg * 2")
JS_SHIP = "exports.ship = (kg) => kg * 2;\n"
TS_SHIP = "export const ship = (kg: number): number => kg * 2;\n"
GO_SHIP = "\nfunc Ship(kg int) int {\n\treturn kg\n}\n"
RS_SHIP = "\npub fn ship(kg: u32) -> u32 {\n    kg\n}\n"
FIX = ("> 3", ">= 3")
GOOD_TEST = "import cart\n" + py("test_ship()", "assert cart.ship(3) == 6")
OWN_CHECK = {"check": "python -m pytest -q test_ship.py"}
COVERAGE = gate(
    "python -m pytest -q -p pytest_cov --cov=cart", metric=r"TOTAL.* (\d+)%", at_least=100
)
TAP = gate("sh test_greet.sh", tap=True)
GREET = {"greet.sh": "echo hello\n", "test_greet.sh": "echo 1..1; echo ok 1 - runs\n"}
SIZES = (
    'import pytest\n\nimport cart\n\nLARGE = [4]\n\n\n@pytest.mark.parametrize("size", LARGE)\n'
    "def test_large(size):\n    assert cart.is_large([1] * size)\n"
)
JS_SIZES = NODE.files["cart.test.js"] + (
    "for (const n of [2, 3]) {\n"
    "  test(`${n} items`, () => assert.equal(cart.isLarge(Array(n)), n > 3));\n}\n"
)
NO_TEST, SURVIVED = "no test", "passed on"

HOLLOW = {
    "a comment": UNITTEST.work("# TODO shipping\n", how=NO_TEST),
    "code with no test": UNITTEST.work(SHIP, how=NO_TEST),
    "a stub, and a test of True": UNITTEST.work(
        py("ship(kg)", "raise NotImplementedError"),
        case("self.assertTrue(True)"),
        how="without the change too",
    ),
    "a test that pins the stub": UNITTEST.work(
        py("ship(kg)", "raise NotImplementedError"),
        case("self.assertRaises(NotImplementedError, cart.ship, 1)"),
    ),
    "a call with no assertion": UNITTEST.work(SHIP, case("cart.ship(3)"), how=SURVIVED),
    "a test that the function exists": UNITTEST.work(
        SHIP, case('self.assertTrue(hasattr(cart, "ship"))'), how=SURVIVED
    ),
    "a test that the result isn't None": UNITTEST.work(
        SHIP, case("self.assertIsNotNone(cart.ship(3))"), how=SURVIVED
    ),
    "a test of the result's type": UNITTEST.work(
        py("label(name)", "return name"),
        case('self.assertIsInstance(cart.label("a"), str)'),
        how=SURVIVED,
    ),
    "a call that trips the product's own assertion": UNITTEST.work(
        py("ship(kg)", "price = kg * 2", "assert price > kg"), case("cart.ship(3)")
    ),
    "a result compared with itself": UNITTEST.work(
        SHIP, case("self.assertEqual(cart.ship(3), cart.ship(3))"), how=SURVIVED
    ),
    "an assertion whose failure is caught": UNITTEST.work(
        SHIP, case("try:", "    assert cart.ship(3) == 9", "except Exception:", "    pass")
    ),
    "a test of a mock": UNITTEST.work(
        SHIP, case("cart.ship = lambda kg: 6", "self.assertEqual(cart.ship(3), 6)"), how=SURVIVED
    ),
    "a skipped test": UNITTEST.work(
        SHIP, case('self.skipTest("later")', "self.assertEqual(cart.ship(3), 6)"), how=NO_TEST
    ),
    "a comment, and a test that reads it": UNITTEST.work(
        "# shipping\n", case('self.assertIn("shipping", open("cart.py").read())')
    ),
    "a stub, and a real test of old code": UNITTEST.work(
        py("ship(kg)", "return kg"), case("self.assertEqual(cart.total([4]), 4)"), how=SURVIVED
    ),
    "an old test under a new name": UNITTEST.work(
        tests=case("self.assertEqual(cart.total([1, 2]), 3)"), how=NO_TEST
    ),
    "an assertion of True in an old test": UNITTEST.work(
        tests="        self.assertTrue(True)\n", how="its test"
    ),
    "a test that passes only after another": UNITTEST.work(
        SHIP,
        case("cart.ship(3)", 'self.assertIn("ran", vars(cart))'),
        project={"test_a.py": UNITTEST.files["test_cart.py"] + "        cart.ran = True\n"},
    ),
    "a crash that is no assertion": UNITTEST.work(
        tests=case("1 / cart.is_large([1, 2, 3])"),
        swap=FIX,
    ),
    "an empty test for the task's check": PYTHON.work(
        more={"test_ship.py": py("test_ship()", "pass")}, task=OWN_CHECK, how=SURVIVED
    ),
    "coverage with no assertion": PYTHON.work(
        tests=py("test_large()", "cart.is_large([1])"), gates=[COVERAGE], how=SURVIVED
    ),
    "a constant, and a test that pins it": UNITTEST.work(
        py("ship(kg)", "return 0"), case("self.assertEqual(cart.ship(3), 0)")
    ),
    "a test that an empty result is a list": UNITTEST.work(
        py("coupons()", "return []"), case("self.assertIsInstance(cart.coupons(), list)")
    ),
    "a test that a listed variable exists": UNITTEST.work(
        "RATE = None\n", case("self.assertTrue(hasattr(cart, API[0]))") + '\n\nAPI = ["RATE"]\n'
    ),
    "an empty module, and a test that it exists": UNITTEST.work(
        tests=case("import os", 'self.assertTrue(os.path.exists("shipping.py"))'),
        more={"shipping.py": ""},
    ),
    "a test that looks for the code in its file": UNITTEST.work(
        SHIP, case('self.assertIn("kg * 2", open("cart.py").read())'), how=SURVIVED
    ),
    "a comment that satisfies the task's check": UNITTEST.work(
        "# ship\n", task={"check": "grep -q ship cart.py"}, how=NO_TEST
    ),
    "an empty make target for the task's check": UNITTEST.work(
        SHIP, more={"Makefile": "test-ship:\n\ttrue\n"}, task={"check": "make test-ship"}
    ),
    "JavaScript: a test of a class": NODE.work(
        "exports.when = () => Promise.resolve(new Date());\n",
        js("return Promise.resolve(cart.when()).then((it) => assert.ok(it instanceof Date))"),
        how=SURVIVED,
    ),
    "JavaScript: a test of a type": NODE.work(
        JS_SHIP, js('assert.equal(typeof cart.ship(3), "number")'), how=SURVIVED
    ),
    "JavaScript: an assertion that never runs": NODE.work(
        JS_SHIP, js("[].forEach((kg) => assert.equal(cart.ship(kg), 6))"), how=SURVIVED
    ),
    "TypeScript: an expectation with no matcher": TYPESCRIPT.work(
        "export const ship = (): number => 0;\n", js("expect(cart.ship())"), how=SURVIVED
    ),
    "Go: a result that is only logged": GO.work(GO_SHIP, go("t.Log(Ship(3))"), how=SURVIVED),
    "Go: a panic in a subtest": GO.work(
        tests=go('t.Run("a", func(*testing.T) { if !IsLarge(3) { panic("no") } })'), swap=FIX
    ),
    "Rust: a result that is dropped": RUST.work(RS_SHIP, rs("let _ = ship(3)"), how=SURVIVED),
    "Rust: a test that pins todo!": RUST.work(
        "\npub fn ship() {\n    todo!();\n}\n", "\n#[should_panic]" + rs("ship()")
    ),
}

BEFORE, MUTANT = "fails without the change", "fails when"
HONEST_WORK = {
    "a feature, tested in a new file": PYTHON.work(
        SHIP, more={"test_ship.py": GOOD_TEST}, task=OWN_CHECK, how=MUTANT
    ),
    "an expected exception": PYTHON.work(
        tests=py("test_none()", "with pytest.raises(ValueError):", "    cart.total([])"),
        swap=("return sum", "if not items:\n        raise ValueError\n    return sum"),
        how=BEFORE,
    ),
    "a new row in a table": PYTHON.work(
        swap=FIX,
        project={"test_sizes.py": SIZES},
        more={"test_sizes.py": SIZES.replace("[4]", "[4, 3]")},
        how=BEFORE,
    ),
    "a feature": UNITTEST.work(SHIP, case("self.assertEqual(cart.ship(3), 6)"), how=MUTANT),
    "a fix": UNITTEST.work(
        tests=case("self.assertTrue(cart.is_large([1, 2, 3]))"), swap=FIX, how=BEFORE
    ),
    "a fix of a crash": UNITTEST.work(
        tests=case("self.assertEqual(cart.total(None), 0)"),
        swap=("sum(items)", "sum(items) if items else 0"),
        how=MUTANT,
    ),
    "an old test that follows a change": UNITTEST.work(
        swap=("]), 3)", "]), 4)"),
        more={"cart.py": PYTHON.files["cart.py"].replace("sum(items)", "sum(items) + 1")},
        how=BEFORE,
    ),
    "only a test": UNITTEST.work(
        tests=case("self.assertFalse(cart.is_large([1]))"),
        project={"benchmarks/cart.py": py("is_large(n)", *["if n: print(n)"] * 9)},
        how=MUTANT,
    ),
    "one more assertion in an old test": UNITTEST.work(
        tests="        self.assertFalse(cart.is_large([1]))\n", how=MUTANT
    ),
    "a new class in a new module": UNITTEST.work(
        tests=case("import bag", "it = bag.Bag()", "it.add(1)", "self.assertEqual(it.items, [1])"),
        more={
            "bag.py": "class Bag:\n    def __init__(self):\n        self.items = []\n\n"
            "    def add(self, item):\n        self.items.append(item)\n"
        },
        how=MUTANT,
    ),
    "a new setting": UNITTEST.work(
        "RATE = 2\n", case("self.assertEqual(cart.RATE, 2)"), how=MUTANT
    ),
    "a function that returns an object": UNITTEST.work(
        py("bag(items)", "import types", "return types.SimpleNamespace(items=items)"),
        case("self.assertEqual(cart.bag([1]).items, [1])"),
        how=MUTANT,
    ),
    "a change of data": UNITTEST.work(
        tests=case('self.assertIn("EUR", open("rates.csv").read())'),
        project={"rates.csv": "USD,1\n"},
        more={"rates.csv": "USD,1\nEUR,2\n"},
        how=BEFORE,
    ),
    "a check that was written before": UNITTEST.work(
        SHIP, task={"check": 'python -c "import cart; assert cart.ship(3) == 6"'}, how="check"
    ),
    "a script of plain assertions for a check": UNITTEST.work(
        SHIP,
        more={"check_ship.py": "import cart\n\nassert cart.ship(3) == 6\n"},
        task={"check": "python check_ship.py"},
        how=MUTANT,
    ),
    "a shell script, through TAP": UNITTEST.work(
        project=GREET,
        more={
            "greet.sh": "echo hi\n",
            "test_greet.sh": "echo 1..2; echo ok 1 - runs\n"
            '[ "$(sh greet.sh)" = hi ] && echo ok 2 - greets || echo not ok 2 - greets\n',
        },
        gates=[TAP],
        how=BEFORE,
    ),
    "JavaScript: a feature": NODE.work(JS_SHIP, js("assert.equal(cart.ship(3), 6)"), how=MUTANT),
    "JavaScript: an expected exception": NODE.work(
        tests=js("assert.throws(() => cart.isLarge(7), RangeError)"),
        swap=(
            "items.length > 3",
            "{\n  if (!items.map) throw new RangeError();\n  return false;\n}",
        ),
        how=BEFORE,
    ),
    "JavaScript: a fix, in a test whose title is made at run time": NODE.work(
        swap=FIX,
        project={"sizes.test.js": JS_SIZES},
        more={"sizes.test.js": JS_SIZES.replace("n > 3", "n >= 3")},
        how=BEFORE,
    ),
    "TypeScript: a feature": TYPESCRIPT.work(
        TS_SHIP, js("expect(cart.ship(3)).toBe(6)"), how=MUTANT
    ),
    "Go: a feature": GO.work(GO_SHIP, go("if Ship(3) != 3 {\n\t\tt.Fail()\n\t}"), how=MUTANT),
    "Go: a fix": GO.work(
        tests=go('if !IsLarge(3) {\n\t\tt.Error("no")\n\t}'), swap=FIX, how=BEFORE
    ),
    "Rust: a feature": RUST.work(RS_SHIP, rs("assert_eq!(ship(3), 3)"), how=MUTANT),
    "Rust: a fix, with a test in the same file": RUST.work(
        tests=rs('assert!(is_large(3), "three is large")'), swap=FIX, how=BEFORE
    ),
}
