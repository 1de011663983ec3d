// The files that a rerun is for; see chosen.py. They run whole, since a JavaScript test
// often builds on those before it.
const { readFileSync } = require("fs");
const path = require("path");

const list = readFileSync(path.join(__dirname, "..", "..", "chosen.json"), "utf8");
const files = new Set(Object.keys(JSON.parse(list)));
const isRerun = files.size > 0;

function shouldRun(file) {
  if (!isRerun || !file) return true;
  return file.split("/").some((_, at, parts) => files.has(parts.slice(at).join("/")));
}

module.exports = { isRerun, shouldRun };
