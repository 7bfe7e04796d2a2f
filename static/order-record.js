// What the server has recorded of one purchase. Nothing here knows of a draft.
import { api } from "./api.js";
import { openDialog } from "./dialog.js";
import { badge, button, el, notice, pair, swap } from "./dom.js";
import { t } from "./i18n.js";
import {
  budgetOf,
  money,
  offerChangeWords,
  reasonWords,
  stageBadge,
  stageSentence,
  when,
} from "./purchases.js";
import { relative } from "./time.js";

// A screenshot comes from our own route, by its digest. A candidate's URL is only ever text.
export function screenshots(purchaseId) {
  const addresses = new Map();

  function addressOf(digest) {
    if (!addresses.has(digest)) {
      const image = api(`v1/tasks/${purchaseId}/evidence/${digest}`, { blob: true });
      image.catch(() => addresses.delete(digest));
      addresses.set(digest, image.then(URL.createObjectURL));
    }
    return addresses.get(digest);
  }

  function thumbnail(digest, label) {
    if (!digest) return el(".shot.muted", t("No screenshot"));
    async function picture() {
      return el("img", { src: await addressOf(digest), alt: label });
    }
    async function enlarge() {
      swap(node, await picture());
      openDialog(label, el(".body.zoom", { tabindex: 0 }, await picture()), { look: "wide" });
    }
    const node = button(label, enlarge, { look: "shot", title: t("Enlarge") });
    picture().then(
      (image) => swap(node, image),
      (error) =>
        swap(
          node,
          error.code === "not_found" ? t("No longer kept") : t("The screenshot did not load. Try again"),
        ),
    );
    return node;
  }

  function release() {
    for (const address of addresses.values()) address.then(URL.revokeObjectURL, () => {});
  }

  return { thumbnail, release };
}

const fact = (label, value, detail) =>
  value && el("", el("small", label), el("b", value), detail && el("small", detail));

function amountFact(label, price, task, detail) {
  if (price === null) return fact(label, t("Price unknown"), detail);
  return fact(
    label,
    money(price * task.quantity, task),
    `${money(price, task)} × ${task.quantity} · ${detail}`,
  );
}

function lateReportWords({ outcome, order_reference: reference }) {
  if (outcome === "FAILED") return t("The device reported late that it made no order.");
  return t("The device reported late that it created an order, with the reference {0}.", reference ?? "?");
}

function resolutionWords({ order_reference: reference }) {
  return reference ? t("Resolved: there is an order, {0}.", reference) : t("Resolved: there is no order.");
}

function finishWords({ task_status: status }) {
  return {
    NO_MATCH: t("The device found no match."),
    MANUAL_REQUIRED: t("The device asked for a person."),
    FAILED: t("The device failed."),
    CANCELED: t("The device stopped."),
  }[status];
}

function eventWords({ type, data }, task) {
  const words = {
    TASK_CREATED: () => t("Filed"),
    TASK_CLAIMED: () => t("Searching"),
    CANDIDATES_READY: () => t("Waiting for review"),
    CANDIDATES_REJECTED: () => t("All rejected"),
    ORDER_AUTHORIZATION_CREATED: () => t("Authorized"),
    ORDER_AUTHORIZATION_DELIVERED: () => t("Collected"),
    ORDER_AUTHORIZATION_ACKNOWLEDGED: () => t("Acknowledged"),
    ORDER_AUTHORIZATION_REVOKED: () => t("Revoked"),
    ORDER_BEGUN: () => t("Ordering at {0} each", money(data.unit_price_minor, task)),
    ORDER_CREATED: () => t("Order created"),
    ORDER_FAILED: () => t("The device made no order."),
    OFFER_CHANGED: () => offerChangeWords(data, task),
    CANCEL_REQUESTED: () => t("Cancelling was asked for."),
    TASK_CANCELED: () => t("Cancelled"),
    TASK_RESOLVED: () => resolutionWords(data),
    LATE_REPORT: () => lateReportWords(data),
    EXECUTION_FINISHED: () => finishWords(data),
    EXECUTION_EXPIRED: () => t("Time ran out."),
    DEVICE_REVOKED: () => t("The device was revoked."),
    RESTORED: () => t("The server was restored from a backup."),
    CLOCK_SET_BACK: () => t("The server's clock was set back, so the authorization was revoked."),
  };
  return [words[type]?.() ?? type, data.note].filter(Boolean).join(" · ");
}

// The events that explain the stage: how it ended or came back, and what people and the device said of it.
function explanations({ events, task, summary }) {
  const last = events.at(-1);
  const said = events.filter(({ type }) => type === "TASK_RESOLVED" || type === "LATE_REPORT");
  const isCause =
    /OFFER|FINISHED|FAILED|DEVICE|RESTORED|CLOCK/.test(last.type) || summary.stage === "needs_person";
  const shown = isCause ? [...said, last] : said;
  return shown.map((event) => el("p", eventWords(event, task), el("small", when(event.created_at))));
}

