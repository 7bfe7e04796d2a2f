// The task list. The server searches and pages, so its cost does not grow with the number of tasks.
import { api, can, session } from "./api.js";
import { concernList, fetchStatus } from "./concerns.js";
import { attempt, button, el, empty, header, load, options, pair, swap, table, tile } from "./dom.js";
import { t } from "./i18n.js";
import { link, pagedList, setQuery } from "./place.js";
import {
  change,
  enabledSwitch,
  isPaused,
  openLog,
  restBadge,
  runBadge,
  runButton,
  scheduleLines,
  statusWords,
  toneOf,
  waitWords,
} from "./runs.js";
import { dateTime, now, relative, zoneLabel } from "./time.js";

const PAGE_SIZE = 25;
const STRIP_MARKS = 10;
const TYPING_PAUSE_MS = 120;

// The failing tasks come first, so the cursor goes through those (1) and then the others (0).
async function fetchPage(filters, { failing = 1, after } = {}, limit = PAGE_SIZE) {
  const page = await api("/task-overview", { query: { ...filters, limit, failing, after_task_id: after } });
  if (page.next) return { items: page.tasks, next: { failing, after: page.next.taskId } };
  return { items: page.tasks, next: failing === 1 && { failing: 0 } };
}

function strip({ recentRuns }) {
  const runs = recentRuns.slice(0, STRIP_MARKS);
  const label = runs.map(statusWords).join(", ") || t("Never run");
  const marks = Array.from({ length: STRIP_MARKS }, (_, index) =>
    el(runs[index] ? `i.${toneOf(runs[index])}` : "i"),
  );
  return el(".strip", { role: "img", "aria-label": label }, marks.reverse());
}

function lastResult(task, refresh) {
  // One that runs matters more than a newer one that waits for it.
  const run = task.recentRuns.find(({ status }) => status === "running") ?? task.recentRuns[0];
  if (!run) return el("small", t("Never run"));
  const when = run.count
    ? t("Due times: {0}", run.count)
    : (waitWords(run) ?? relative(run.startedAtMs ?? run.createdAtMs));
  const attributes = { look: "result", title: t("Open the log"), "data-key": run.id };
  return button([runBadge(run), el("small", when)], () => openLog(task, run.id).finally(refresh), attributes);
}

function nextRun({ nextRunAtMs }) {
  if (!nextRunAtMs) return null;
  const when = dateTime(nextRunAtMs);
  return nextRunAtMs < now() - 60_000 ? el("span.bad", t("Overdue since {0}", when)) : t("Next: {0}", when);
}

function summary(status) {
  const { total, enabled, failing, liveRuns, nextRunAtMs } = status.tasks;
  const noNextRun = isPaused(status) ? t("Paused") : "–";
  return [
    tile(t("Enabled"), [enabled, el("span.muted", ` / ${total}`)]),
    tile(t("Failing"), el(failing ? "span.bad" : "span", failing)),
    tile(t("Running or waiting"), liveRuns),
    tile(t("Next run"), nextRunAtMs ? relative(nextRunAtMs) : noNextRun),
  ];
}

function filterControls(filters, changed) {
  let typing;
  const search = el("input.search", {
    type: "search",
    maxlength: 30,
    value: filters.search ?? "",
    placeholder: t("Search"),
    "aria-label": t("Search by name or id"),
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(apply, TYPING_PAUSE_MS);
    },
  });
  const states = {
    "": t("Any state"),
    failing: t("Failing"),
    running: t("Running"),
    paused: t("Paused"),
    disabled: t("Disabled"),
  };
  const state = el(
    "select",
    { "aria-label": t("State"), value: filters.state ?? "", onchange: apply },
    options(Object.entries(states)),
  );
  const labelWords = () => (filters.label ? "✓ " : "") + (session.labelTexts?.[filters.label] ?? t("Labels"));
  const label = button(labelWords(), async () => {
    filters.label = await (await load("labels")).chooseLabel(filters.label ?? "");
    label.textContent = labelWords();
    apply();
  });
  function apply() {
    if (!search.isConnected) return;
    Object.assign(filters, { search: search.value.trim(), state: state.value });
    attempt(el(""), changed);
  }
  return el(".filters", search, state, can("task.update") && label);
}

