// The tests that a rerun is for; see chosen.py. Most runners run their files whole, since a
// JavaScript test often builds on those before it.
const { readFileSync } = require("fs");
const path = require("path");

const list = readFileSync(path.join(__dirname, "..", "..", "chosen.json"), "utf8");
const chosen = new Map(Object.entries(JSON.parse(list)));
const isRerun = chosen.size > 0;

const stable = (name) => name.replace(/\x1b\[[0-9;]*m|( #\d+)+$|[\s\x00-\x1f\x7f-\x9f]/g, "");

function chosenIn(file) {
  return file.split("/").flatMap((_, at, parts) => chosen.get(parts.slice(at).join("/")) || []);
}

const shouldRun = (file) => !isRerun || !file || chosenIn(file).length > 0;

// Returns the set of tests to run. If a chosen name isn't in its file, all of the file runs.
function select(tests, fileOf, nameOf) {
  const kept = new Set();
  for (const file of new Set(tests.map(fileOf).filter(shouldRun))) {
    const found = tests.filter((test) => fileOf(test) === file);
    const wanted = new Set(chosenIn(file).map(stable));
    const named = found.filter((test) => wanted.has(stable(nameOf(test))));
    const allFound = new Set(named.map(nameOf).map(stable)).size === wanted.size;
    for (const test of allFound ? named : found) kept.add(test);
  }
  return kept;
}

module.exports = { files: [...chosen.keys()], isRerun, select, shouldRun };
