// Every Node.js that a gate starts runs this first.
const Module = require("module");
const path = require("path");

// Such as npm-cli.js, yarn-4.1.0.cjs, and the yarn/1.22.22/lib/cli.js that Yarn 1 starts.
const MANAGER = /\/(npm|pnpm|yarn|turbo)(-cli|pkg|[-/]v?\d[^/]*)?(\/lib\/cli)?(\.[cm]?js)?$/;

if (require("worker_threads").isMainThread) {
  // The stand-in for node took itself off PATH, but npm's scripts need it.
  const standIn = path.join(__dirname, "..", "..", "bin-node");
  const folders = (process.env.PATH || "").split(":");
  if (process.env.PATH && !folders.includes(standIn)) {
    process.env.PATH = [standIn, ...folders].join(":");
  }

  const program = process.argv[1] || "";

  // A rerun of a few tests isn't held to a coverage threshold.
  const measures =
    /\/(c8|nyc)(\.js)?$/.test(program) ||
    process.execArgv.some((flag) => /^--test-coverage-(lines|branches|functions)/.test(flag));
  if (measures && require("./chosen.cjs").isRerun) require("./exit_status.cjs").onExit(() => 0);

  const manager = MANAGER.exec(program);
  if (process.env.NODE_TEST_CONTEXT || process.execArgv.includes("--test")) {
    require("./for_node.cjs").attach();
  } else if (/(^|\/)vitest(\.mjs)?$/.test(program)) {
    require("./for_vitest.cjs").attach();
  } else if (/\/playwright(\/test)?(\/cli\.js)?$/.test(program) && process.argv[2] === "test") {
    require("./for_playwright.cjs").attach();
  } else if (manager) {
    require("./for_workspaces.cjs").attach(manager[1]);
  } else {
    // Jest and Mocha have many launchers (react-scripts, nx, ts-mocha), which all load these.
    const load = Module._load;
    Module._load = function (request) {
      const loaded = load.apply(this, arguments);
      if (/(^|\/)mocha(\.c?js)?$/.test(request)) require("./for_mocha.cjs").attach(loaded);
      return request === "jest-config" ? require("./for_jest.cjs").attach(loaded) : loaded;
    };
  }
}
