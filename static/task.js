// One task: its schedule, its runs and a chart of how long they took.
import { api, can } from "./api.js";
import { approved } from "./approval.js";
import { badge, button, el, empty, header, load, pair, swap, table, tile, toast } from "./dom.js";
import { t } from "./i18n.js";
import { elapsed, remarks } from "./log.js";
import {
  enabledSwitch,
  isLive,
  openLog,
  runBadge,
  runButton,
  schedules,
  statusWords,
  toneOf,
} from "./runs.js";
import { dateTime, duration, relative, zoneLabel } from "./time.js";

const PAGE = 30;

function chart(runs) {
  const timed = runs
    .filter((run) => elapsed(run) !== null)
    .slice(0, PAGE)
    .reverse();
  if (timed.length < 2) return;
  const times = timed.map(elapsed).sort((one, other) => one - other);
  const caption = t("Median {0}, longest {1}", duration(times[times.length >> 1]), duration(times.at(-1)));
  return el(
    ".card.padded",
    el(".spread", el("h2", t("Duration")), el("small", caption)),
    el(
      ".chart",
      { role: "img", "aria-label": caption },
      timed.map((run) => {
        const title = `${dateTime(run.createdAtMs)} · ${statusWords(run)} · ${duration(elapsed(run))}`;
        const bar = el(`i.${toneOf(run)}`, { title });
        bar.style.height = `${(100 * elapsed(run)) / (times.at(-1) || 1)}%`;
        return bar;
      }),
    ),
  );
}

export default function taskPage({ id: taskId, refresh }) {
  const page = el(".stack");
  let task,
    wanted = PAGE;

  async function fetchRuns() {
    const runs = [];
    let next;
    do {
      const query = {
        task_id: taskId,
        limit: PAGE,
        after_created_at_ms: next?.createdAtMs,
        after_run_id: next?.runId,
      };
      const reply = await api("/runs", { query });
      runs.push(...reply.runs);
      ({ next } = reply);
    } while (next && runs.length < wanted);
    return [runs, next];
  }

  async function remove() {
    const query = { expected_revision: task.revision };
    await approved(t("Delete {0}", task.name), `/tasks/${taskId}`, { method: "DELETE", query });
    toast(t("Deleted {0}.", task.name));
    location.hash = "#/tasks";
  }

  const row = (run) => [
    pair(
      dateTime(run.createdAtMs, { second: "2-digit" }),
      run.event
        ? t("On event {0}", run.event)
        : run.executionOrigin === "manual"
          ? t("By hand")
          : t("On schedule"),
    ),
    pair(runBadge(run), remarks(run).join(" · ")),
    run.exitCode != null && t("Exit code {0}", run.exitCode),
    elapsed(run) !== null && duration(elapsed(run)),
    el(
      ".row",
      button(t("Log"), () => openLog(task, run.id, refresh), { "data-key": run.id }),
    ),
  ];

  async function update() {
    const [{ tasks }, [runs, more]] = await Promise.all([
      api("/task-overview", { query: { task_id: taskId } }),
      fetchRuns(),
    ]);
    if (!tasks.length) throw Error(t("There is no such task. It may have been deleted."));
    [task] = tasks;
    const ended = runs.filter((run) => !isLive(run));
    const good = ended.filter(({ status }) => status === "succeeded");
    const next = task.enabled && task.nextRunAtMs;
    swap(
      page,
      el("a.back", { href: "#/tasks" }, t("Tasks")),
      header(
        task.name,
        `${taskId} · ${t("Revision {0}", task.revision)}`,
        refresh,
        can("task.update") && [
          button(t("Delete"), remove, { look: "bad" }),
          button(t("Edit"), async () => (await load("editor")).editTask(task, refresh), {
            "data-key": "edit",
          }),
        ],
        runButton(task, runs, refresh),
      ),
      el(
        ".tiles.wordy",
        tile(t("Schedule"), schedules(task)),
        tile(t("Next run"), next ? dateTime(next) : "–", next && el("small", relative(next))),
        tile(
          t("Succeeded"),
          ended[0] ? `${good.length} / ${ended.length}` : "–",
          el("small", t("Recent runs")),
        ),
        tile(
          t("State"),
          el(
            ".spread",
            task.enabled ? badge("good", t("Enabled")) : badge("idle", t("Disabled")),
            enabledSwitch(task, refresh),
          ),
        ),
      ),
      chart(runs),
      runs.length
        ? table("runs", [t("Started"), t("Result"), t("Exit"), t("Duration"), ""], runs.map(row))
        : empty(t("Never run"), el("p", t("Each run will be listed here, with its log."))),
      more && button(t("Show more"), () => refresh((wanted += PAGE)), { "data-key": "more" }),
      el("small", zoneLabel()),
    );
  }

  return { nodes: page, update };
}
