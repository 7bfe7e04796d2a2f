// The server's list of what is wrong, which heads the task screens and Status.
import { api, can, session } from "./api.js";
import { button, el, icon } from "./dom.js";
import { language, t } from "./i18n.js";
import { link } from "./place.js";
import { openLog, stuckRuns } from "./runs.js";
import { dateTime } from "./time.js";

const SHOWN_AT_FIRST = 3;

export async function fetchStatus() {
  const status = await api("v3/status", { query: { project: session.project } });
  stuckRuns.clear();
  for (const { kind, runId } of status.concerns) {
    if (kind === "stuck") stuckRuns.add(runId);
  }
  return status;
}

// For each kind, a title, and then what it stops and what to do.
const wordsByKind = () => ({
  server_stopped: [t("The server is not running"), t("No task starts. Start the service.")],
  overdue: [t("A run is overdue"), t("Schedules are not being served. Restart the service.")],
  missed: [t("Due times were missed"), t("Those runs did not happen. Run the task by hand if it matters.")],
  clock_step: [t("The clock was stepped"), t("Due times may have been skipped. Check the time sync.")],
  clock_behind: [
    t("The clock is behind"),
    t("Due times that have run are not run again. Check the time sync."),
  ],
  stuck: [t("A run is stuck"), t("It blocks its own schedule. Stop it, and give the task a timeout.")],
  ceiling: [t("Too many runs at once"), t("More cannot start. Stop the runs that hang.")],
  database: [
    t("The database cannot be used"),
    t("Changes are refused; tasks go on. The data disk may be full or read-only. Run edgeconsole doctor."),
  ],
  claims: [
    t("Starts cannot be recorded"),
    t("Schedules rest for ten minutes after a boot. Check that the data disk has room and is writable."),
  ],
  runtime: [
    t("The runtime folder takes no writes"),
    t("Logs are lost, and approvals are refused. Make room there."),
  ],
  output_lost: [t("Output is being lost"), t("Logs are incomplete. Make room on the disk for logs.")],
  alerts_undelivered: [
    t("Alerts are not getting through"),
    t("Nobody is told of failures. Read the alert task's log."),
  ],
  zone: [t("A time zone cannot be loaded"), t("Its schedules do not start. Install it, or choose another.")],
  runs_twice: [t("Cron runs this task too"), t("Comment its line out, or disable the task.")],
  evidence_full: [
    t("There is no room for screenshots"),
    t("Devices get no new purchases. Check the disk, or end open ones."),
  ],
  order_needs_person: [
    t("A purchase needs a person"),
    t("An order may exist. Check the shop, then resolve it."),
  ],
});

// The server's own sentences say more, but only in English. They mark commands with backticks.
function sentencesOf({ kind, count, what, stops, remedy }) {
  const [title, advice] = wordsByKind()[kind] ?? [];
  if (title && language !== "en") return [count > 1 ? `${title} · ${t("{0} tasks", count)}` : title, advice];
  const withCommands = (text) => text.split("`").map((part, index) => (index % 2 ? el("kbd", part) : part));
  return [what, stops, remedy].map(withCommands);
}

function concernRow(concern, refresh) {
  const { sinceMs, projectId = session.project, taskId, runId, orderId } = concern;
  const [title, ...details] = sentencesOf(concern);
  const hasLog = runId && projectId === session.project && can("run.read");
  return el(
    "li",
    icon("alert"),
    el(
      "",
      el("b", title),
      details.map((sentence) => el("p", sentence)),
      sinceMs && el("small", t("Since {0}", dateTime(sinceMs))),
    ),
    el(
      ".row",
      taskId &&
        can("task.read") &&
        el("a.button", { href: link(`task/${taskId}`, { project: projectId }) }, taskId),
      hasLog &&
        button(t("Log"), () => openLog({ taskId, name: taskId }, runId).finally(refresh), {
          "data-key": `concern ${runId}`,
        }),
      orderId && el("a.button", { href: link(`order/${orderId}`) }, t("Open the purchase")),
    ),
  );
}

export function concernList(concerns, refresh) {
  if (!concerns.length) return null;
  const rows = concerns.map((concern) => concernRow(concern, refresh));
  const rest = rows.splice(SHOWN_AT_FIRST);
  const open = document.querySelector(".concerns details")?.open;
  return el(
    "section.card.concerns",
    { "aria-label": t("Concerns") },
    el("ul", rows),
    rest.length > 0 &&
      el(
        "details",
        { open },
        el("summary", { "data-key": "concerns" }, t("{0} more", rest.length)),
        el("ul", rest),
      ),
  );
}
