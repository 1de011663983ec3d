// Mocha: listen to its runner. With --parallel, each worker reports the files that it runs.
const path = require("path");
const { describe, open } = require("./channel.cjs");
const { isRerun, shouldRun } = require("./chosen.cjs");

const attached = new WeakSet();
let current; // the outermost Mocha at work: { mocha, channel, unloaded }
let reported = false;

function attach(Mocha) {
  if (!Mocha?.prototype?.loadFiles || !Mocha.prototype.run || attached.has(Mocha)) return;
  attached.add(Mocha);
  const { loadFilesAsync, run } = Mocha.prototype;

  // Mocha would give up at the first file that doesn't load.
  Mocha.prototype.loadFilesAsync = async function (...args) {
    if (!begin(this) || !this.files.length) return loadFilesAsync.apply(this, args);
    const { files } = this;
    for (const file of files) {
      try {
        this.files = [file];
        await loadFilesAsync.apply(this, args);
      } catch (error) {
        current.channel.uncollected(path.resolve(file), describe(error));
        if (this.isWorker) {
          end();
          throw error;
        }
        console.error(`\nCan't load ${file}:`, error);
        current.unloaded++;
        keepFiles(this.suite, (other) => other !== file);
        this.ui(this.options.ui); // or later files would land inside its unfinished describe()
      } finally {
        this.files = files;
      }
    }
  };

  Mocha.prototype.run = function (done) {
    if (!begin(this)) return run.call(this, done);
    const { channel, unloaded } = current;
    if (isRerun) this.options.failZero = false;
    const parallel = isParallel(this);
    if (parallel) this.files = this.files.filter((file) => shouldRun(path.resolve(file)));
    const results = new Results(channel, this.options.dryRun);
    let runner;

    const Reporter = this._reporter;
    this._reporter = function (started, options) {
      runner = started;
      if (!parallel) results.listen(runner);
      return new Reporter(runner, options);
    };
    try {
      return run.call(this, (failures) => {
        results.send();
        if (failures > runner.failures) channel.uncollected("", "A global fixture failed.");
        end();
        done?.(unloaded ? failures + unloaded : failures);
      });
    } finally {
      this._reporter = Reporter;
    }
  };

  // With no test files, Mocha exits before it runs.
  if (/\/_?mocha(\.js)?$/.test(process.argv[1] || "")) {
    process.on("exit", (code) => code && !reported && open().close());
  }
}

const isParallel = (mocha) => mocha._runnerClass?.name === "ParallelBufferedRunner";

// Returns false for a Mocha that the tests themselves have started.
function begin(mocha) {
  if (!current) {
    const scope = mocha.isWorker ? path.resolve(mocha.files[0]) : "";
    current = { mocha, channel: open(scope, { keepHooks: isParallel(mocha) }), unloaded: 0 };
    reported = true;
  }
  return current.mocha === mocha;
}

function end() {
  current.channel.close();
  current = undefined;
}

function keepFiles(root, wanted) {
  root.tests = root.tests.filter((test) => wanted(test.file));
  root.suites = root.suites.filter((suite) => wanted(suite.file));
}

class Results {
  constructor(channel, dryRun) {
    this.channel = channel;
    this.passed = dryRun ? "skipped" : "passed";
    this.tests = new Map();
  }

  listen(runner) {
    runner.on("start", () => {
      keepFiles(runner.suite, (file) => shouldRun(file && path.resolve(file)));
      this.plan(runner.suite, runner);
    });
    runner.on("pass", (test) => this.set(test, this.passed));
    runner.on("pending", (test) => test.type === "test" && this.set(test, "skipped"));
    runner.on("fail", (failed, error) => {
      if (failed.type === "test") this.set(failed, "failed", describe(error));
      else this.hookFailed(failed, describe(error));
    });
  }

  plan(suite, runner) {
    suite.bail(false);
    for (const test of suite.tests) {
      const matches = test.fullTitle().search(runner._grep) >= 0;
      if (matches !== Boolean(runner._invert)) {
        this.set(test, test.isPending() ? "skipped" : "planned");
      }
    }
    for (const child of suite.suites) this.plan(child, runner);
  }

  set(attempt, status, message) {
    const test = attempt.retriedTest?.() || attempt;
    if (this.tests.get(test)?.status !== "failed") this.tests.set(test, { status, message });
  }

  // A hook's failure is an error of its test, and of the others in its suite that now won't run.
  hookFailed(hook, message) {
    const within = (suite) => suite && (suite === hook.parent || within(suite.parent));
    const own = hook.type === "hook" && hook.ctx?.currentTest;
    if (!own) this.channel.uncollected(hook.file || "", `${hook.title}: ${message}`);
    for (const [test, { status }] of this.tests) {
      if (status === "planned" && within(test.parent)) this.set(test, "error", message);
    }
    if (own && (this.tests.has(own) || own.retriedTest?.())) this.set(own, "error", message);
  }

  send() {
    for (const [test, { status, message }] of this.tests) {
      this.channel.test(test.file && path.resolve(test.file), test.titlePath(), status, message);
    }
  }
}

module.exports = { attach };
