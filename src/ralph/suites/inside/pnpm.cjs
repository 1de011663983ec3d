// What the wrapper for pnpm runs, since pnpm may be a native program. preload.cjs knows this name.
const { spawn } = require("child_process");
const { constants } = require("os");
const path = require("path");

const wrapper = path.join(__dirname, "..", "..", "bin-pnpm");
const folders = process.env.PATH.split(":").filter((folder) => folder !== wrapper);
const others = folders.join(":");
const args = process.argv.slice(2);

// Scripts call pnpm again and need the wrapper, but a version manager would come back for ever.
const call = JSON.stringify([process.cwd(), args]);
if (process.env.RALPH_PNPM !== call) folders.unshift(wrapper);
const env = { ...process.env, PATH: folders.join(":"), RALPH_PNPM: call };

const startReal = 'exec "$(PATH=$0; command -v pnpm || echo pnpm)" "$@"';
const child = spawn("/bin/sh", ["-c", startReal, others, ...args], { env, stdio: "inherit" });
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
