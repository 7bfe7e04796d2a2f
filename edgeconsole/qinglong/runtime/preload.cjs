// What QingLong gives a Node script before it starts. Written by edgeconsole, which replaces any edit.
const { existsSync } = require("node:fs");

const { env } = process;

// A worker thread loads this file again.
if ("PREV_NODE_OPTIONS" in env) {
  env.NODE_OPTIONS = env.PREV_NODE_OPTIONS;
  delete env.PREV_NODE_OPTIONS;
  process.on("SIGTERM", () => process.exit(15));
  globalThis.QLAPI = { notify: (...values) => require("sendNotify").sendNotify(...values) };

  if (existsSync(env.file_task_before_js)) {
    try {
      require(env.file_task_before_js);
    } catch (error) {
      console.error("task: config/task_before.js failed:", error);
    }
  }
}
