// What the order screens share: words for the server's codes, money, and requests that are safe to repeat.
import { api, uuid } from "./api.js";
import { badge } from "./dom.js";
import { language, t } from "./i18n.js";
import { dateTime } from "./time.js";

// For each stage that the server names: a tone, a label, and what has happened and what to do.
function stages() {
  return {
    queued: [
      "idle",
      t("Waiting for a device"),
      t("Nothing is ordered. It waits for a device to search for it."),
    ],
    expired: [
      "idle",
      t("Waiting for a device"),
      t("Time ran out, and nothing was ordered. A device will search again."),
    ],
    searching: [
      "live",
      t("Searching"),
      t("Nothing is ordered. A device is searching, and its candidates will need a review."),
    ],
    review: [
      "warn",
      t("Waiting for review"),
      t("Nothing is ordered. Choose a candidate before the deadline, or reject them all."),
    ],
    offer_changed: [
      "warn",
      t("Offer changed"),
      t("The shop's offer changed, so nothing was ordered. Choose again, or reject all."),
    ],
    authorized: [
      "live",
      t("Authorized"),
      t("Authorized, but not ordered yet. You can change the choice until the device collects it."),
    ],
    collected: [
      "live",
      t("Authorized"),
      t("The device has the authorization and may order at any moment. Revoke it to stop that."),
    ],
    cancelling: [
      "idle",
      t("Cancelled"),
      t("Cancelled, and nothing will be ordered. It closes when its device next calls."),
    ],
    ordering: [
      "live",
      t("Ordering"),
      t("The device is creating the order. It is too late to change or stop it."),
    ],
    cancel_too_late: [
      "warn",
      t("Too late to cancel"),
      t("The cancel came too late: the order may go through. If so, cancel it in the shop."),
    ],
    ordered: ["good", t("Order created"), t("The order was created, unpaid. Pay for it in the shop.")],
    ordered_despite_cancel: [
      "warn",
      t("Ordered despite a cancel"),
      t("The order was created despite the cancel. Cancel it in the shop, or pay."),
    ],
    needs_person: [
      "bad",
      t("Needs a person"),
      t("An order may exist. Look in the shop's order list, then resolve this purchase."),
    ],
    disputed: [
      "bad",
      t("Needs a person"),
      t("The device's late report differs from this record. Look in the shop, then resolve it."),
    ],
    no_match: [
      "idle",
      t("No match"),
      t("The device found no match, and nothing was ordered. Copy the purchase to try again."),
    ],
    rejected: [
      "idle",
      t("All rejected"),
      t("Every candidate was rejected, and nothing was ordered. Copy the purchase to try again."),
    ],
    failed: [
      "bad",
      t("Failed"),
      t("The device failed, and reported no order. Copy the purchase to try again."),
    ],
    resolved_no_order: [
      "idle",
      t("No order"),
      t("A person found no order in the shop. Copy the purchase to try again."),
    ],
    cancelled: ["idle", t("Cancelled"), t("Cancelled, and nothing was ordered.")],
  };
}

export function stageBadge(stage) {
  const [tone, label] = stages()[stage];
  return badge(tone, label);
}

export function stageSentence(stage) {
  const [, , sentence] = stages()[stage];
  return sentence;
}

export const statusChoices = () => [
  ["", t("Any state")],
  ["PENDING", t("Waiting for a device")],
  ["RUNNING", t("Searching")],
  ["WAITING_CONFIRMATION", t("In review or authorized")],
  ["ORDERING", t("Ordering")],
  ["SUCCEEDED", t("Order created")],
  ["MANUAL_REQUIRED", t("Needs a person")],
  ["NO_MATCH", t("No match")],
  ["FAILED", t("Failed")],
  ["CANCELED", t("Cancelled")],
];

