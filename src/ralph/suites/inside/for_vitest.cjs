// Vitest: listen where it calls its reporters. A --reporter flag would replace the project's own.
const Module = require("module");
const { pathToFileURL } = require("url");
const { isRerun, shouldRun } = require("./chosen.cjs");

function attach() {
  globalThis[Symbol.for("ralph.vitest")] = listen;
  if (parseInt(process.versions.node) >= 25) {
    Module.registerHooks({ load: (url, context, next) => marked(url, next(url, context)) });
  } else if (Module.register) {
    Module.register(pathToFileURL(__filename));
  }
}

async function load(url, context, next) {
  return marked(url, await next(url, context));
}

function marked(url, loaded) {
  if (!url.includes("/vitest/dist/") || !loaded.source) return loaded;
  const source = Buffer.from(loaded.source).toString();
  if (!/^(class Vitest|var Vitest = class) \{/m.test(source)) return loaded;
  return { ...loaded, source: `${source}\n;globalThis[Symbol.for("ralph.vitest")]?.(Vitest);` };
}

function runChosenFiles(Vitest) {
  const { runFiles } = Vitest.prototype;
  Vitest.prototype.runFiles = function (files, ...rest) {
    Object.assign(this.config, { passWithNoTests: true, shard: undefined });
    if (this.coverageProvider?.options) this.coverageProvider.options.thresholds = undefined;
    const chosen = files.filter((file) => shouldRun(file.moduleId || file[1]));
    return runFiles.call(this, chosen, ...rest);
  };
}

function listen(Vitest) {
  if (isRerun) runChosenFiles(Vitest);
  const { report } = Vitest.prototype;
  let channel;
  let running = false;
  Vitest.prototype.report = function (event, ...args) {
    if (event === "onInit" && !channel) {
      channel = require("./channel.cjs").open();
      for (const { config } of [this, ...this.projects]) config.bail = 0;
      // With no test files, older versions exit without announcing an end.
      process.on("exit", () => running || channel.close());
    } else if (event === "onCollected" || event === "onTestModuleQueued") {
      running = true;
    } else if (running && (event === "onFinished" || event === "onTestRunEnd")) {
      running = false;
      for (const file of this.state.getFiles()) send(channel, file, file, [file.projectName], "");
      const { dangerouslyIgnoreUnhandledErrors: ignored } = this.config;
      for (const error of ignored ? [] : this.state.getUnhandledErrors()) {
        channel.uncollected(error?.VITEST_TEST_PATH || "", `Unhandled: ${describe([error])}`);
      }
    }
    return report.call(this, event, ...args);
  };
}

// `broken` is why a hook of an enclosing suite failed.
function send(channel, file, task, names, broken) {
  const { state, errors, hooks = {} } = task.result || {};
  const message = describe(errors);
  if (task.tasks) {
    if (message && !task.tasks.length) channel.uncollected(file.filepath, message);
    for (const child of task.tasks) {
      send(channel, file, child, [...names, child.name], broken || message);
    }
    return;
  }
  let status = { pass: "passed", fail: "failed", skip: "skipped" }[state] || "planned";
  if (status === "failed" && Object.values(hooks).includes("run")) status = "error";
  if (broken && status !== "failed") status = "error";
  else if (["skip", "todo"].includes(task.mode) || (task.fails && state === "pass")) {
    status = "skipped";
  }
  channel.test(file.filepath, names, status, message || broken);
}

function describe(errors) {
  return (errors || []).map(require("./channel.cjs").describe).join("\n");
}

module.exports = { attach, load };
