// How tasks and their runs are shown and started, on every screen that has them.
import { api, can, repeatable, session, uuid } from "./api.js";
import { badge, button, el, icon, load } from "./dom.js";
import { t } from "./i18n.js";
import { triggerWords } from "./schedule.js";
import { dateTime } from "./time.js";

const FINAL_TONES = {
  succeeded: "good",
  failed: "bad",
  timed_out: "bad",
  cancelled: "idle",
  lost: "warn",
  missed: "warn",
  unknown: "warn",
};

// The runs that the latest list of concerns calls stuck.
export const stuckRuns = new Set();

export const isLive = ({ status }) => !FINAL_TONES[status];

// `run` may be an attempt too.
export function stateOf(run) {
  if (!isLive(run)) return run.status;
  if (run.cancelReason) return "stopping";
  if (stuckRuns.has(run.id)) return "stuck";
  return run.waitingFor ? "waiting" : run.status;
}

export function toneOf(run) {
  const liveTones = { stuck: "bad", waiting: "warn", stopping: "idle" };
  return FINAL_TONES[run.status] ?? liveTones[stateOf(run)] ?? "live";
}

export function statusWords(run) {
  const words = {
    succeeded: t("Succeeded"),
    failed: t("Failed"),
    timed_out: t("Timed out"),
    cancelled: t("Cancelled"),
    lost: t("Interrupted"),
    missed: t("Missed"),
    unknown: t("Result unknown"),
    running: t("Running"),
    stopping: t("Stopping"),
    stuck: t("Stuck"),
    waiting: t("Waiting"),
    retry_wait: t("Will retry"),
  };
  return words[stateOf(run)] ?? t("Queued");
}

export const runBadge = (run) => badge(`${toneOf(run)}.${stateOf(run)}`, statusWords(run));

export function waitWords({ waitingFor }) {
  if (waitingFor?.startsWith("group:")) return t("For the group {0}", waitingFor.slice("group:".length));
  return { task: t("For its previous run"), ceiling: t("For other runs to end") }[waitingFor];
}

// `pausedUntilMs` is 0 for a pause with no end, and absent for no pause.
export const isPaused = ({ pausedUntilMs }) => pausedUntilMs !== undefined;

export const pauseWords = ({ pausedUntilMs }) =>
  pausedUntilMs ? t("Paused until {0}", dateTime(pausedUntilMs)) : t("Paused");

// Why a task's schedules do not start it, if they do not.
export function restBadge(task) {
  if (!task.enabled) return badge("idle", t("Disabled"));
  return isPaused(task) && badge("warn.paused", pauseWords(task));
}

export function scheduleLines({ triggers }) {
  const active = triggers.filter(({ enabled }) => enabled);
  if (!active.length) return t("Manual only");
  function line({ spec }) {
    const { timezone = "local" } = spec.config;
    return el(
      "p",
      triggerWords(spec),
      !["local", session.me.timezone].includes(timezone) && el("small", t("In {0}", timezone)),
    );
  }
  return active.map(line);
}

export const openLog = async (task, runId) => (await load("log")).showLog(task, runId);

export function stopRun(run) {
  const body = { schema: "qinglong/run-cancellation@v1", mutationId: uuid() };
  return api(`/runs/${run.id}/cancellation`, { body });
}

export async function startRun({ taskId, revision, contentDigest }) {
  const path = `/tasks/${taskId}/runs`;
  const body = {
    schema: "qinglong/task-start@v1",
    expectedRevision: revision,
    expectedContentDigest: contentDigest,
  };
  const { runId } = await repeatable([path, body], ({ id }) =>
    api(path, { body: { ...body, mutationId: id } }),
  );
  return runId;
}

// Run, or Stop while the task has a live run. Either opens the log.
export function runButton(task, refresh) {
  const live = task.recentRuns.filter(isLive);
  async function stop() {
    await Promise.all(live.map(stopRun));
    return live.at(-1).id;
  }
  function control(label, iconName, action, disabled) {
    const act = () =>
      action()
        .then((runId) => openLog(task, runId))
        .finally(refresh);
    return button([icon(iconName), label], act, {
      disabled,
      "aria-label": `${label}: ${task.name}`,
      "data-key": `run ${task.taskId}`,
      // A button that looks the same is kept, so what it acts on has to show in it.
      "data-for": [task.revision, ...live.map(({ id }) => id)].join(),
    });
  }
  if (live.length) return can("run.stop") && control(t("Stop"), "stop", stop);
  return can("run.start") && control(t("Run"), "play", () => startRun(task), !task.enabled);
}

// An action that calls one function of changes.js, which loads on first use, and then refreshes.
export const change = (refresh, action) => () => load("changes").then(action).finally(refresh);

export const enabledSwitch = (task, refresh) =>
  can("task.update") &&
  button(
    el("i"),
    change(refresh, ({ toggleEnabled }) => toggleEnabled(task)),
    {
      look: "switch",
      role: "switch",
      "aria-checked": `${task.enabled}`,
      "aria-label": `${t("Enabled")}: ${task.name}`,
      "data-key": `enable ${task.taskId}`,
      "data-for": task.revision,
    },
  );
