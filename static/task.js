// One task: its schedule, its runs with a chart of how long they took, and its revisions.
import { api, can, session } from "./api.js";
import { deleteTask, pause, resume } from "./changes.js";
import { concernList, fetchStatus } from "./concerns.js";
import { badge, button, el, header, load, swap, tile } from "./dom.js";
import { runList } from "./history.js";
import { t } from "./i18n.js";
import { backLink, goTo } from "./place.js";
import { elapsed } from "./results.js";
import { revisionCard } from "./revisions.js";
import {
  enabledSwitch,
  isLive,
  isPaused,
  restBadge,
  runButton,
  scheduleLines,
  statusWords,
  toneOf,
} from "./runs.js";
import { dateTime, duration, relative, zoneLabel } from "./time.js";

const CHART_BARS = 30;

function chart(runs) {
  const timed = runs
    .filter((run) => elapsed(run) !== null)
    .slice(0, CHART_BARS)
    .reverse();
  if (timed.length < 2) return null;
  const times = timed.map(elapsed).sort((one, other) => one - other);
  const longest = times.at(-1);
  const middle = (times.length - 1) / 2;
  const median = (times[Math.floor(middle)] + times[Math.ceil(middle)]) / 2;
  const caption = t("Median {0}, longest {1}", duration(median), duration(longest));
  const bars = timed.map((run) => {
    const title = `${dateTime(run.startedAtMs)} · ${statusWords(run)} · ${duration(elapsed(run))}`;
    const bar = el(`i.${toneOf(run)}`, { title });
    bar.style.height = `${(100 * elapsed(run)) / (longest || 1)}%`;
    return bar;
  });
  return el(
    ".card.padded",
    el(".spread", el("h2", t("Duration")), el("small", caption)),
    el(".chart", { role: "img", "aria-label": caption }, bars),
  );
}

function tiles(task, runs, refresh) {
  const ended = runs.filter((run) => !isLive(run));
  const good = ended.filter(({ status }) => status === "succeeded");
  const next = task.enabled && task.nextRunAtMs;
  const state = restBadge(task) || badge("good", t("Enabled"));
  return el(
    ".tiles.wordy",
    tile(t("Schedule"), scheduleLines(task)),
    tile(t("Next run"), next ? dateTime(next) : "–", next && el("small", relative(next))),
    tile(
      t("Succeeded"),
      ended.length ? `${good.length} / ${ended.length}` : "–",
      el("small", t("Recent runs")),
    ),
    tile(t("State"), el(".spread", state, enabledSwitch(task, refresh))),
  );
}

export default function taskPage({ id: taskId, refresh }) {
  const top = el(".stack");
  const revisions = el(".stack");
  let task;
  let concerns = [];
  const list = runList({ taskId, nameOf: () => task.name, onRead: drawTop, refresh });

  const action = (label, act, look) =>
    button(label, () => act().finally(refresh), { look, "data-key": label });
  const edit = async () => (await load("editor")).editTask(task);

  async function duplicate() {
    const copyId = await (await load("editor")).duplicateTask(task);
    if (copyId) goTo(`task/${copyId}`);
  }

  async function remove() {
    try {
      if (await deleteTask(task)) goTo("tasks");
    } catch (error) {
      await refresh();
      throw error;
    }
  }

  function pauseButton() {
    // Under the box's pause a task's own does not show, and ending it would start nothing.
    if (isPaused(session.me)) return null;
    return isPaused(task) ? action(t("Resume"), () => resume(task)) : action(t("Pause"), () => pause(task));
  }

  function drawTop(runs) {
    const changes = can("task.update") && [
      button(t("Delete"), remove, { look: "bad", "data-key": "delete" }),
      action(t("Duplicate"), duplicate),
      pauseButton(),
      action(t("Edit"), edit),
    ];
    swap(
      top,
      backLink("tasks", t("Tasks")),
      header(
        task.name,
        `${taskId} · ${t("Revision {0}", task.revision)}`,
        refresh,
        changes,
        runButton(task, refresh),
      ),
      concernList(concerns, refresh),
      tiles(task, runs, refresh),
      chart(runs),
    );
  }

  async function update() {
    const [{ tasks }, status] = await Promise.all([
      api("/task-overview", { query: { task_id: taskId } }),
      fetchStatus(),
    ]);
    if (!tasks.length) throw Error(t("There is no such task. It may have been deleted."));
    [task] = tasks;
    // Its own, and those of the whole box.
    concerns = status.concerns.filter((concern) => (concern.taskId ?? taskId) === taskId);
    const [history] = await Promise.all([api(`/tasks/${taskId}/revisions`), list.update()]);
    swap(revisions, revisionCard(task, history.revisions, refresh));
  }

  return { nodes: [top, list.node, revisions, el("small", zoneLabel())], update };
}
