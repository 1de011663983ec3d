// Playwright Test: one more reporter, named in a variable so that the project's own stay.
const { open } = require("./channel.cjs");
const { files, isRerun, select } = require("./chosen.cjs");

let channel;

class Reporter {
  static attach() {
    const args = process.argv.slice(3).filter((arg) => arg !== "--last-failed");
    if (args.some((arg) => /^(--list|--help|-h|--ui)$/.test(arg))) return;
    if (isRerun) args.unshift(...fileFilters(args), "--pass-with-no-tests");
    process.argv.splice(3, Infinity, ...args);
    process.env.PW_TEST_REPORTER = __filename;
    process.on("exit", (code) => {
      if (channel || !code) return;
      channel = open();
      channel.uncollected("", "Playwright couldn't load its configuration.");
      channel.close();
    });
  }

  constructor() {
    delete process.env.PW_TEST_REPORTER;
    channel = open();
    this.errors = [];
  }

  printsToStdio() {
    return false;
  }

  // Only recent versions call this. The others rerun whole files.
  preprocess({ config, suite, testRun }) {
    if (!isRerun) return;
    const tests = suite.allTests();
    const kept = select(tests, fileOf, (test) => namesOf(test).join(" > "));
    const needed = config.projects.flatMap((project) => [...project.dependencies, project.teardown]);
    const prepares = (test) => needed.includes(test.parent.project().name);
    // A set-up project runs only for the sake of the tests that depend on it.
    if ([...kept].some(prepares)) return;
    const groups = new Set([...kept].map(serialGroup));
    testRun.skipSharding();
    for (const test of tests) {
      if (!groups.has(serialGroup(test)) && !prepares(test)) testRun.exclude(test);
    }
  }

  onBegin(config, suite) {
    config.maxFailures = 0;
    Object.assign(this, { config, suite });
  }

  onError(error) {
    if (!/^(Error: )?No tests found/.test(error.message)) this.errors.push(error);
  }

  onEnd() {
    const tests = this.suite?.allTests() || [];
    const ran = tests.some((test) => test.results.length);
    for (const error of this.errors) {
      // One file that doesn't load keeps all the others from running.
      const place = ran ? error.location?.file : this.config?.rootDir;
      channel.uncollected(place || "", error.message || error.value);
    }
    for (const test of tests) {
      const failure = test.results.filter((result) => result.errors.length).pop();
      const message = failure?.errors.map((error) => error.message || error.value).join("\n");
      channel.test(fileOf(test), namesOf(test), this.statusOf(test, failure), message);
    }
    channel.close();
  }

  statusOf(test, failure) {
    const outcome = test.outcome();
    if (outcome === "skipped") return test.expectedStatus === "skipped" ? "skipped" : "planned";
    if (outcome === "expected" || (outcome === "flaky" && !this.config.failOnFlakyTests)) {
      return test.expectedStatus === "passed" ? "passed" : "skipped";
    }
    const inHook = failure?.steps.some((step) => step.category === "hook" && step.error);
    return inHook ? "error" : "failed";
  }
}

// Filters add up, so there are none if the command may have its own. They would also move shards.
function fileFilters(args) {
  if (args.some((arg) => !arg.startsWith("-") || arg.startsWith("--shard"))) return [];
  return files.map((file) => `(^|/)${file.replace(/[^\w/]/g, "\\$&")}$`);
}

function suitesOf(test) {
  return test.parent ? [...suitesOf(test.parent), test.parent] : [];
}

// A test's own location may be in a helper.
const fileOf = (test) => suitesOf(test).find((suite) => suite.location).location.file;

function namesOf(test) {
  const [, project, , ...titles] = test.titlePath();
  return [project, ...titles].filter(Boolean);
}

const serialGroup = (test) =>
  suitesOf(test).find((suite) => suite._parallelMode === "serial") || test;

module.exports = Reporter;
