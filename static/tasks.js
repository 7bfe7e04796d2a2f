// The task list. The server searches and pages, so its cost does not grow with the number of tasks.
import { api, can, session } from "./api.js";
import { attempt, badge, button, el, empty, header, load, pair, swap, table, tile } from "./dom.js";
import { t } from "./i18n.js";
import { enabledSwitch, openLog, runBadge, runButton, schedules, statusWords, toneOf } from "./runs.js";
import { dateTime, relative, zoneLabel } from "./time.js";

const PAGE = 25;

async function fetchTasks(search, failing, wanted) {
  const tasks = [];
  let page;
  do {
    const query = { limit: PAGE, failing, search, after_task_id: page?.next.taskId };
    page = await api("/task-overview", { query });
    tasks.push(...page.tasks);
  } while (page.hasMore && tasks.length < wanted);
  return { tasks, hasMore: page.hasMore };
}

function strip(runs) {
  const label = `${t("Recent runs")}: ${runs.map(statusWords).join(", ")}`;
  const marks = Array.from({ length: 10 }, (_, index) => el(`i.${runs[index] ? toneOf(runs[index]) : ""}`));
  return el(".strip", { role: "img", "aria-label": label }, marks.reverse());
}

function row(task, refresh) {
  const { taskId, name, nextRunAtMs: next, recentRuns: runs } = task;
  const [last] = runs;
  return [
    el("a.name", { href: `#/task/${taskId}`, "data-key": taskId }, pair(name, name !== taskId && taskId)),
    pair(schedules(task), task.enabled ? next && t("Next: {0}", dateTime(next)) : badge("idle", t("Disabled"))),
    last
      ? button([runBadge(last), el("small", relative(last.createdAtMs))], () => openLog(task, last.id, refresh),
        { look: "result", title: t("Open the log"), "data-key": last.id })
      : el("small", t("Never run")),
    strip(runs),
    el(".row", enabledSwitch(task, refresh), runButton(task, runs, refresh)),
  ];
}

const summary = ({ total, enabled, failing, liveRuns, nextRunAtMs: next }) => [
  tile(t("Enabled"), [enabled, el("span.muted", ` / ${total}`)]),
  tile(t("Failing"), el(`span.${failing ? "bad" : ""}`, failing)),
  tile(t("Running"), liveRuns),
  tile(t("Next run"), next ? relative(next) : "–"),
];

export default function taskList() {
  const tiles = el(".tiles");
  const list = el(".stack");
  let wanted = PAGE, latest = 0, typing;
  const search = el("input.search", {
    type: "search", maxlength: 40, placeholder: t("Search by name or id"), "aria-label": t("Search by name or id"),
    oninput() {
      wanted = PAGE;
      clearTimeout(typing);
      typing = setTimeout(() => attempt(el(""), refresh), 150);
    },
  });
  const create = can("task.create") &&
    button(t("New task"), async () => (await load("editor")).editTask(null, refresh), { look: "primary" });

  async function refresh() {
    const turn = ++latest;
    const text = search.value.trim() || null;
    const [failing, others, status] = await Promise.all([
      fetchTasks(text, 1, wanted), fetchTasks(text, 0, wanted), session.me.projects.length < 2 && api("v3/status"),
    ]);
    if (turn !== latest) return;
    const tasks = failing.hasMore ? failing.tasks : [...failing.tasks, ...others.tasks];
    search.hidden = !tasks.length && !text;
    swap(tiles, status && !search.hidden && summary(status.tasks));
    if (search.hidden) return swap(list, empty(t("No tasks yet"),
      el("p", t("Create one, or bring your crontab along:")), el("code", "edgeconsole import crontab FILE")));
    swap(list,
      tasks.length
        ? table("tasks", [t("Task"), t("Schedule"), t("Last result"), t("Recent runs"), ""],
          tasks.map((task) => row(task, refresh)))
        : empty(t("No task matches"), el("p", text)),
      (failing.hasMore || others.hasMore) &&
        button(t("Show more"), () => refresh(wanted += PAGE), { "data-key": "more" }));
  }

  return { nodes: [header(t("Tasks"), zoneLabel(), refresh, create), tiles, search, list], refresh };
}
