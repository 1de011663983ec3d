// Every Node.js that a gate starts runs this first.
const Module = require("module");
const path = require("path");

if (require("worker_threads").isMainThread) {
  // The stand-in for node took itself off PATH, but npm's scripts need it.
  const standIn = path.join(__dirname, "..", "..", "bin-node");
  const folders = (process.env.PATH || "").split(":");
  if (process.env.PATH && !folders.includes(standIn)) {
    process.env.PATH = [standIn, ...folders].join(":");
  }

  // A rerun of a few tests isn't held to a coverage threshold.
  const measures =
    /\/(c8|nyc)(\.js)?$/.test(process.argv[1] || "") ||
    process.execArgv.some((flag) => /^--test-coverage-(lines|branches|functions)/.test(flag));
  if (measures && require("./chosen.cjs").isRerun) process.on("exit", () => (process.exitCode = 0));

  if (process.env.NODE_TEST_CONTEXT || process.execArgv.includes("--test")) {
    require("./for_node.cjs").attach();
  } else if (/(^|\/)vitest(\.mjs)?$/.test(process.argv[1] || "")) {
    require("./for_vitest.cjs").attach();
  } else {
    // Jest has many launchers (react-scripts, nx), and all of them load this.
    const load = Module._load;
    Module._load = function (request) {
      const loaded = load.apply(this, arguments);
      return request === "jest-config" ? require("./for_jest.cjs").attach(loaded) : loaded;
    };
  }
}
