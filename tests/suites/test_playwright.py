import json
import shutil

import pytest

from support.node_tools import node_modules
from support.parts import need

HEAD = "const { test, expect } = require('@playwright/test');"
CASES = """
test.describe("sum", () => {
  test("is wrong", () => expect(-1).toBe(5));
  test("is right", () => {});
  test("needs two tries", ({}, info) => expect(info.retry).toBe(1));
  test.skip("waits", () => {});
  test.fail("is known", () => expect(1).toBe(2));
});
test.describe.serial("database", () => {
  test.beforeEach(() => { throw new Error("no database"); });
  test("is read", () => {});
  test("is written", () => {});
});
"""


@pytest.fixture
def playwright(gate, workspace):
    (workspace / "node_modules").symlink_to(node_modules("runners"))

    def run(script, files, only=None, **config):
        files = {
            "package.json": json.dumps({"scripts": {"e2e": script}}),
            "playwright.config.js": f"module.exports = {json.dumps({'workers': 1, **config})}",
            **{name: HEAD + text for name, text in files.items()},
        }
        return gate("npm run e2e", files, {"npm_config_update_notifier": "false"}, only)

    return run


def test_every_kind_of_outcome(playwright):
    ran = playwright("playwright test -x", {"a.spec.js": CASES}, retries=1, reporter="line")
    assert ran.statuses == {
        "a.spec.js::sum > is wrong": "failed",
        "a.spec.js::sum > is right": "passed",
        "a.spec.js::sum > needs two tries": "passed",
        "a.spec.js::sum > waits": "skipped",
        "a.spec.js::sum > is known": "skipped",
        "a.spec.js::database > is read": "error",
        "a.spec.js::database > is written": "error",
    }
    assert (ran.code, ran.report.uncollected) == (1, {})
    assert "Received: -1" in ran.report.tests["a.spec.js::sum > is wrong"].message
    assert "1 flaky" in ran.output


def test_projects_in_a_real_browser(playwright):
    need("chromium")
    source = """test("fits", async ({ page }) => {
      await page.setContent("<h1>Shop</h1>");
      expect((await page.locator("h1").boundingBox()).width).toBeGreaterThan(500);
    });"""
    ran = playwright(
        "playwright test",
        {"e2e/a.spec.js": source},
        use={"launchOptions": {"executablePath": shutil.which("chromium")}},
        projects=[
            {"name": name, "use": {"viewport": {"width": width, "height": 600}}}
            for name, width in (("phone", 390), ("desktop", 1280))
        ],
        maxFailures=1,
        testDir="e2e",
    )
    assert ran.statuses == {
        "e2e/a.spec.js::phone > fits": "failed",
        "e2e/a.spec.js::desktop > fits": "passed",
    }


def test_what_keeps_all_tests_from_running(playwright):
    empty = playwright("playwright test", {}).report
    assert (empty.tests, empty.uncollected) == ({}, {})
    files = {"e2e/a.spec.js": "require('./absent')", "e2e/b.spec.js": "test('b', () => {})"}
    broken = playwright("playwright test", files, testDir="e2e").report
    assert "absent" in broken.uncollected["e2e"]
    assert list(playwright("playwright test", {}, retries="x").report.uncollected) == [""]


def test_a_rerun_keeps_serial_groups_and_set_up_projects(playwright):
    source = """
    test("it's (1)", () => {});
    test("other", () => {});
    test.describe.serial("steps", () => { test("one", () => {}); test("two", () => {}); });
    """
    files = {"[id].spec.js": source, "b.spec.js": source, "log.in.js": "test('in', () => {})"}
    projects = [
        {"name": "setup", "testMatch": "log.in.js"},
        {"name": "web", "dependencies": ["setup"]},
    ]
    only = {f"[id].spec.js::web > {name}": "[id].spec.js" for name in ("it's (1)", "steps > two")}
    script = "playwright test b.spec && playwright test"
    ran = playwright(script, files, only, projects=projects)
    assert set(ran.statuses) == {*only, "[id].spec.js::web > steps > one", "log.in.js::setup > in"}
    assert (ran.code, ran.report.uncollected) == (0, {})
    setup = {"log.in.js::setup > in": "log.in.js"}
    assert set(playwright("playwright test", {}, setup, projects=projects).statuses) == set(setup)
