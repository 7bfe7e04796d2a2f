// Changes to tasks that need no editor: switching, pausing and deleting, of one or of many.
import { api, RETRY_WITHIN_MS } from "./api.js";
import { approved } from "./approval.js";
import { formDialog, openDialog } from "./dialog.js";
import { button, el, options, toast } from "./dom.js";
import { bound, checkbox, field, fieldError } from "./fields.js";
import { listOf, t } from "./i18n.js";
import { link } from "./place.js";
import { refusalWords } from "./refusals.js";
import { isLive, stopRun } from "./runs.js";
import { DAY, duration, fromServerClock, HOUR, now, zoneLabel } from "./time.js";

const MAX_BATCH = 1000;

export function toggleEnabled({ taskId, name, enabled, revision }) {
  const purpose = enabled ? t("Disable {0}", name) : t("Enable {0}", name);
  return approved(purpose, `/tasks/${taskId}/enabled`, {
    body: { enabled: !enabled, expectedRevision: revision },
  });
}

// Asks how long, and calls `send(untilMs)`. Resolves to whether the user went through with it.
function askForPause(title, send, { isWholeBox = false } = {}) {
  const draft = { length: `${HOUR}`, until: "" };
  const lengths = [HOUR, 8 * HOUR, DAY, 7 * DAY].map((ms) => [ms, duration(ms)]);
  const choices = options([...lengths, ["until", t("Until a time")], ["", t("Until resumed")]]);
  const until = field(
    t("Until"),
    bound("input", draft, "until", { type: "datetime-local", path: "untilMs" }),
    zoneLabel(),
  );
  until.hidden = true;
  function changed() {
    until.hidden = draft.length !== "until";
  }
  let startMs = 0;
  function save() {
    // A second try soon after a lost reply must be the same request.
    if (now() - startMs > RETRY_WITHIN_MS) startMs = now();
    if (draft.length !== "until") return send(draft.length ? startMs + Number(draft.length) : undefined);
    const untilMs = draft.until && fromServerClock(draft.until);
    const isNear = untilMs > now() && untilMs < now() + 366 * DAY;
    if (!isNear) throw fieldError("untilMs", t("Give a time in the coming year."));
    return send(untilMs);
  }
  const effect = isWholeBox
    ? t("Schedules and events rest. Alerts, heartbeats and runs by hand go on.")
    : t("Schedules and events rest, and runs by hand go on. A paused alert or heartbeat sends nothing.");
  const fields = [
    el("p", effect),
    field(t("How long"), bound("select", draft, "length", { changed }, choices)),
    until,
  ];
  return formDialog(title, fields, t("Pause"), save, { isChanged: () => false });
}

// A `task` of null is the whole box.
const pausePath = (task) => (task ? `/tasks/${task.taskId}/pause` : "v3/pause");

export function pause(task) {
  const purpose = task ? t("Pause {0}", task.name) : t("Pause all tasks, in every project");
  const send = (untilMs) => approved(purpose, pausePath(task), { body: { paused: true, untilMs } });
  return askForPause(purpose, send, { isWholeBox: !task });
}

export function resume(task) {
  const purpose = task ? t("Resume {0}", task.name) : t("Resume all tasks");
  return approved(purpose, pausePath(task), { body: { paused: false } });
}

// Deleting a task does not end its process, so this warns of any, and offers to stop them.
// `send` deletes, and gives the ids that are gone. Resolves to whether the user went through with it.
async function deleteMindingRuns(title, tasks, send) {
  const running = await fetchRunning(tasks);
  if (!running.length) {
    await send();
    return true;
  }
  const draft = { stop: true };
  async function deleteAndStop() {
    const deletedIds = await send();
    if (!draft.stop) return;
    const gone = running.filter(({ taskId }) => deletedIds.includes(taskId));
    await Promise.all(gone.flatMap(({ recentRuns }) => recentRuns.filter(isLive)).map(stopRun));
  }
  const fields = [
    el("p", t("Still running: {0}.", listOf(running.map(({ name }) => name)))),
    checkbox(t("Stop those runs too"), draft, "stop"),
    el("small", t("A run that goes on can be stopped later, under Runs.")),
  ];
  return formDialog(title, fields, t("Delete"), deleteAndStop, { danger: true });
}

