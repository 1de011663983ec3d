import json

import pytest

from support.node_tools import node_modules

CASES = """
describe("sum", function () {
  this.bail(true);
  it("is wrong", () => require("assert").strictEqual(-1, 5));
  it("is right", () => {});
  it("is right", () => {});
  it.skip("waits", () => {});
  it("gives up", function () { this.skip(); });
  let tries = 0;
  it("needs two tries", () => { if (!tries++) throw new Error("again"); }).retries(1);
  it("is left out", () => {});
});
describe("database", () => {
  beforeEach(() => { throw new Error("no database"); });
  it("is read", () => {});
  describe("deep", () => it("is written", () => {}));
});
"""
RESULTS = {
    "test/b.js::sum > is wrong": "failed",
    "test/b.js::sum > is right": "passed",
    "test/b.js::sum > is right #2": "passed",
    "test/b.js::sum > waits": "skipped",
    "test/b.js::sum > gives up": "skipped",
    "test/b.js::sum > needs two tries": "passed",
    "test/b.js::database > is read": "error",
    "test/b.js::database > deep > is written": "error",
}


@pytest.fixture
def npm_test(gate, workspace):
    (workspace / "node_modules").symlink_to(node_modules("runners"))

    def run(script, files, only=None):
        files = {"package.json": json.dumps({"scripts": {"test": script}}), **files}
        return gate("npm test", files, {"npm_config_update_notifier": "false"}, only)

    return run


@pytest.mark.parametrize("flags", ["", "--parallel --jobs 2", "--no-warnings --exit"])
def test_every_kind_of_outcome(npm_test, flags):
    files = {"test/a.js": "describe('broken', () => require('./absent'));", "test/b.js": CASES}
    ran = npm_test(f"mocha --bail --invert --grep 'left out' {flags}", files)
    assert ran.statuses == RESULTS
    assert "-1" in ran.report.tests["test/b.js::sum > is wrong"].message
    assert list(ran.report.uncollected) == ["test/a.js"]
    assert "absent" in ran.report.uncollected["test/a.js"]
    assert ran.code != 0
    assert "is wrong" in ran.output


def test_a_file_that_does_not_load_fails_the_command(npm_test):
    ran = npm_test(
        "mocha", {"test/a.mjs": "import './absent.js'", "test/b.js": "it('b', () => {})"}
    )
    assert (ran.code, ran.statuses) == (1, {"test/b.js::b": "passed"})
    assert "absent" in ran.output


def test_a_run_that_dies_is_no_pass(npm_test):
    ran = npm_test("mocha", {"test/a.js": "it('a', () => process.exit(0))"})
    assert (ran.statuses, list(ran.report.uncollected)) == ({}, [""])


def test_no_tests_yet(npm_test):
    report = npm_test("mocha", {}).report
    assert (report.tests, report.uncollected) == ({}, {})


def test_a_mocha_that_a_test_starts_is_not_reported(npm_test):
    outer = """it('outer', (done) => {
      new (require('mocha').Mocha)().addFile('inner.js').run(() => done());
    })"""
    ran = npm_test("mocha", {"test/a.js": outer, "inner.js": "it('inner', () => { throw 1 })"})
    assert (ran.code, ran.statuses) == (0, {"test/a.js::outer": "passed"})


@pytest.mark.parametrize("runner", ["c8 --check-coverage --lines 100 mocha", "mocha -p -j 2"])
def test_a_rerun(npm_test, runner):
    files = {
        "code.js": "exports.f = () => {\n  return 1;\n};",
        "test/a.js": "require('../code.js'); it('a', () => {})",
        "test/b.js": CASES,
    }
    script = f"{runner} --fail-zero test/b.js && {runner} && echo went on"
    ran = npm_test(script, files, {"test/a.js::a": "test/a.js"})
    assert (ran.code, ran.statuses, ran.report.uncollected) == (0, {"test/a.js::a": "passed"}, {})
