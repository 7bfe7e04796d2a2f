import { api } from "./api.js";
import { badge, button, el, empty, header, pair, swap, table } from "./dom.js";
import { t } from "./i18n.js";
import { dateTime, zoneLabel } from "./time.js";

const row = ({ atMs, user, address, action, subject, outcome, detail }) => [
  pair([el("b.mono", action), " ", subject], detail),
  outcome === "allowed" ? badge("good", t("Allowed")) : badge("bad", t("Refused")),
  pair(user, address),
  dateTime(atMs, { second: "2-digit" }),
];

export default function auditLog({ refresh }) {
  const list = el(".stack");
  let shown = 0;

  async function show(newer, before) {
    const page = await api("/audit", { query: { limit: 50, before_sequence: before } });
    const entries = [...newer, ...page.entries];
    if (page.hasMore && entries.length < shown) return show(entries, page.nextBeforeSequence);
    shown = entries.length;
    swap(
      list,
      entries.length
        ? table("audit", [t("What"), t("Result"), t("Who"), t("When")], entries.map(row))
        : empty(t("Nothing recorded yet")),
      page.hasMore &&
        button(t("Show more"), () => show(entries, page.nextBeforeSequence), { "data-key": "more" }),
    );
  }

  const update = () => show([], Number.MAX_SAFE_INTEGER);
  return { nodes: [header(t("Audit"), zoneLabel(), refresh), list], update };
}
