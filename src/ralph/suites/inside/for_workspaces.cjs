// Commands that run a script in many packages: npm, pnpm, Yarn and Turborepo.
//
// Each script's exit status is recorded, and its package manager is told that it passed, so that
// it goes on. (Turborepo would cache that, so it gets --continue.) The command fails at the end.
// A record is a file in the command's folder: the package's folder, the script's name and, once it
// has ended, its exit status, with a NUL after each.
const fs = require("fs");
const path = require("path");
const { added, open, scratch } = require("./channel.cjs");
const { onExit } = require("./exit_status.cjs");

// Turborepo's strict mode lets its own prefix through.
const COMMAND = "TURBO_RALPH_COMMAND";
const SHELLS = ["npm_config_script_shell", "pnpm_config_script_shell"];
const TESTS = /(^|[^a-z]|^pre|^post)(t|tests?|e2e|specs?|jest|vitest|mocha)($|[^a-z])/;
const LINTS = /lint|format|prettier|type-?check|types|^check$/;
const NO_SCRIPT = /^(i|ci|install|add|rebuild|update|pack|publish|deploy|turbo)$/;
const MANY_PACKAGES = {
  npm: /^(--?ws|--workspaces(=true)?|(-w|--workspace)(=.*)?)$/,
  pnpm: /^(-r|--recursive|recursive|multi|m|--parallel|-F.*|--filter(-prod)?(=.*)?)$/,
};
const NAMES_PACKAGES = /^(-F|-w|--filter|--workspace|--include|--exclude|--from)$/;
const TURBO_RUNS_NOTHING = new RegExp(
  "^(--(dry|graph|help|version).*|-h|bin|boundaries|daemon|devtools|gen|generate|info|link|login" +
    "|logout|ls|prune|query|scan|telemetry|unlink|watch)$",
);

// The arguments that are neither options nor the names of packages.
const wordsOf = (args) =>
  args.filter((arg, at) => !arg.startsWith("-") && !NAMES_PACKAGES.test(args[at - 1]));

// How the tool starts each package's script, or nothing if this isn't such a command.
function kindOf(tool, args) {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const has = (pattern) => own.some((arg) => pattern.test(arg));
  if (tool === "turbo") {
    const words = own.filter((arg, at) => !at || arg.startsWith("-"));
    return own.length && !words.some((arg) => TURBO_RUNS_NOTHING.test(arg)) && "turbo";
  }
  if (tool !== "yarn") return has(MANY_PACKAGES[tool]) && !has(NO_SCRIPT) && "shell";
  const next = own.includes("workspaces") && own[own.indexOf("workspaces") + 1];
  return { run: "yarn", foreach: "plugin" }[next];
}

function attach(tool) {
  const outer = JSON.parse(process.env[COMMAND] || "{}");
  const args = process.argv.slice(2);
  const kind = kindOf(tool, args);
  if (kind && outer.tool === tool) return; // a launcher, such as Corepack, has been here
  if (kind) watchCommand(tool, kind, args);
  else if (["turbo", "yarn"].includes(outer.kind)) watchPackageManager(outer, args);
}

function watchCommand(tool, kind, args) {
  const folder = fs.mkdtempSync(path.join(scratch, "packages", "command-"));
  const ours = Object.entries(process.env).filter(
    ([name]) => SHELLS.includes(name) || /^_RALPH_(STEP|SCRIPTS)$/.test(name),
  );
  process.env[COMMAND] = JSON.stringify({ tool, kind, folder, env: Object.fromEntries(ours) });
  if (kind === "shell") useScriptShell(folder);
  if (kind === "turbo") runEveryTask(args);
  if (kind === "plugin") {
    process.env.YARN_PLUGINS = [process.env.YARN_PLUGINS, __filename].filter(Boolean).join(";");
  }

  const start = () => open(process.cwd(), { keepHooks: true });
  const early = wordsOf(args).some((word) => TESTS.test(word) && !LINTS.test(word)) && start();
  onExit((code) => {
    const scripts = readScripts(folder);
    const failed = scripts.filter((script) => script.status !== "0");
    if (early || scripts.some((script) => script.reported)) {
      const channel = early || start();
      for (const script of failed) reportFailure(channel, script);
      if (code && !(kind === "turbo" && failed.length)) {
        const why = `${tool} failed with exit status ${code}, so some packages may not have run.`;
        channel.uncollected(process.cwd(), why);
      }
      channel.close();
    }
    return code || (failed.length && (Number(failed[0].status) || 1));
  });
}

// A linter's failure is told by its findings.
function reportFailure(channel, { place, name, status, explained }) {
  if (explained || LINTS.test(name)) return;
  const how = status ? `failed with exit status ${status}` : "didn't finish";
  channel.uncollected(place, `The script "${name}" ${how}, and reported no failed test.`);
}

