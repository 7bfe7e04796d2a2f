// What the order screens share: words for the wire's codes, money, and safe repeats.
import { api, uuid } from "./api.js";
import { badge } from "./dom.js";
import { language, t } from "./i18n.js";
import { dateTime } from "./time.js";

export const WAITING = "WAITING_CONFIRMATION";

export const statusBadge = ({ status }) => badge(...{
  PENDING: ["idle", t("Waiting for a device")], RUNNING: ["live", t("Searching")],
  [WAITING]: ["warn", t("Waiting for review")], ORDERING: ["live", t("Ordering")],
  SUCCEEDED: ["good", t("Order created")], NO_MATCH: ["idle", t("No match")],
  MANUAL_REQUIRED: ["bad", t("Needs a person")], FAILED: ["bad", t("Failed")], CANCELED: ["idle", t("Cancelled")],
  PENDING_DELIVERY: ["live", t("Not collected yet")], DELIVERED: ["live", t("Collected")],
  ACKNOWLEDGED: ["live", t("Acknowledged")], EXECUTING: ["live", t("Ordering")], CONSUMED: ["good", t("Used")],
  SUPERSEDED: ["idle", t("Replaced")], REVOKED: ["idle", t("Revoked")],
}[status] ?? ["idle", status]);

// Reason schema 1.
export const reasons = () => ({
  selection: {
    SELECTED_BEST_MATCH: t("Best match"), SELECTED_ONLY_MATCH: t("Only match"),
    SELECTED_BEST_PRICE: t("Best price"), OTHER: t("Other"),
  },
  accept: {
    SKU_MATCH: t("SKU matches"), IMAGE_MATCH: t("Picture matches"), TITLE_MATCH: t("Title matches"),
    PRICE_ACCEPTABLE: t("Price is fine"), OTHER: t("Other"),
  },
  reject: {
    NOT_BEST_MATCH: t("Not the best match"), SKU_MISMATCH: t("Wrong SKU"), IMAGE_MISMATCH: t("Wrong picture"),
    OUT_OF_STOCK: t("Out of stock"), EVIDENCE_INSUFFICIENT: t("Not enough evidence"),
    PRICE_TOO_HIGH: t("Too expensive"), OTHER: t("Other"),
  },
});

// Price reasons need a budget to refer to.
export const reasonsFor = (kind, purchase) =>
  Object.entries(reasons()[kind]).filter(([code]) => purchase.max_total_minor !== null || !code.includes("PRICE"));

const formatter = (currency) => new Intl.NumberFormat(language, { style: "currency", currency });
export const decimals = (currency) => formatter(currency).resolvedOptions().maximumFractionDigits;
export const money = (minor, currency) => formatter(currency).format(minor / 10 ** decimals(currency));
export const when = (stamp) => dateTime(Date.parse(stamp));

// Gives a `post` that keeps a request's idempotency key until it has succeeded.
export function poster() {
  const keys = {};
  return async (path, body) => {
    const request = path + JSON.stringify(body);
    const headers = { "idempotency-key": keys[request] ??= uuid() };
    const reply = await api(`v1/tasks${path}`, { method: "POST", body, headers });
    delete keys[request];
    return reply;
  };
}

export const fetchPurchases = (query) => api("v1/tasks", { query: { limit: 25, ...query } });