// Asked afresh, since a run may have begun after the screen was drawn.
async function fetchRunning(tasks) {
  const filter = tasks.length === 1 ? { task_id: tasks[0].taskId } : { state: "running" };
  const found = [];
  let page;
  do {
    page = await api("/task-overview", { query: { ...filter, after_task_id: page?.next.taskId } });
    found.push(...page.tasks);
  } while (page.next);
  const ids = new Set(tasks.map(({ taskId }) => taskId));
  return found.filter(({ taskId, recentRuns }) => ids.has(taskId) && recentRuns.some(isLive));
}

export function deleteTask(task) {
  const { taskId, name, revision } = task;
  const purpose = t("Delete {0}", name);
  return deleteMindingRuns(purpose, [task], async () => {
    await approved(purpose, `/tasks/${taskId}`, { method: "DELETE", query: { expected_revision: revision } });
    toast(t("Deleted {0}.", name));
    return [taskId];
  });
}

function reportBatch(results, tasks) {
  const count = (wanted) => results.filter(({ status }) => status === wanted).length;
  const summary = t(
    "Done: {0}. Nothing to do: {1}. Refused: {2}.",
    count("done"),
    count("unchanged"),
    count("refused"),
  );
  const refused = results.filter(({ status }) => status === "refused");
  if (!refused.length) return toast(summary);
  const rows = refused.map((result) => {
    const { taskId, name } = tasks.find((task) => task.taskId === result.taskId);
    return el("li", el("a.name", { href: link(`task/${taskId}`) }, name), el("small", refusalWords(result)));
  });
  openDialog(t("Some tasks were left out"), el(".body", el("p", summary), el("ul.timeline", rows)));
}

// Resolves to whether the user went through with it.
async function changeMany(action, tasks) {
  const { length } = tasks;
  if (length > MAX_BATCH) throw Error(t("Select at most {0} tasks at once.", MAX_BATCH));
  const purpose = {
    run: t("Run the selected tasks ({0})", length),
    stop: t("Stop the selected tasks ({0})", length),
    enable: t("Enable the selected tasks ({0})", length),
    disable: t("Disable the selected tasks ({0})", length),
    pause: t("Pause the selected tasks ({0})", length),
    resume: t("Resume the selected tasks ({0})", length),
    delete: t("Delete the selected tasks ({0})", length),
  }[action];
  const revisions = Object.fromEntries(tasks.map(({ taskId, revision }) => [taskId, revision]));
  async function send(untilMs) {
    const request = { body: { action, tasks: revisions, untilMs }, names: tasks.map(({ name }) => name) };
    const { results } = await approved(purpose, "/task-batches", request);
    reportBatch(results, tasks);
    return results.filter(({ status }) => status === "done").map(({ taskId }) => taskId);
  }
  if (action === "pause") return askForPause(purpose, send);
  if (action === "delete") return deleteMindingRuns(purpose, tasks, send);
  await send();
  return true;
}

// What can be done to the `chosen` tasks, a map by id. `choose(tasks)` replaces them.
export function selectionControls({ chosen, choose, fetchMatches, refresh }) {
  async function fetchAll() {
    const tasks = [];
    let page = {};
    do {
      page = await fetchMatches(page.next);
      tasks.push(...page.items);
    } while (page.next);
    return tasks;
  }

  const labels = {
    run: t("Run"),
    stop: t("Stop"),
    enable: t("Enable"),
    disable: t("Disable"),
    pause: t("Pause"),
    resume: t("Resume"),
    delete: t("Delete"),
  };
  const actions = Object.entries(labels).map(([action, label]) => {
    async function act() {
      if (await changeMany(action, [...chosen.values()])) await choose([]);
    }
    return button(label, () => act().finally(refresh), {
      look: action === "delete" ? "bad" : "",
      "data-key": `all ${action}`,
    });
  });
  return [
    el("b", { role: "status" }, t("{0} selected", chosen.size)),
    button(t("Select all that match"), async () => choose(await fetchAll()), { "data-key": "select all" }),
    button(t("Clear"), () => choose([])),
    el(".row", actions),
  ];
}
