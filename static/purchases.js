// What the order screens share: words for the wire's codes, money, and safe repeats.
import { api, uuid } from "./api.js";
import { badge, loadStyles } from "./dom.js";
import { language, t } from "./i18n.js";
import { dateTime } from "./time.js";

await loadStyles("orders.css");

export const WAITING = "WAITING_CONFIRMATION";

export const statusBadge = ({ status }) =>
  badge(
    ...({
      PENDING: ["idle", t("Waiting for a device")],
      RUNNING: ["live", t("Searching")],
      [WAITING]: ["warn", t("Waiting for review")],
      ORDERING: ["live", t("Ordering")],
      SUCCEEDED: ["good", t("Order created")],
      NO_MATCH: ["idle", t("No match")],
      MANUAL_REQUIRED: ["bad", t("Needs a person")],
      FAILED: ["bad", t("Failed")],
      CANCELED: ["idle", t("Cancelled")],
      PENDING_DELIVERY: ["live", t("Not collected yet")],
      DELIVERED: ["live", t("Collected")],
      ACKNOWLEDGED: ["live", t("Acknowledged")],
      EXECUTING: ["live", t("Ordering")],
      CONSUMED: ["good", t("Used")],
      SUPERSEDED: ["idle", t("Replaced")],
      REVOKED: ["idle", t("Revoked")],
    }[status] ?? ["idle", status]),
  );

// Reason schema 1.
export const reasons = () => ({
  selection: {
    SELECTED_BEST_MATCH: t("Best match"),
    SELECTED_ONLY_MATCH: t("Only match"),
    SELECTED_BEST_PRICE: t("Best price"),
    OTHER: t("Other"),
  },
  accept: {
    SKU_MATCH: t("SKU matches"),
    IMAGE_MATCH: t("Picture matches"),
    TITLE_MATCH: t("Title matches"),
    PRICE_ACCEPTABLE: t("Price is fine"),
    OTHER: t("Other"),
  },
  reject: {
    NOT_BEST_MATCH: t("Not the best match"),
    SKU_MISMATCH: t("Wrong SKU"),
    IMAGE_MISMATCH: t("Wrong picture"),
    OUT_OF_STOCK: t("Out of stock"),
    EVIDENCE_INSUFFICIENT: t("Not enough evidence"),
    PRICE_TOO_HIGH: t("Too expensive"),
    OTHER: t("Other"),
  },
});

// Price reasons need a budget to refer to.
export const reasonsFor = (kind, purchase) =>
  Object.entries(reasons()[kind]).filter(
    ([code]) => purchase.max_total_minor !== null || !code.includes("PRICE"),
  );

// ISO 4217. Intl's own figures follow custom instead, and would show some prices a hundred times too high.
export const decimals = (currency) =>
  /BIF|CLP|DJF|GNF|ISK|JPY|KMF|KRW|PYG|RWF|UGX|VND|VUV|XAF|XOF|XPF/.test(currency)
    ? 0
    : /BHD|IQD|JOD|KWD|LYD|OMR|TND/.test(currency)
      ? 3
      : 2;

export const money = (minor, currency, places = decimals(currency)) =>
  (minor / 10 ** places).toLocaleString(language, {
    style: "currency",
    currency,
    minimumFractionDigits: places,
  });

export const when = (stamp) => dateTime(Date.parse(stamp));

// Gives a `post` that sends the same request under the same idempotency key.
export function poster() {
  const keys = {};
  return (path, body) =>
    api(`v1/tasks${path}`, {
      method: "POST",
      body,
      headers: { "idempotency-key": (keys[path + JSON.stringify(body)] ??= uuid()) },
    });
}

export const fetchPurchases = (query) => api("v1/tasks", { query: { limit: 25, ...query } });
