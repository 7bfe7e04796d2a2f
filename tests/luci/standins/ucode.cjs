// Runs a ucode script that keeps to JavaScript's syntax, with as much of ucode and rpcd as the app uses.
// Strings hold bytes, as ucode's do. The script's absolute paths lie under the folder in the second argument.
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const net = require("node:net");

const [script, root] = process.argv.slice(2);
const toBytes = (text) => Buffer.from(text, "latin1");

function orNull(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

function readSome(descriptor, size) {
  const buffer = Buffer.alloc(size);
  return buffer.toString("latin1", 0, fs.readSync(descriptor, buffer));
}

function readFully(size) {
  const part = readSome(0, size);
  return part && part.length < size ? part + readFully(size - part.length) : part;
}

function popen(command) {
  const done = spawnSync("sh", ["-c", toBytes(root + command).toString()], { stdio: [0, "pipe", 2] });
  return { read: () => done.stdout.toString("latin1"), close: () => done.status };
}

function createSocket() {
  let descriptor;
  return {
    connect({ path }) {
      // Node.js has no blocking sockets, but connects to a Unix socket at once.
      const handle = net.connect(root + path)._handle;
      handle.setBlocking(true);
      descriptor = handle.fd;
      return orNull(() => fs.writeSync(descriptor, "") === 0);
    },
    send: (text) => orNull(() => fs.writeSync(descriptor, toBytes(text))),
    recv: (size) => orNull(() => readSome(descriptor, size)),
  };
}

// rpcd answers null for a session that it does not have.
function callRpcd(object, method, request) {
  const sessions = JSON.parse(fs.readFileSync(`${root}/sessions.json`, "latin1"));
  const session = object === "session" && sessions[request.ubus_rpc_session];
  if (!session) return null;
  if (method === "get") return { values: session.values };
  return { access: session.acls[request.scope]?.[request.object]?.includes(request.function) ?? false };
}

const modules = {
  fs: { popen, stdin: { read: readFully }, stdout: { write: (text) => fs.writeFileSync(1, toBytes(text)) } },
  socket: { AF_UNIX: 1, SOCK_STREAM: 1, create: createSocket },
  ubus: { connect: () => (fs.existsSync(`${root}/sessions.json`) ? { call: callRpcd } : null) },
};
const builtins = {
  exit: process.exit,
  filter: (items, test) => items.filter((item) => test(item)),
  getenv: (name) => (name in process.env ? Buffer.from(process.env[name]).toString("latin1") : null),
  index: (text, part) => text.indexOf(part),
  join: (separator, items) => items.join(separator),
  length: (value) => value?.length ?? null,
  match: (text, pattern) => text.match(pattern),
  min: Math.min,
  replace: (text, pattern, replacement) => text.replace(pattern, () => replacement),
  sprintf: (format, value) => format.replace("%J", () => JSON.stringify(value)),
  substr: (text, start, size) => text.substr(start, size),
};

const source = fs
  .readFileSync(script, "latin1")
  .replace(/^#!.*/, "")
  .replace(/^import (\{.*\}) from "(\w+)";/gm, "const $1 = modules.$2;");
new Function("modules", ...Object.keys(builtins), source)(modules, ...Object.values(builtins));
process.exit(0);
