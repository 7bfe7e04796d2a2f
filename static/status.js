// The state of the box: its concerns first, then its alerts, disks, clock and work.
import { alertCard, fetchAlerts } from "./alerts.js";
import { can } from "./api.js";
import { concernList, fetchStatus } from "./concerns.js";
import { badge, el, header, swap } from "./dom.js";
import { t } from "./i18n.js";
import { link } from "./place.js";
import { isPaused, pauseWords } from "./runs.js";
import { dateTime, duration, SECOND, zoneLabel } from "./time.js";

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power]}`;
}

function usage(label, used, limit) {
  return [
    label,
    [`${size(used)} / ${size(limit)}`, el("progress", { max: limit, value: used, "aria-label": label })],
  ];
}

function card(title, rows) {
  const entries = rows.filter(Boolean).map(([label, value]) => el("", el("dt", label), el("dd", value)));
  return el("section.card.padded", el("h2", title), el("dl", entries));
}

function serverCard({ server, version, profile }) {
  const whenIdle = {
    on: t("Leaves memory after {0}", duration((server.dozeAfterSeconds ?? 0) * SECOND)),
    off: t("Stays in memory"),
  };
  return card(t("Server"), [
    [t("Memory"), server.rssBytes ? size(server.rssBytes) : "–"],
    [t("When idle"), whenIdle[server.dozing] ?? t("Stays in memory: no shell here can wait for it")],
    [t("Version"), version],
    [t("Profile"), profile],
  ]);
}

function diskRow({ role, freeBytes, writable }) {
  const roles = { data: t("Data disk"), runtime: t("Runtime folder"), evidence: t("Disk for screenshots") };
  return [
    roles[role] ?? role,
    [t("{0} free", size(freeBytes)), !writable && el("b.bad", t("Takes no writes"))],
  ];
}

const storageCard = ({ storage, disks }) =>
  card(t("Storage"), [
    ...disks.map(diskRow),
    [t("Database"), size(storage.databaseBytes)],
    usage(t("Logs"), storage.logBytes, storage.logLimitBytes),
    usage(t("Screenshots"), storage.evidenceBytes, storage.evidenceLimitBytes),
  ]);

const clockCard = ({ clock }) =>
  card(t("Clock"), [
    [t("Server time"), dateTime(clock.nowMs, { year: "numeric", second: "2-digit" })],
    [t("Time zone"), clock.timezone],
    [t("Behind its last record"), clock.behindMs ? el("b.bad", duration(clock.behindMs)) : t("No")],
  ]);

function workCard(status) {
  const { tasks, orders } = status;
  return card(t("Work"), [
    [t("Tasks"), tasks.total],
    [t("Failing"), tasks.failing],
    [t("Running or waiting"), tasks.liveRuns],
    isPaused(status) && [t("Schedules"), badge("warn.paused", pauseWords(status))],
    [t("Next run"), tasks.nextRunAtMs ? dateTime(tasks.nextRunAtMs) : "–"],
    can("order.read") && [t("Waiting for review"), orders.waiting],
  ]);
}

// The concerns of other projects are not in this report, and a task that fails is none.
function noConcerns({ tasks: { failing } }) {
  const words = t("No concerns about the box or this project.");
  if (!failing) return el("p.notice.good", words);
  const failingLink = el(
    "a.button",
    { href: link("tasks", { state: "failing" }) },
    t("Failing tasks: {0}", failing),
  );
  return el(".notice.warn", el("p", words), failingLink);
}

export default function statusPage({ refresh }) {
  const page = el(".stack");

  async function update() {
    const [status, alerts] = await Promise.all([fetchStatus(), fetchAlerts()]);
    swap(
      page,
      concernList(status.concerns, refresh) ?? noConcerns(status),
      el(
        ".columns",
        can("task.read") && alertCard(alerts, status.concerns, refresh),
        storageCard(status),
        can("task.read") && workCard(status),
        serverCard(status),
        clockCard(status),
      ),
    );
  }

  return { nodes: [header(t("Status"), zoneLabel(), refresh), page], update };
}
