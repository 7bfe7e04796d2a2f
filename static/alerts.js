// Where alerts go: the card on Status, and the form that adds a destination.
import { api, can } from "./api.js";
import { approved } from "./approval.js";
import { formDialog } from "./dialog.js";
import { badge, button, el, options, pair } from "./dom.js";
import { bound, field } from "./fields.js";
import { language, t } from "./i18n.js";
import { link } from "./place.js";
import { isPaused, openLog, restBadge, runBadge, startRun } from "./runs.js";
import { relative } from "./time.js";

async function findTask(taskId) {
  const { tasks } = await api("/task-overview", { query: { task_id: taskId } });
  return tasks[0];
}

// Each alert comes with its `task`. Null for a user who may not see them.
export async function fetchAlerts() {
  if (!can("secret.manage")) return null;
  const { services, alerts } = await api("/alerts");
  const found = await Promise.all(
    alerts.map(async (alert) => ({ ...alert, task: await findTask(alert.taskId) })),
  );
  return { services, alerts: found.filter(({ task }) => task) };
}

async function addDestination({ services, alerts }) {
  const freeId = () => {
    const isTaken = (id) => alerts.some(({ taskId }) => taskId === id);
    let id = `notify-${draft.service}`;
    for (let number = 2; isTaken(id); number++) id = `notify-${draft.service}-${number}`;
    return id;
  };
  const draft = { service: services[0].service, url: "", lang: language };
  const example = el("span.mono");
  function changed() {
    example.textContent = services.find(({ service }) => service === draft.service).exampleUrl;
  }
  changed();
  const fields = [
    field(
      t("Service"),
      bound(
        "select",
        draft,
        "service",
        { changed },
        options(services.map(({ service }) => [service, service])),
      ),
    ),
    field(t("Address"), bound("input.mono", draft, "url", { required: true }), [
      t("It is kept as a secret. For example:"),
      " ",
      example,
    ]),
    field(
      t("Language of the messages"),
      bound(
        "select",
        draft,
        "lang",
        {},
        options([
          ["en", "English"],
          ["zh", "中文"],
        ]),
      ),
    ),
  ];
  let saved;
  async function save() {
    const body = { ...draft, url: draft.url.trim() };
    saved = await approved(t("Send alerts to {0}", draft.service), `/alerts/${freeId()}`, {
      method: "PUT",
      body,
    });
  }
  const isSaved = await formDialog(t("New alert destination"), fields, t("Save and send a test"), save);
  if (isSaved && saved.runId) await openLog(saved.task, saved.runId);
}

function destinationRow({ service, task }, refresh) {
  const [last] = task.recentRuns;
  const test = () =>
    startRun(task)
      .then((runId) => openLog(task, runId))
      .finally(refresh);
  const attributes = {
    disabled: !task.enabled,
    "aria-label": t("Test {0}", task.name),
    "data-key": task.taskId,
    "data-for": task.revision,
  };
  return el(
    "li.spread",
    el("a.name", { href: link(`task/${task.taskId}`) }, pair(task.name, service)),
    el(
      ".row",
      restBadge(task) ||
        (last ? [runBadge(last), el("small", relative(last.createdAtMs))] : el("small", t("Never run"))),
      button(t("Test"), test, attributes),
    ),
  );
}

// It claims no more than is known: an alert that was never sent has not got through.
function verdict(found, concerns) {
  if (concerns.some(({ kind }) => kind === "alerts_undelivered"))
    return badge("bad", t("Not getting through"));
  if (!found) return badge("idle", t("No delivery problem is known"));
  const active = found.alerts.filter(({ task }) => task.enabled && !isPaused(task));
  const results = active.map(({ task }) => task.recentRuns[0]?.status);
  if (active.every(({ service }) => service === "heartbeat"))
    return badge("warn", t("No destination is told of failures"));
  if (results.some((status) => ["failed", "timed_out", "retry_wait"].includes(status)))
    return badge("bad", t("Not getting through"));
  return results.every((status) => status === "succeeded")
    ? badge("good", t("Getting through"))
    : badge("idle", t("Not confirmed yet"));
}

export function alertCard(found, concerns, refresh) {
  const add = () => fetchAlerts().then(addDestination).finally(refresh);
  return el(
    "section.card.padded.stack.whole.alerts",
    el(
      ".spread",
      el(".row", el("h2", t("Alerts")), verdict(found, concerns)),
      found && button(t("Add a destination"), add, { "data-key": "add alert" }),
    ),
    found?.alerts.length > 0 &&
      el(
        "ul.stack",
        found.alerts.map((alert) => destinationRow(alert, refresh)),
      ),
  );
}
