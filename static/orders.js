// The queue of purchases, and the form for a new one.
import { can } from "./api.js";
import { formDialog } from "./dialog.js";
import { badge, button, el, empty, header, pair, swap, table } from "./dom.js";
import { bound, field } from "./fields.js";
import { language, t } from "./i18n.js";
import { decimals, fetchPurchases, money, poster, statusBadge, WAITING, when } from "./purchases.js";
import { zoneLabel } from "./time.js";

function minorUnits(amount, currency) {
  const places = decimals(currency);
  const [whole, fraction = ""] = amount.split(".");
  if (fraction.length > places) throw Error(t("{0} has {1} decimal places.", currency, places));
  return +(whole + fraction.padEnd(places, 0));
}

async function filePurchase() {
  const draft = { quantity: 1, currency: language === "zh" ? "CNY" : "USD" };
  const post = poster();
  const input = (key, attributes) => bound("input", draft, key, { required: true, ...attributes });
  await formDialog(
    t("New purchase"),
    [
      field(t("Product"), input("title", { autofocus: true })),
      el(
        ".columns",
        field(t("SKU or variant"), input("sku")),
        field(t("Quantity"), input("quantity", { type: "number", min: 1 })),
        field(
          t("Budget for all (optional)"),
          input("budget", { required: false, type: "number", min: 0, step: "any" }),
        ),
        field(t("Currency"), input("currency", { pattern: "[A-Za-z]{3}" })),
      ),
      field(t("Description"), bound("textarea", draft, "description")),
    ],
    t("File the purchase"),
    async () => {
      const { title, sku, quantity, budget, description } = draft;
      const currency = draft.currency.toUpperCase();
      const { id } = await post("", {
        title,
        sku,
        quantity: +quantity,
        currency,
        description: description || undefined,
        max_total_minor: budget ? minorUnits(`${+budget}`, currency) : null,
      });
      location.hash = `#/order/${id}`;
    },
  );
}

const isAuthorized = (purchase) => purchase.status === WAITING && purchase.authorized;

const row = (purchase) => [
  el(
    "a.name",
    { href: `#/order/${purchase.id}`, "data-key": purchase.id },
    pair(purchase.title, `${purchase.sku} × ${purchase.quantity}`),
  ),
  pair(
    isAuthorized(purchase) ? badge("live", t("Authorized")) : statusBadge(purchase),
    purchase.order_reference && t("Reference {0}", purchase.order_reference),
  ),
  purchase.max_total_minor === null ? t("No limit") : money(purchase.max_total_minor, purchase.currency),
  when(purchase.created_at),
];

export default function queue({ refresh }) {
  const page = el(".stack");
  const pages = { [WAITING]: 1, MANUAL_REQUIRED: 1, "": 1 };

  async function group(status) {
    const purchases = [];
    let cursor,
      count = 0;
    do {
      const reply = await fetchPurchases({ status: status || null, cursor });
      purchases.push(...reply.tasks);
      cursor = reply.next_cursor;
    } while (cursor && ++count < pages[status]);
    const more =
      cursor && button(t("Show more"), () => refresh(pages[status]++), { "data-key": `more ${status}` });
    const isUrgent = (purchase) => !!pages[purchase.status] && !isAuthorized(purchase);
    return [purchases.filter((purchase) => isUrgent(purchase) === !!status), more];
  }

  async function update() {
    const titles = [t("Waiting for review"), t("Needs a person"), t("Other purchases")];
    const groups = await Promise.all(Object.keys(pages).map(group));
    const sections = groups.map(
      ([purchases, more], index) =>
        (purchases.length > 0 || more) && [
          el("h2", titles[index]),
          table("orders", [t("Product"), t("State"), t("Budget"), t("Filed")], purchases.map(row)),
          more,
        ],
    );
    swap(
      page,
      sections.some(Boolean)
        ? sections
        : empty(
            t("No purchases yet"),
            el(
              "p",
              t(
                "File one, and a device will look for candidates. Nothing is ordered until you authorize it.",
              ),
            ),
          ),
    );
  }

  const create = can("order.file") && button(t("New purchase"), filePurchase, { look: "primary" });
  return { nodes: [header(t("Orders"), zoneLabel(), refresh, create), page], update };
}
