// The purchases, with those that need someone first, and the devices.
import { api, can } from "./api.js";
import { button, el, empty, header, loadStyles, options, pair, swap, table } from "./dom.js";
import { bound } from "./fields.js";
import { t } from "./i18n.js";
import { exportBooks, filePurchase, importSheet } from "./order-forms.js";
import { link, pagedList, setQuery } from "./place.js";
import { budgetOf, fetchPurchases, money, stageBadge, statusChoices, when } from "./purchases.js";
import { duration, relative, zoneLabel } from "./time.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 250;

function amountCell(purchase) {
  const { ordered_at: orderedAt, ordered_unit_price_minor: price, quantity } = purchase;
  if (!orderedAt) return pair(budgetOf(purchase), t("Budget"));
  return pair(price === null ? t("Price unknown") : money(price * quantity, purchase), t("Ordered"));
}

function timeCell({ deadline, ordered_at: orderedAt, created_at: filedAt }) {
  if (deadline) return pair(when(deadline), t("Deadline, {0}", relative(Date.parse(deadline))));
  return orderedAt ? pair(when(orderedAt), t("Ordered")) : pair(when(filedAt), t("Filed"));
}

function row(purchase) {
  const { id, title, sku, quantity, reference, order_reference: orderReference } = purchase;
  const details = [`${sku} × ${quantity}`, reference].filter(Boolean).join(" · ");
  return [
    el("a.name", { href: link(`order/${id}`), "data-key": id }, pair(title, details)),
    pair(stageBadge(purchase.stage), orderReference && t("Reference {0}", orderReference)),
    amountCell(purchase),
    timeCell(purchase),
  ];
}

function lastHeard({ last_heard_at: heardAt, last_heard_within_seconds: seconds }) {
  if (!heardAt) return t("No call is on record");
  return pair(when(heardAt), t("or up to {0} later", duration(seconds * 1000)));
}

function deviceNodes(devices) {
  const active = devices.filter((device) => !device.revoked_at);
  const rows = active.map((device) => [el("b", device.name), lastHeard(device)]);
  const none = el(
    ".card.padded.stack",
    el("p", t("There is no device, so nothing is searched for. To add one, run this on the server:")),
    el("code", "edgeconsole device add NAME"),
  );
  return [
    el("h2", t("Devices")),
    rows.length ? table("devices", [t("Device"), t("Last heard from")], rows) : none,
  ];
}

export default function ordersScreen({ query, refresh }) {
  const filter = { search: query.search ?? "", status: query.status ?? "" };
  const nothing = el(".stack");
  const devices = el(".stack");
  let typingTimer;

  function section(needs, title) {
    async function fetchPage(cursor) {
      const page = await fetchPurchases({ ...filter, needs, cursor, limit: PAGE_SIZE });
      return { items: page.tasks, next: page.next_cursor };
    }
    const headings = [t("Product"), t("State"), t("Amount"), t("Time")];
    const draw = (items) => items.length > 0 && [el("h2", title), table("orders", headings, items.map(row))];
    return pagedList({ name: needs, pageSize: PAGE_SIZE, fetchPage, draw });
  }

  const sections = [
    section("person", t("Needs a person")),
    section("review", t("Waiting for review")),
    section("nothing", t("Other purchases")),
  ];

  function emptyNote() {
    if (filter.search || filter.status) return empty(t("No purchase matches"));
    const advice = t(
      "File one, and a device will look for candidates. Nothing is ordered until you authorize it.",
    );
    return empty(t("No purchases yet"), el("p", advice));
  }

  async function update() {
    const [known] = await Promise.all([
      api("v1/devices"),
      loadStyles("orders.css"),
      ...sections.map((list) => list.update()),
    ]);
    swap(nothing, sections.every(({ node }) => !node.hasChildNodes()) && emptyNote());
    swap(devices, deviceNodes(known.devices));
  }

  function changed() {
    setQuery("orders", { ...filter });
    clearTimeout(typingTimer);
    typingTimer = setTimeout(refresh, TYPING_PAUSE_MS);
  }

  const searchLabel = t("Search purchases");
  const filters = el(
    ".order-filters",
    bound("input.search", filter, "search", {
      type: "search",
      maxlength: 100,
      placeholder: searchLabel,
      "aria-label": searchLabel,
      changed,
    }),
    bound("select.search", filter, "status", { "aria-label": t("State"), changed }, options(statusChoices())),
  );
  const actions = [
    button(t("Export"), () => exportBooks(filter.status)),
    can("order.file") && [
      button(t("Import"), () => importSheet(refresh)),
      button(t("New purchase"), () => filePurchase(refresh), { look: "primary" }),
    ],
  ];
  return {
    nodes: [
      header(t("Orders"), zoneLabel(), refresh, actions),
      filters,
      sections.map(({ node }) => node),
      nothing,
      devices,
    ],
    update,
    leave: () => clearTimeout(typingTimer),
  };
}
