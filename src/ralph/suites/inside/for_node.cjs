// node --test: listen to the event stream inside the process that runs each file.
const { Readable } = require("stream");
const { describe, open } = require("./channel.cjs");
const { shouldRun } = require("./chosen.cjs");

const NOT_ITS_OWN_FAULT = ["hookFailed", "cancelledByParent"];

function attach() {
  const entry = process.env.NODE_TEST_CONTEXT ? process.argv[1] : "";
  if (!entry && !/test-isolation[= ]none/.test(process.execArgv.join(" "))) {
    process.on("exit", () => open().close()); // a report, even with no test files
    return;
  }
  if (!shouldRun(entry)) process.exit(0);
  const channel = open(entry);
  const names = [];
  let stream, crash;
  let failed = false;
  let ended = false;

  function hear(type, { name, nesting, details = {}, skip, todo, expectFailure, file }) {
    if (type === "test:start") names.splice(nesting, Infinity, name);
    if (type === "test:plan" && nesting === 0) ended = true;
    if (type !== "test:pass" && type !== "test:fail") return;
    const { failureType, cause, message } = details.error || {};
    const why = cause && cause.message ? describe(cause) : message;
    let status = NOT_ITS_OWN_FAULT.includes(failureType) ? "error" : "failed";
    if (type === "test:pass") status = expectFailure ? "skipped" : "passed";
    if (skip || todo) status = "skipped";
    failed = failed || status === "failed" || status === "error";
    if (details.type !== "suite") {
      channel.test(entry || file, [...names.slice(0, nesting), name], status, why);
    } else if (type === "test:fail" && failureType !== "subtestsFailed" && !todo) {
      channel.uncollected(entry || file, `${name}: ${why}`);
    }
  }

  const { emit } = Readable.prototype;
  Readable.prototype.emit = function (type, data) {
    if (typeof type === "string" && type.startsWith("test:")) {
      if (!stream && this.constructor.name === "TestsStream") stream = this;
      if (this === stream && data) hear(type, data);
    }
    return emit.apply(this, arguments);
  };
  process.on("uncaughtExceptionMonitor", (error) => (crash = crash || error));
  process.once("beforeExit", () => (ended = ended || !stream));
  process.on("exit", (code) => {
    if (code && !failed) channel.uncollected(entry, crash || `Exit status ${code}`);
    // A plain script, which never loads node:test, may exit as it likes.
    if (ended || !process.moduleLoadList.includes("NativeModule test")) channel.close();
  });
}

module.exports = { attach };
