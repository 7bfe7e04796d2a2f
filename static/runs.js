// What the task list and a task's page both show and do.
import { api, can, session, uuid } from "./api.js";
import { badge, button, el, icon, load } from "./dom.js";
import { t } from "./i18n.js";
import { triggerWords } from "./schedule.js";

const TONES = { succeeded: "good", failed: "bad", timed_out: "bad", cancelled: "idle", lost: "warn" };
export const toneOf = (run) => TONES[run.status] ?? "live";
export const isLive = (run) => !TONES[run.status];

export const statusWords = ({ status }) =>
  ({
    succeeded: t("Succeeded"),
    failed: t("Failed"),
    timed_out: t("Timed out"),
    cancelled: t("Cancelled"),
    lost: t("Interrupted"),
    running: t("Running"),
    retry_wait: t("Will retry"),
  })[status] ?? t("Queued");

export const runBadge = (run) => badge(toneOf(run), statusWords(run));

export const schedules = ({ triggers }) =>
  triggers
    .filter(({ enabled }) => enabled)
    .map(({ spec }) => triggerWords(spec, session.me.timezone))
    .join(" · ") || t("Manual only");

export const openLog = async (task, runId, refresh) => (await load("log")).showLog(task, runId, refresh);

export const stop = (run) =>
  api(`/runs/${run.id}/cancellation`, {
    body: { schema: "qinglong/run-cancellation@v1", mutationId: uuid() },
  });

export function runButton(task, runs, refresh) {
  const live = runs.filter(isLive);
  const control = (label, path, action, disabled) =>
    button([icon(path), label], () => action().finally(refresh), {
      disabled,
      "aria-label": `${label}: ${task.name}`,
      "data-key": `run ${task.taskId}`,
    });
  if (live.length)
    return (
      can("run.stop") &&
      control(t("Stop"), "stop", async () => {
        await Promise.all(live.map(stop));
        await openLog(task, live[0].id, refresh);
      })
    );
  return (
    can("run.start") &&
    control(
      t("Run"),
      "play",
      async () => {
        const { runId } = await api(`/tasks/${task.taskId}/runs`, {
          body: {
            schema: "qinglong/task-start@v1",
            mutationId: uuid(),
            expectedRevision: task.revision,
            expectedContentDigest: task.contentDigest,
          },
        });
        await openLog(task, runId, refresh);
      },
      !task.enabled,
    )
  );
}

export const enabledSwitch = (task, refresh) =>
  can("task.update") &&
  button(
    el("i"),
    async () => {
      const { approved } = await load("approval");
      const body = { enabled: !task.enabled, expectedRevision: task.revision };
      const purpose = task.enabled ? t("Disable {0}", task.name) : t("Enable {0}", task.name);
      await approved(purpose, `/tasks/${task.taskId}/enabled`, { body }).finally(refresh);
    },
    {
      look: "switch",
      role: "switch",
      "aria-checked": `${task.enabled}`,
      "aria-label": `${t("Enabled")}: ${task.name}`,
      "data-key": `enable ${task.taskId}`,
      "data-revision": task.revision,
    },
  );