function readScripts(folder) {
  const reports = fs
    .readdirSync(path.join(scratch, "reports"))
    .map((name) => fs.readFileSync(path.join(scratch, "reports", name), "utf8"));
  const names = fs.readdirSync(folder).filter((name) => name.startsWith("script-"));
  return names.map((id) => {
    const [place, name = "", status] = fs.readFileSync(path.join(folder, id), "utf8").split("\0");
    const key = ` ${path.basename(folder)}/${id} `;
    const own = reports.filter((report) => report.slice(0, report.indexOf("\n")).includes(key));
    const explained = own.some((report) => /"status": ?"(failed|error)"|{"uncollected"/.test(report));
    return { place, name, status, reported: own.length > 0, explained };
  });
}

// Record a script's start, and mark `env` as its own. Returns the function that records its end.
function record(folder, place, name, env) {
  const id = `script-${process.pid}-${process.hrtime.bigint()}`;
  fs.writeFileSync(path.join(folder, id), `${place}\0${name}\0`);
  delete env[COMMAND];
  env._RALPH_PACKAGE = place;
  env._RALPH_SCRIPTS = `${env._RALPH_SCRIPTS || ""} ${path.basename(folder)}/${id} `;
  return (status) => fs.appendFileSync(path.join(folder, id), `${status}\0`);
}

const goingOn = (name, status) =>
  `The script "${name}" failed with exit status ${status}. The other packages still run.`;

// npm and pnpm: a shell that does what record() does, around the shell that they would have used.
function useScriptShell(folder) {
  const quoted = (text) => `'${text.replace(/'/g, "'\\''")}'`;
  const before = (name) => process.env[name] || process.env[name.toUpperCase()];
  const restore = SHELLS.map((name) =>
    before(name) ? `export ${name}=${quoted(before(name))}` : `unset ${name}`,
  );
  const script = `#!/bin/sh
${restore.join("\n")}
unset ${COMMAND}
record=$(mktemp ${quoted(folder)}/script-XXXXXX)
export _RALPH_PACKAGE="$(pwd -P)"
export _RALPH_SCRIPTS="$_RALPH_SCRIPTS ${path.basename(folder)}/\${record##*/} "
printf '%s\\0' "$_RALPH_PACKAGE" "$npm_lifecycle_event" > "$record"
${quoted(SHELLS.map(before).find(Boolean) || "/bin/sh")} "$@"
status=$?
printf '%s\\0' $status >> "$record"
[ $status = 0 ] || printf '${goingOn("%s", "%s")}\\n' "$npm_lifecycle_event" $status >&2
`;
  fs.writeFileSync(path.join(folder, "sh"), script, { mode: 0o755 });
  for (const name of SHELLS) {
    delete process.env[name.toUpperCase()];
    process.env[name] = path.join(folder, "sh");
  }
}

// Turborepo: a task that is replayed from the cache would report no tests.
function runEveryTask(args) {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  const hasNoTests = (task) => /^(run|build)$/.test(task) || /lint|format|type/.test(task);
  const forced = !wordsOf(args).every(hasNoTests);
  const replaced = forced
    ? /^--(continue|force|cache|no-cache|remote-only|remote-cache-read-only)(=|$)/
    : /^--continue(=|$)/;
  const takesValue = (flag, value) =>
    replaced.test(flag) && (flag === "--cache" || /^(true|false)$/.test(value));
  const kept = args
    .slice(0, end)
    .filter((arg, at) => !replaced.test(arg) && !takesValue(args[at - 1], arg));
  if (forced) for (const name of ["TURBO_CACHE", "TURBO_REMOTE_ONLY"]) delete process.env[name];
  process.argv.splice(2, end, ...kept, "--continue", ...(forced ? ["--force"] : []));
}

// Turborepo and Yarn 1 start a package manager in each package.
function watchPackageManager({ kind, folder, env }, args) {
  if (!args.includes("run")) return;
  const name = args[args.indexOf("run") + 1];
  // Of what strict mode has dropped, only the variables of our hooks come back.
  Object.assign(process.env, env);
  for (const [variable, [parts, separator]] of Object.entries(added)) {
    process.env[variable] ??= parts.join(separator);
  }
  const finish = record(folder, process.cwd(), name, process.env);
  onExit((code) => {
    finish(code);
    return kind === "yarn" ? 0 : code;
  });
}

// Yarn 2 and later load this file as a plugin.
function factory() {
  const { kind, folder } = JSON.parse(process.env[COMMAND] || "{}");
  const wrapScriptExecution = async (run, project, locator, name, { cwd, env, stderr }) => {
    if (kind !== "plugin") return run;
    return async () => {
      const finish = record(folder, cwd, name, env);
      const status = await run();
      finish(status);
      if (status) stderr.write(`${goingOn(name, status)}\n`);
      return 0;
    };
  };
  return { hooks: { wrapScriptExecution } };
}

module.exports = { attach, factory, name: "ralph" };