// The ticked tasks, and the bar of what can be done to them all.
function selection(fetchMatches, refresh) {
  const chosen = new Map();
  const bar = el(".selection.card.row", { role: "group", "aria-label": t("Selected tasks") });

  function choose(tasks) {
    chosen.clear();
    for (const task of tasks) chosen.set(task.taskId, task);
    for (const box of document.querySelectorAll(".pick input")) box.checked = chosen.has(box.value);
    return draw();
  }

  async function draw() {
    const changes = chosen.size > 0 && (await load("changes"));
    swap(bar, chosen.size > 0 && changes.selectionControls({ chosen, choose, fetchMatches, refresh }));
  }

  function tickBox(task) {
    const { taskId, name } = task;
    if (chosen.has(taskId)) chosen.set(taskId, task);
    function onchange({ target }) {
      if (target.checked) chosen.set(taskId, task);
      else chosen.delete(taskId);
      attempt(el(""), draw);
    }
    const attributes = { type: "checkbox", value: taskId, checked: chosen.has(taskId), onchange };
    return el(
      "label.pick",
      el("input", { ...attributes, "aria-label": t("Select {0}", name), "data-key": `pick ${taskId}` }),
    );
  }

  return { bar, tickBox, clear: () => choose([]) };
}

export default function taskList({ query, refresh }) {
  const filters = { search: query.search, state: query.state, label: query.label };
  const top = el(".stack");
  const selected = selection((cursor) => fetchPage(filters, cursor, 64), refresh);
  const list = pagedList({ pageSize: PAGE_SIZE, fetchPage: (cursor) => fetchPage(filters, cursor), draw });
  const controls = filterControls(filters, () => {
    setQuery("tasks", { ...filters });
    selected.clear();
    return list.update().catch(refresh);
  });

  function row(task) {
    const { taskId, name } = task;
    const title = el(
      "a.name",
      { href: link(`task/${taskId}`), "data-key": taskId },
      pair(name, name !== taskId && taskId),
    );
    return [
      el(".titled", can("task.update") && selected.tickBox(task), title),
      pair(scheduleLines(task), restBadge(task) || nextRun(task)),
      lastResult(task, refresh),
      strip(task),
      el(".row", enabledSwitch(task, refresh), runButton(task, refresh)),
    ];
  }

  function draw(tasks) {
    const isFiltered = Boolean(filters.search || filters.state || filters.label);
    controls.hidden = !tasks.length && !isFiltered;
    const headings = [t("Task"), t("Schedule"), t("Last result"), t("Recent runs"), ""];
    if (tasks.length) return table("tasks", headings, tasks.map(row));
    if (isFiltered) return empty(t("No task matches"), el("p", filters.search));
    return empty(
      t("No tasks yet"),
      el("p", t("Create one, or bring your crontab along:")),
      session.luci
        ? button(t("Take over the crontab"), session.luci.openCrontab)
        : el("code", "edgeconsole import crontab FILE"),
    );
  }

  const pauseAll = button(
    t("Pause all"),
    change(refresh, ({ pause }) => pause(null)),
  );
  const newTask = () =>
    load("editor")
      .then(({ editTask }) => editTask(null))
      .finally(refresh);
  const create = can("task.create") && button(t("New task"), newTask, { look: "primary" });

  async function update() {
    // The rows show which runs the status calls stuck.
    const reading = fetchStatus();
    const [status] = await Promise.all([reading, list.update(reading)]);
    const { total } = status.tasks;
    pauseAll.hidden = !total || isPaused(status) || !can("task.update", "default");
    swap(top, concernList(status.concerns, refresh), total > 0 && el(".tiles", summary(status)));
  }

  return {
    nodes: [
      header(t("Tasks"), zoneLabel(), refresh, pauseAll, create),
      top,
      controls,
      list.node,
      selected.bar,
    ],
    update,
  };
}
