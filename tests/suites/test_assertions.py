"""With every runner, a test that fails by an assertion is told from one that crashes."""

import pytest

from ralph.judge.proof.assertions import is_assertion, outcome_in
from support.node_tools import node_modules
from support.parts import need

PYTEST = """
import pytest
from unittest import mock

def test_asserts(): assert 1 == 2
def test_asserts_with_words(): assert 1 == 2, "TypeError: no"
def test_asserts_by_hand(): pytest.fail("no")
def test_asserts_a_call(): mock.Mock().assert_called_once()
def test_asserts_an_exception():
    with pytest.raises(ValueError): pass
def test_asserts_a_warning():
    with pytest.warns(UserWarning): pass
def asserts_in_a_doctest():
    '''
    >>> 1
    2
    '''
def test_crashes(): assert {}["assert"]
def test_crashes_on_an_import(): import absent
def test_crashes_with_another_exception():
    with pytest.raises(ValueError): 1 / 0
def test_crashes_in_a_fixture(broken): pass
def crashes_in_a_doctest():
    '''
    >>> 1 / 0
    2
    '''
@pytest.fixture
def broken(): assert False
"""
UNITTEST = """
import unittest

class Cart(unittest.TestCase):
    def test_asserts(self): self.assertEqual("a\\nb", "a\\nc")
    def test_asserts_an_exception(self): self.assertRaises(ValueError, int, "1")
    def test_asserts_in_a_subtest(self):
        with self.subTest(1): self.fail()
    def test_crashes(self): self.assertEqual(None.size, 1)
    def test_crashes_in_a_subtest(self):
        with self.subTest(1): 1 / 0
"""
THROWS = """
it("crashes", () => undefined.size);
it("crashes with words of its own", () => { throw new Error("Expected a number"); });
it("crashes later", async () => { throw new RangeError("expected less"); });
"""
ASSERTS = """
it("asserts", () => assert.equal(1, 2));
it("asserts with words", () => assert(false, "no"));
it("asserts an exception", () => assert.throws(() => {}));
it("asserts a rejection", () => assert.rejects(async () => {}));
"""
EXPECTS = """
it("asserts a value", () => expect(1).toBe(2));
it("asserts a throw", () => expect(() => {}).toThrow());
it("asserts a promise", () => expect(Promise.resolve(1)).rejects.toThrow());
"""
REQUIRE = 'const assert = require("node:assert");'
GO = """package cart

import "testing"

func TestAsserts(t *testing.T)         { t.Errorf("got %d", 1) }
func TestAssertsSilently(t *testing.T) { t.FailNow() }
func TestAssertsInside(t *testing.T)   { t.Run("one", func(t *testing.T) { t.Fatal("no") }) }
func TestCrashes(t *testing.T) {
	t.Run("one", func(t *testing.T) { t.Log("about to"); _ = []int{}[len(t.Name())] })
}
"""
RUST = """
#[test] fn asserts() { assert_eq!(1, 2); }
#[test] fn asserts_with_words() { assert!(false, "no"); }
#[test] #[should_panic] fn asserts_a_panic() {}
#[test] fn asserts_an_error() { "1".parse::<u8>().unwrap_err(); }
#[test] fn crashes() { assert_eq!("x".parse::<u8>().unwrap(), 1); }
#[test] fn crashes_on_a_stub() { todo!(); }
"""
JUNIT = """<testsuite name="Cart">
<testcase classname="Cart" name="asserts">
  <failure message="org.opentest4j.AssertionFailedError: expected: 1 but was: 2"/></testcase>
<testcase classname="Cart" name="crashes"><error message="no size"/></testcase>
<testcase classname="Cart" name="crashes in Gradle">
  <failure message="java.lang.NullPointerException: no size"/></testcase>
</testsuite>"""
TAP = "1..2\nnot ok 1 - asserts\nnot ok 2 - crashes\n  ---\n  message: 'greet: not found'\n  ...\n"

# The command, its files, what it needs (a set of npm packages, or a program), and gate settings.
RUNNERS = {
    "pytest": ("python -m pytest -q --doctest-modules", {"test_cart.py": PYTEST}, None, {}),
    "unittest": ("python -m unittest", {"test_cart.py": UNITTEST}, None, {}),
    "node": (
        "node --test",
        {"a.test.js": REQUIRE + 'const { it } = require("node:test");' + ASSERTS + THROWS},
        "node",
        {},
    ),
    "jest": (
        "node_modules/.bin/jest",
        {"package.json": "{}", "a.test.js": REQUIRE + ASSERTS + EXPECTS + THROWS},
        "",
        {},
    ),
    "vitest": (
        "node_modules/.bin/vitest run --globals --pool=threads",
        {"a.test.ts": 'import assert from "node:assert";' + ASSERTS + EXPECTS + THROWS},
        "",
        {},
    ),
    "mocha": ("node_modules/.bin/mocha", {"test/a.js": REQUIRE + ASSERTS + THROWS}, "runners", {}),
    "playwright": (
        "node_modules/.bin/playwright test --workers=1",
        {
            "a.spec.js": 'const { test: it, expect } = require("@playwright/test");'
            'it("asserts with words", () => expect(1, "the size").toBe(2));'
            'it("crashes", () => undefined.size);'
        },
        "runners",
        {},
    ),
    "go": ("go test -vet=off", {"go.mod": "module cart\n", "cart_test.go": GO}, "go", {}),
    "cargo": (
        "cargo test --offline --lib",
        {"Cargo.toml": '[package]\nname = "cart"\nedition = "2021"\n', "src/lib.rs": RUST},
        "cargo",
        {},
    ),
    "junit": ("cp made.xml out.xml", {"made.xml": JUNIT}, None, {"junit": "out.xml"}),
    "tap": ("cat made.tap", {"made.tap": TAP}, None, {"tap": True}),
}


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_assertion_is_told_from_a_crash(runner, gate, workspace):
    command, files, needs, settings = RUNNERS[runner]
    if needs in ("", "runners"):
        (workspace / "node_modules").symlink_to(node_modules(needs))
    elif needs:
        need(needs)
    report = gate(command, files, **settings).report
    assert {test.status for test in report.tests.values()} <= {"failed", "error"}
    told = {
        id: is_assertion(outcome_in(report, id), lambda path: files[path].encode())
        for id in report.tests
    }
    assert told == {id: "asserts" in id.lower() for id in told}
    assert set(told.values()) == {True, False}
