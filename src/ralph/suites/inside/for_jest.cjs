// Jest: one more reporter, added once the settings are read so that the project's own stay.
const { open } = require("./channel.cjs");
const { isRerun, shouldRun } = require("./chosen.cjs");

let channel;
let running = false;

class Reporter {
  static attach(jestConfig) {
    const readConfigs = async (argv, ...rest) => {
      if (channel || argv.showConfig || argv.listTests || argv.clearCache) {
        return jestConfig.readConfigs(argv, ...rest);
      }
      channel = open();
      // When it finds no tests, Jest exits without a word to any reporter.
      process.on("exit", () => running || channel.close());
      try {
        const read = await jestConfig.readConfigs(argv, ...rest);
        const reporters = [...(read.globalConfig.reporters || [["default", {}]]), [__filename, {}]];
        const changes = { reporters, bail: 0, onlyFailures: false };
        if (isRerun) Object.assign(changes, runChosenFiles(read.globalConfig));
        return { ...read, globalConfig: Object.freeze({ ...read.globalConfig, ...changes }) };
      } catch (error) {
        channel.uncollected("", error.message);
        throw error;
      }
    };
    return new Proxy(jestConfig, {
      get: (real, name) => (name === "readConfigs" && real[name] ? readConfigs : real[name]),
    });
  }

  onRunStart() {
    running = true;
  }

  onTestResult(_, { testFilePath, testExecError, failureMessage, testResults, displayName }) {
    if (testExecError) channel.uncollected(testFilePath, withoutStack(failureMessage));
    for (const test of testResults) {
      const message = test.failureMessages.join("\n");
      const failure = message.includes("_callCircusHook") ? "error" : "failed";
      const passed = test.failing ? "skipped" : "passed";
      const status = { passed, failed: failure }[test.status] || "skipped";
      const names = [displayName && displayName.name, ...test.ancestorTitles, test.title];
      channel.test(testFilePath, names, status, withoutStack(message));
    }
  }

  onRunComplete() {
    running = false;
  }
}

// The sequencer has the last word on which files run. Returns the settings to change.
function runChosenFiles({ testSequencer }) {
  try {
    const loaded = require(testSequencer);
    const { prototype } = loaded.default || loaded;
    const { sort } = prototype;
    prototype.sort = async function (tests) {
      return (await sort.call(this, tests)).filter((test) => shouldRun(test.path));
    };
  } catch {
    // With a sequencer that can't be required, every file runs.
  }
  return { passWithNoTests: true, coverageThreshold: undefined };
}

function withoutStack(message) {
  return (message || "").replace(/\n\s+at .*(node_modules|node:|<anonymous>\)).*/g, "");
}

module.exports = Reporter;
