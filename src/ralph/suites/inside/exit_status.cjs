// Has the last word on this process's exit status, which npm for one sets in a listener of its own.

// `decide` gets the status that the program chose, and returns the one to exit with.
function onExit(decide) {
  const { emit, reallyExit } = process;
  let status;
  process.reallyExit = (code) => reallyExit.call(process, status ?? code);
  process.emit = function (event, ...args) {
    if (event !== "exit") return emit.call(this, event, ...args);
    status ??= decide(Number(args[0] || 0));
    const heard = emit.call(this, event, ...args);
    process.exitCode = status;
    return heard;
  };
}

module.exports = { onExit };
