import { api, can, session } from "./api.js";
import { el, header, notice, swap } from "./dom.js";
import { t } from "./i18n.js";
import { dateTime, duration, zoneLabel } from "./time.js";

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

const usage = (label, used, limit) => [
  label,
  [`${size(used)} / ${size(limit)}`, el("progress", { max: limit, value: used, "aria-label": label })],
];

const card = (title, rows) =>
  el(
    "section.card.padded",
    el("h2", title),
    el(
      "dl",
      rows.map(([label, value]) => el("", el("dt", label), el("dd", value))),
    ),
  );

export default function statusPage({ refresh }) {
  const page = el(".stack");

  async function update() {
    const { version, profile, server, storage, clock, tasks, orders } = await api("v3/status");
    const dozing =
      {
        on: t("Leaves memory after {0}", duration((server.dozeAfterSeconds ?? 0) * 1000)),
        off: t("Stays in memory"),
      }[server.dozing] ?? t("Stays in memory: no shell here can wait for it");
    swap(
      page,
      storage.evidenceFull &&
        notice("warn", t("Screenshot storage is full, so devices get no new purchases.")),
      el(
        ".columns",
        card(t("Server"), [
          [t("Memory"), server.rssBytes ? size(server.rssBytes) : "–"],
          [t("When idle"), dozing],
          [t("Version"), version],
          [t("Profile"), profile],
        ]),
        card(t("Storage"), [
          [t("Database"), size(storage.databaseBytes)],
          [t("Free space"), size(storage.freeBytes)],
          usage(t("Logs"), storage.logBytes, storage.logLimitBytes),
          usage(t("Screenshots"), storage.evidenceBytes, storage.evidenceLimitBytes),
        ]),
        card(t("Clock"), [
          [t("Server time"), dateTime(clock.nowMs, { year: "numeric", second: "2-digit" })],
          [t("Time zone"), clock.timezone],
          [t("Behind its last record"), clock.behindMs ? el("b.bad", duration(clock.behindMs)) : t("No")],
          [t("Next run"), tasks.nextRunAtMs ? dateTime(tasks.nextRunAtMs) : "–"],
        ]),
        session.project === "default" &&
          can("task.read") &&
          card(t("Work"), [
            [t("Tasks"), tasks.total],
            [t("Failing"), tasks.failing],
            [t("Running"), tasks.liveRuns],
            [t("Waiting for review"), orders.waiting],
          ]),
      ),
    );
  }

  return { nodes: [header(t("Status"), zoneLabel(), refresh), page], update };
}
