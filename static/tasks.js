// The task list. The server searches and pages, so its cost does not grow with the number of tasks.
import { api, can, session } from "./api.js";
import { attempt, badge, button, el, empty, header, load, pair, swap, table, tile } from "./dom.js";
import { t } from "./i18n.js";
import { enabledSwitch, openLog, runBadge, runButton, schedules, statusWords, toneOf } from "./runs.js";
import { dateTime, relative, zoneLabel } from "./time.js";

const PAGE = 25;

// Reads on until there are enough: through the failing tasks (1), then the others (0).
async function readOn(found, wanted) {
  while (found.failing >= 0 && found.tasks.length < wanted) {
    const { search, failing, next } = found;
    const page = await api("/task-overview", {
      query: { limit: PAGE, search, failing, after_task_id: next?.taskId },
    });
    found.tasks.push(...page.tasks);
    if (!(found.next = page.next)) found.failing--;
  }
}

function strip(runs) {
  const label = runs.map(statusWords).join(", ") || t("Never run");
  const marks = Array.from({ length: 10 }, (_, index) => el(`i.${runs[index] ? toneOf(runs[index]) : ""}`));
  return el(".strip", { role: "img", "aria-label": label }, marks.reverse());
}

function row(task, refresh) {
  const { taskId, name, nextRunAtMs: next, recentRuns: runs } = task;
  const [last] = runs;
  return [
    el("a.name", { href: `#/task/${taskId}`, "data-key": taskId }, pair(name, name !== taskId && taskId)),
    pair(
      schedules(task),
      task.enabled ? next && t("Next: {0}", dateTime(next)) : badge("idle", t("Disabled")),
    ),
    last
      ? button(
          [runBadge(last), el("small", relative(last.createdAtMs))],
          () => openLog(task, last.id, refresh),
          { look: "result", title: t("Open the log"), "data-key": last.id },
        )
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

export default function taskList({ refresh }) {
  const tiles = el(".tiles");
  const list = el(".stack");
  let found,
    wanted = PAGE,
    typing;
  const search = el("input.search", {
    type: "search",
    maxlength: 30,
    placeholder: t("Search by name or id"),
    "aria-label": t("Search by name or id"),
    oninput() {
      wanted = PAGE;
      clearTimeout(typing);
      typing = setTimeout(() => attempt(el(""), find), 120);
    },
  });
  const create =
    can("task.create") &&
    button(t("New task"), async () => (await load("editor")).editTask(null, refresh), { look: "primary" });

  async function show(mine) {
    await readOn(mine, wanted);
    if (mine !== found) return;
    const { tasks, failing } = found;
    tiles.hidden = search.hidden = !tasks.length && !found.search;
    if (search.hidden)
      return swap(
        list,
        empty(
          t("No tasks yet"),
          el("p", t("Create one, or bring your crontab along:")),
          el("code", "edgeconsole import crontab FILE"),
        ),
      );
    swap(
      list,
      tasks.length
        ? table(
            "tasks",
            [t("Task"), t("Schedule"), t("Last result"), t("Recent runs"), ""],
            tasks.map((task) => row(task, refresh)),
          )
        : empty(t("No task matches"), el("p", found.search)),
      failing >= 0 &&
        button(t("Show more"), () => show(found, (wanted = found.tasks.length + PAGE)), {
          "data-key": "more",
        }),
    );
  }

  const find = () => show((found = { tasks: [], failing: 1, search: search.value.trim() || null }));

  // The status counts the default project only.
  const count = async () =>
    session.project === "default" && swap(tiles, summary((await api("v3/status")).tasks));

  function update() {
    return Promise.all([find(), count()]);
  }

  return { nodes: [header(t("Tasks"), zoneLabel(), refresh, create), tiles, search, list], update };
}