// Reason schema 1.
const reasons = () => ({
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

export function reasonWords(codes) {
  const { selection, accept, reject } = reasons();
  return codes.map((code) => selection[code] ?? accept[code] ?? reject[code] ?? code).join(", ");
}

// `decimals` comes from the server. Intl's own would show some currencies a hundred times too high.
export const money = (minor, { currency, decimals }) =>
  (minor / 10 ** decimals).toLocaleString(language, {
    style: "currency",
    currency,
    minimumFractionDigits: decimals,
  });

export const budgetOf = (purchase) =>
  purchase.max_total_minor === null ? t("No limit") : money(purchase.max_total_minor, purchase);

export const when = (timestamp) => dateTime(Date.parse(timestamp));

export function offerChangeWords({ changed, seen }, purchase) {
  if (changed === "unit_price_minor") return t("The price of one rose to {0}.", money(seen, purchase));
  if (changed === "quantity") return t("The shop offered a quantity of {0}.", seen);
  return t("The item has changed, or is gone.");
}

// The words for a refusal that only orders have, or nothing for any other.
export function orderRefusalWords(refusal) {
  const { code, reason, row, column } = refusal;
  const byReason = {
    blank: t("Fill this in."),
    not_a_number: t("“{0}” is not a plain number.", refusal.text),
    amount_ambiguous: t(
      "“{0}” may mean {1} or {2}. Write one of those.",
      refusal.text,
      refusal.large,
      refusal.small,
    ),
    amount_unclear: t(
      "“{0}” is unclear. Write {1}, or at most {2} decimal places.",
      refusal.text,
      refusal.large,
      refusal.places,
    ),
    amount_places: t("{0} has {1} decimal places.", refusal.currency, refusal.places),
    amount_currency: t("This is marked {0}, but the currency is {1}.", refusal.sign, refusal.currency),
    amount_too_large: t("This amount is too large."),
    currency_unknown: t("Give a currency's three-letter code, such as {0}.", refusal.example),
    dates_reversed: t("The last day is before the first."),
    sheet_no_header: t("The sheet needs a header row with the columns title, sku and currency."),
    sheet_empty: t("The sheet has no rows below its header."),
    sheet_too_long: t("A sheet may have {0} rows. Split this one.", refusal.most),
    sheet_quotes: t("Row {0} has a quote that is not closed properly.", row),
    sheet_column_twice: t("Row {0} names the column {1} twice.", row, column),
    sheet_column_missing: t("Row {0} has no column {1}. Add it, or check its spelling.", row, column),
    sheet_row_edited: t(
      "This was filed before with other values. Cancel that purchase, or use a new reference.",
    ),
    sheet_extra_cells: t("The row has more cells than the header. Put quotes around a value with a comma."),
  };
  const byCode = {
    authorization_used: t("Too late: the device has begun to order."),
    over_budget: t("This candidate is over the budget."),
    too_many_purchases: t("You have filed as much as one day allows. Try again tomorrow."),
    too_many_authorizations: t("The choice was changed too often. Revoke it, reject all and search again."),
  };
  const changed = t("This purchase changed while you were looking, so your last step was not taken.");
  return byReason[reason] ?? byCode[code] ?? (isOutdated(refusal) ? changed : null);
}

const isOutdated = ({ code = "" }) =>
  /^(stale|authorization|execution|cancel|task)_/.test(code) && code !== "authorization_unavailable";

export function inOrderWords(error) {
  const words = orderRefusalWords(error);
  return words ? Object.assign(Error(words), { field: error.field }) : error;
}

// Gives a `post` that repeats an unanswered request under its first idempotency key. Where the page may no
// longer show what is true, it calls `refresh` before it fails.
export function poster(refresh) {
  const keys = new Map();
  return async (path, body) => {
    const request = path + JSON.stringify(body);
    if (!keys.has(request)) keys.set(request, uuid());
    try {
      const headers = { "idempotency-key": keys.get(request) };
      const reply = await api(`v1/tasks${path}`, { method: "POST", body, headers });
      keys.delete(request);
      return reply;
    } catch (error) {
      if (error.lost || isOutdated(error)) await refresh();
      if (!error.lost) throw inOrderWords(error);
      throw Error(
        t("No reply came, so this may have been carried out. It is safe to send it again unchanged."),
      );
    }
  };
}

export const fetchPurchases = (query) => api("v1/tasks", { query });
