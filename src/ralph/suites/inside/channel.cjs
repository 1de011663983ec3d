// The side channel that channel.py describes.
const { openSync, readFileSync, writeSync } = require("fs");
const path = require("path");

const scratch = path.join(__dirname, "..", "..");
const added = JSON.parse(readFileSync(path.join(scratch, "added.json"), "utf8"));
const { stringify } = JSON; // tests may replace it

// Runners that the tests themselves start go unreported.
function withdraw() {
  for (const [name, [parts, separator]] of Object.entries(added)) {
    let value = process.env[name];
    if (value === undefined) continue;
    for (const part of parts) {
      value = value.split(part + separator).join("").split(separator + part).join("");
    }
    if (parts.includes(value)) delete process.env[name];
    else process.env[name] = value;
  }
}

// `keepHooks` is for a process that leaves the tests to others, which report them.
function open(scope = "", { keepHooks = false } = {}) {
  if (!keepHooks) withdraw();
  const { _RALPH_PACKAGE: owner, _RALPH_SCRIPTS: scripts } = process.env;
  // Several packages of a workspace may run one shared file.
  const sharedBy = (file) => owner && !`${file}`.startsWith(`${owner}/`) && owner;
  const name = `${Date.now()}000000-${process.pid}-${process.hrtime()[1]}`;
  const descriptor = openSync(path.join(scratch, "reports", name), "a");
  let count = 0;
  const clipped = (message) => String(message || "").slice(0, 2000);
  const send = (record) => {
    try {
      writeSync(descriptor, stringify(record) + "\n");
    } catch {
      // The report then shows a run that never ended.
    }
  };
  send({ scope, scripts });
  return {
    test: (file, names, status, message) =>
      send({
        key: String(count++),
        file,
        name: [sharedBy(file), ...names].filter(Boolean).join(" > "),
        status,
        message: clipped(message),
      }),
    uncollected: (file, message) => send({ uncollected: file, message: clipped(message) }),
    close: () => send({ end: true }),
  };
}

// The error's name tells an assertion from a crash.
function describe(error) {
  const { name, message } = error || {};
  if (!message) return String(error);
  return name && !`${message}`.startsWith(name) ? `${name}: ${message}` : message;
}

module.exports = { added, describe, open, scratch };
