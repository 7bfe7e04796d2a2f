// Who did what. The server filters and pages.
import { api } from "./api.js";
import { attempt, badge, el, empty, header, options, pair, table } from "./dom.js";
import { bound, field, suggestTasks } from "./fields.js";
import { roleWords, t } from "./i18n.js";
import { link, pagedList, setQuery } from "./place.js";
import { refusalWords } from "./refusals.js";
import { exactTime, fromServerClock, MINUTE, zoneLabel } from "./time.js";

const PAGE_SIZE = 50;

const actionLabels = () => ({
  "task.create": t("Create a task"),
  "task.update": t("Change a task"),
  "task.enable": t("Enable a task"),
  "task.disable": t("Disable a task"),
  "task.delete": t("Delete a task"),
  "task.history.read": t("Read a task's history"),
  "task.pause": t("Pause a task"),
  "task.resume": t("Resume a task"),
  "box.pause": t("Pause all tasks, in every project"),
  "box.resume": t("Resume all tasks"),
  "group.set": t("Set a group's limit"),
  "trigger.put": t("Save a schedule"),
  "secret.uses.read": t("Read which tasks use each secret"),
  "order.begin": t("Begin an order"),
  "order.result": t("Report an order"),
  "order.offer_changed": t("Report a changed offer"),
  // A refusal is recorded under the permission that it asked for.
  "task.read": t("Read tasks"),
  "run.read": t("Read runs"),
  "artifact.read": t("Read a log"),
  "secret.manage": t("Manage secrets"),
  "audit.read": t("Read the audit log"),
  "order.read": t("Read purchases"),
  "order.review": t("Review a purchase"),
  "task.authoring.read": t("Read a definition"),
  "trigger.delete": t("Delete a schedule"),
  "secret.put": t("Save a secret"),
  "secret.edit": t("Edit a secret's details"),
  "secret.enable": t("Switch an account on"),
  "secret.disable": t("Switch an account off"),
  "task.labels.read": t("Read the tasks' labels"),
  "app.add": t("Add an application"),
  "app.grant": t("Set an application's rights"),
  "app.revoke": t("Revoke an application"),
  "app.call": t("A call by an application"),
  "secret.delete": t("Delete a secret"),
  "script.add": t("Add a script"),
  "script.update": t("Change a script"),
  "script.remove": t("Remove a script"),
  "script.read": t("Read a script"),
  "subscription.add": t("Add a subscription"),
  "subscription.change": t("Change a subscription"),
  "subscription.remove": t("Remove a subscription"),
  "subscription.fetch": t("Fetch an update"),
  "subscription.apply": t("Apply an update"),
  "subscription.rollback": t("Undo an update"),
  "run.start": t("Start a run"),
  "run.stop": t("Stop a run"),
  "event.emit": t("Raise an event"),
  "token.create": t("Make a token"),
  "token.revoke": t("Revoke a token"),
  "request.approve": t("Approve a request"),
  "request.decline": t("Decline a request"),
  "role.set": t("Set a role"),
  "backup.restore": t("Restore a backup"),
  "device.add": t("Add a device"),
  "device.revoke": t("Revoke a device"),
  "order.file": t("File a purchase"),
  "order.cancel": t("Cancel a purchase"),
  "order.resolve": t("Resolve a purchase"),
  "order.authorize": t("Authorize an order"),
  "order.revoke": t("Revoke an authorization"),
  "order.reject": t("Reject all candidates"),
});

function detailWords({ action, outcome, detail, values = {} }) {
  const {
    code,
    method,
    path,
    leftOut,
    revision,
    version,
    runId,
    count,
    role,
    user,
    triggerId,
    authorizationId,
  } = values;
  const words = [
    outcome !== "allowed" && code && refusalWords({ code }),
    path && `${method} ${path}`,
    leftOut && t("Earlier refusals left out: {0}", leftOut),
    revision && t("Revision {0}", revision),
    version && t("Version {0}", version),
    values.untilMs && t("Until {0}", exactTime(values.untilMs)),
    action === "group.set" && t("Limit: {0}", values.limit ?? t("No limit")),
    runId && t("Run {0}", runId.slice(0, 8)),
    count !== undefined && t("Runs queued: {0}", count),
    role && t("Role: {0}", roleWords(role)),
    user && t("For {0}", user),
    triggerId && t("Schedule {0}", triggerId),
    authorizationId && t("Authorization {0}", authorizationId.slice(0, 8)),
  ].filter(Boolean);
  return words.join(" · ") || detail;
}

