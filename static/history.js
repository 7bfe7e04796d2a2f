// The latest runs: of all tasks as a screen, and of one task on its page.
import { api, can } from "./api.js";
import { fetchStatus } from "./concerns.js";
import { button, el, empty, header, pair, table } from "./dom.js";
import { t } from "./i18n.js";
import { link, pagedList } from "./place.js";
import { causeWords, elapsed, exitWords, remarks, startWords } from "./results.js";
import { isLive, openLog, runBadge, stopRun } from "./runs.js";
import { duration, zoneLabel } from "./time.js";

const PAGE_SIZE = 30;

// Without `taskId`, those of all tasks. `nameOf(run)` titles a log, and `onRead(runs)` sees each reading.
export function runList({ taskId, nameOf, onRead, refresh }) {
  async function fetchPage(cursor) {
    const query = {
      task_id: taskId,
      limit: PAGE_SIZE,
      after_created_at_ms: cursor?.createdAtMs,
      after_run_id: cursor?.runId,
    };
    const { runs, next, taskNames } = await api("/runs", { query });
    // A deleted task has only its id.
    const names = new Map(Object.entries(taskNames));
    return { items: runs.map((run) => ({ ...run, taskName: names.get(run.taskId) ?? run.taskId })), next };
  }

  function row(run) {
    const task = () => ({ taskId: run.taskId, name: nameOf(run) });
    const showLog = () => openLog(task(), run.id).finally(refresh);
    const stop = () => stopRun(run).then(showLog);
    const title =
      !taskId &&
      el("a.name", { href: link(`task/${run.taskId}`), "data-key": `task ${run.id}` }, nameOf(run));
    return [
      [title, pair(startWords(run), causeWords(run))],
      pair(runBadge(run), remarks(run).join(" · ")),
      exitWords(run),
      elapsed(run) !== null && duration(elapsed(run)),
      el(
        ".row",
        !taskId && isLive(run) && can("run.stop") && button(t("Stop"), stop, { look: "bad" }),
        run.status !== "missed" && button(t("Log"), showLog, { "data-key": run.id }),
      ),
    ];
  }

  function draw(runs) {
    onRead?.(runs);
    if (runs.length)
      return table("runs", [t("Started"), t("Result"), t("Exit"), t("Duration"), ""], runs.map(row));
    return empty(
      taskId ? t("Never run") : t("No runs yet"),
      el("p", t("Each run will be listed here, with its log.")),
    );
  }

  return pagedList({ pageSize: PAGE_SIZE, fetchPage, draw });
}

export default function latestRuns({ refresh }) {
  const list = runList({ nameOf: (run) => run.taskName, refresh });
  async function update() {
    await fetchStatus();
    await list.update();
  }
  return { nodes: [header(t("Runs"), zoneLabel(), refresh), list.node], update };
}