function itemNodes({ task, summary, reviews }, thumbnail) {
  const { item, authorization } = summary;
  const review = reviews.find(({ id }) => id === authorization.review_id);
  const verdict = review.items.find(({ label }) => label === "ACCEPT");
  return el(
    ".chosen",
    thumbnail(item.fingerprints.detail_evidence_sha256, t("Product page")),
    el(
      "",
      el("small", task.ordered_at ? t("What was ordered") : t("What was authorized")),
      el("b", item.title),
      el("p", item.sku_summary),
      item.url && el("small.address", item.url),
      el("small", t("Why this one: {0}", reasonWords([review.primary_reason_code, ...verdict.reason_codes]))),
      review.note && el("small", t("Note: {0}", review.note)),
    ),
  );
}

// What was authorized or ordered, what can still happen, and what to do.
export function standing(detail, thumbnail, actions) {
  const { task, summary, execution } = detail;
  const { authorization: granted, deadline } = summary;
  const causes = explanations(detail);
  return el(
    "section.card.padded.stack.standing",
    el(
      ".spread",
      el(".verdict", { role: "status" }, stageBadge(summary.stage), el("p", stageSentence(summary.stage))),
      el(".row", actions),
    ),
    causes.length > 0 && notice("idle", causes),
    granted && itemNodes(detail, thumbnail),
    el(
      ".summary",
      task.ordered_at && amountFact(t("Ordered"), task.ordered_unit_price_minor, task, when(task.ordered_at)),
      granted && amountFact(t("Authorized"), granted.unit_price_minor, task, when(granted.created_at)),
      fact(t("Order reference"), task.order_reference),
      fact(t("Reviewer"), granted?.created_by),
      fact(t("Deadline"), deadline && when(deadline), deadline && relative(Date.parse(deadline))),
      fact(t("Device"), execution?.device_name),
      fact(t("Attempt id"), granted?.attempt_id),
    ),
  );
}

// What was asked for.
export const wanted = (task) =>
  el(
    ".card.padded.summary",
    fact(t("SKU or variant"), task.sku),
    fact(t("Quantity"), task.quantity),
    fact(t("Budget"), budgetOf(task)),
    fact(t("Your reference"), task.reference),
    fact(t("Filed"), `${when(task.created_at)} · ${task.created_by}`),
  );

function authorizationBadge(status) {
  const [tone, label] = {
    PENDING_DELIVERY: ["live", t("Not collected yet")],
    DELIVERED: ["live", t("Collected")],
    ACKNOWLEDGED: ["live", t("Acknowledged")],
    EXECUTING: ["live", t("Go-ahead given")],
    CONSUMED: ["good", t("Used")],
    FAILED: ["idle", t("Closed")],
    SUPERSEDED: ["idle", t("Replaced")],
    REVOKED: ["idle", t("Revoked")],
  }[status];
  return badge(tone, label);
}

function actorWords(actor, execution) {
  if (actor === "server") return t("The server");
  if (!actor.startsWith("device:")) return actor;
  return actor === `device:${execution.device_id}` ? execution.device_name : t("An earlier device");
}

export function historyCard(detail, isOpen) {
  const { task, execution } = detail;
  const candidates = [...detail.observations, ...detail.earlier_observations];
  const titleOf = (key) => candidates.find((candidate) => candidate.candidate_key === key).title;

  function timeline(name, records, describe) {
    const entry = (record) => {
      const who = actorWords(record.created_by ?? record.actor, execution);
      return el("li", describe(record), el("small", `${when(record.created_at)} · ${who}`));
    };
    return records.length > 0 && el("section.stack", el("h3", name), el("ol.timeline", records.map(entry)));
  }

  const authorizationWords = (granted) =>
    pair(
      [titleOf(granted.candidate_key), " ", authorizationBadge(granted.status)],
      money(granted.total_minor, task),
    );
  const verdictWords = ({ label, candidate_key: key, reason_codes: codes }) =>
    el("p", `${label === "ACCEPT" ? "✓" : "✗"} ${titleOf(key)}: ${reasonWords(codes)}`);
  const reviewWords = (review) => [
    review.items.map(verdictWords),
    review.candidate_key && el("p", t("Why this one: {0}", reasonWords([review.primary_reason_code]))),
    review.note && el("p", t("Note: {0}", review.note)),
  ];
  return el(
    "details.card.padded",
    { open: isOpen },
    el("summary", { "data-key": "history" }, t("History")),
    el(
      ".history",
      timeline(t("Authorizations"), detail.order_authorizations, authorizationWords),
      timeline(t("Reviews"), detail.reviews, reviewWords),
      timeline(t("Events"), detail.events, (event) => eventWords(event, task)),
    ),
  );
}