function target({ sequence, action, subject, outcome, taskId, taskName }) {
  const linkTo = (path, text) => el("a.name", { href: link(path), "data-key": sequence }, text);
  if (taskName) return linkTo(`task/${taskId}`, taskName);
  // A refusal's subject is its request, which its details give.
  if (taskId || outcome !== "allowed") return el("p", taskId);
  if (action.startsWith("order.")) return linkTo(`order/${subject}`, t("Purchase {0}", subject.slice(0, 8)));
  return el("p", subject);
}

function row(entry) {
  const { atMs, user, address, action, outcome } = entry;
  return [
    [el("b", actionLabels()[action] ?? action), target(entry), el("small", detailWords(entry))],
    outcome === "allowed" ? badge("good", t("Allowed")) : badge("bad", t("Refused")),
    pair(user, address),
    exactTime(atMs),
  ];
}

function filterFields(filters, { users, actions }, changed) {
  function select(label, key, entries) {
    // A filter from the address stays on show even if nothing matches it.
    const extra =
      filters[key] && !entries.some(([value]) => value === filters[key])
        ? [[filters[key], filters[key]]]
        : [];
    return field(
      label,
      bound("select", filters, key, { onchange: changed }, options([["", t("Any")], ...entries, ...extra])),
    );
  }
  const time = (label, key) =>
    field(label, bound("input", filters, key, { type: "datetime-local", onchange: changed }));
  const task = bound("input", filters, "task", { type: "search", onchange: changed, placeholder: t("Any") });
  return [
    field(t("Task id"), task),
    suggestTasks(task),
    select(
      t("Who"),
      "user",
      users.map((user) => [user, user]),
    ),
    select(
      t("What"),
      "action",
      actions.map((action) => [action, actionLabels()[action] ?? action]),
    ),
    select(t("Result"), "outcome", [
      ["allowed", t("Allowed")],
      ["refused", t("Refused")],
    ]),
    time(t("From"), "from"),
    time(t("Until"), "until"),
  ];
}

export default function auditLog({ query: filters, refresh }) {
  const controls = el(".columns.three", { role: "search" });

  async function fetchPage(before = Number.MAX_SAFE_INTEGER) {
    const { task, user, action, outcome, from, until } = filters;
    const moment = (text, extraMs) => (Date.parse(text) > 0 ? fromServerClock(text) + extraMs : null);
    // "Until 08:30" takes in the whole of that minute.
    const times = { from_ms: moment(from, 0), until_ms: moment(until, MINUTE - 1) };
    const query = {
      limit: PAGE_SIZE,
      before_sequence: before,
      task_id: task?.trim(),
      user,
      action,
      outcome,
      ...times,
    };
    try {
      const page = await api("/audit", { query });
      return { items: page.entries, next: page.hasMore && page.nextBeforeSequence };
    } catch (error) {
      // What cannot be an id or a user's name matches nothing.
      if (error.code === "invalid_audit_list_query") return { items: [] };
      throw error;
    }
  }

  function draw(entries) {
    if (entries.length)
      return table("audit", [t("What"), t("Result"), t("Who"), t("When")], entries.map(row));
    return empty(Object.values(filters).some(Boolean) ? t("No entry matches") : t("Nothing recorded yet"));
  }

  const list = pagedList({ pageSize: PAGE_SIZE, fetchPage, draw });

  function changed() {
    setQuery("audit", { ...filters });
    attempt(el(""), refresh);
  }

  async function update() {
    const [known] = await Promise.all([controls.firstChild ? null : api("/audit/filters"), list.update()]);
    if (known) controls.append(...filterFields(filters, known, changed));
  }

  return { nodes: [header(t("Audit"), zoneLabel(), refresh), controls, list.node], update };
}
