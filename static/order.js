// One purchase: where it stands, its review, and its history.
import { api, can } from "./api.js";
import { confirm, formDialog } from "./dialog.js";
import { badge, button, el, header, notice, options, pair, swap } from "./dom.js";
import { bound, checkbox, field } from "./fields.js";
import { t } from "./i18n.js";
import { money, poster, reasons, reasonsFor, statusBadge, WAITING, when } from "./purchases.js";
import { reviewer } from "./review.js";
import { zoneLabel } from "./time.js";

const REVOCABLE = ["PENDING_DELIVERY", "DELIVERED", "ACKNOWLEDGED"];

const titleOf = (detail, key) =>
  [...detail.observations, ...detail.earlier_observations].find(({ candidate_key }) => candidate_key === key)
    .title;

const eventWords = ({ type, data }) =>
  (({
    TASK_CREATED: t("Filed"),
    TASK_CLAIMED: t("Searching"),
    CANDIDATES_READY: t("Waiting for review"),
    CANDIDATES_REJECTED: t("All rejected"),
    ORDER_AUTHORIZATION_CREATED: t("Authorized"),
    ORDER_AUTHORIZATION_DELIVERED: t("Collected"),
    ORDER_AUTHORIZATION_ACKNOWLEDGED: t("Acknowledged"),
    ORDER_AUTHORIZATION_REVOKED: t("Revoked"),
    ORDER_BEGUN: t("Ordering"),
    ORDER_CREATED: t("Order created"),
    ORDER_FAILED: t("Failed"),
    TASK_CANCELED: t("Cancelled"),
    CANCEL_REQUESTED: t("Cancelling was asked for."),
    TASK_RESOLVED: t("Resolved"),
    EXECUTION_EXPIRED: t("Timed out"),
    EXECUTION_FINISHED: t("The device stopped"),
    OFFER_CHANGED: t("The offer changed in the shop, so nothing was ordered."),
  })[type] ?? type) + (data.note ? ` · ${data.note}` : "");

function history(detail) {
  const { reviews, order_authorizations: authorizations, events } = detail;
  const { selection, accept, reject } = reasons();
  const words = (codes) =>
    codes.map((code) => selection[code] ?? accept[code] ?? reject[code] ?? code).join(", ");
  const title = (key) => titleOf(detail, key);
  const list = (name, items, describe) =>
    items.length > 0 &&
    el(
      "section.stack",
      el("h3", name),
      el(
        "ol.timeline",
        items.map((item) => el("li", describe(item), el("small", when(item.created_at)))),
      ),
    );
  return el(
    "details.card.padded",
    el("summary", { "data-key": "history" }, t("History")),
    el(
      ".history",
      list(t("Authorizations"), authorizations, (item) =>
        pair(
          [title(item.candidate_key), " ", statusBadge(item)],
          `${money(item.total_minor, item.currency)} · ${item.created_by}`,
        ),
      ),
      list(t("Reviews"), reviews, (review) => [
        el("b", review.created_by),
        review.note && el("p", review.note),
        review.items.map((item) =>
          el(
            "p",
            `${item.label === "ACCEPT" ? "✓" : "✗"} ${title(item.candidate_key)}: ${words(item.reason_codes)}`,
          ),
        ),
      ]),
      list(t("Events"), events, eventWords),
    ),
  );
}

export default function orderPage({ id, refresh }) {
  const page = el(".stack");
  const post = poster();
  const review = reviewer(id, post, refresh);
  let detail, shown;

  const send = (path, body) => post(`/${id}/${path}`, body);
  const thenRefresh = (action) => () => action().then(refresh);
  const noteField = (draft) => field(t("Note"), bound("textarea", draft, "note", { maxlength: 500 }));

  const cancel = () =>
    confirm(
      t("Cancel this purchase?"),
      t("The device is told to stop. An order that it is already creating may still go through."),
      t("Cancel the purchase"),
      () => send("cancel"),
    );

  const revoke = (authorization) =>
    confirm(
      t("Revoke this authorization?"),
      t("The device can no longer use it, and you can choose again."),
      t("Revoke"),
      () => send(`order-authorizations/${authorization.id}/revoke`),
    );

  function rejectAll() {
    const { task, execution } = detail;
    const body = {
      execution_id: execution.id,
      expected_task_version: task.version,
      reject_reason_code: "SKU_MISMATCH",
      note: "",
      search_again: true,
    };
    return formDialog(
      t("Reject all"),
      [
        field(
          t("Reason"),
          bound("select", body, "reject_reason_code", {}, options(reasonsFor("reject", task))),
        ),
        noteField(body),
        checkbox(t("Search again"), body, "search_again"),
      ],
      t("Reject all"),
      () => send("reject", body),
      { danger: true },
    );
  }

  function resolve() {
    const draft = { reference: "", note: "" };
    return formDialog(
      t("Resolve"),
      [
        field(
          t("Order reference"),
          bound("input", draft, "reference", { autofocus: true }),
          t("Look in the shop's order list. Leave this empty if there is no order."),
        ),
        noteField(draft),
      ],
      t("Save"),
      () => send("resolve", { order_reference: draft.reference.trim() || null, note: draft.note }),
    );
  }

  const authorizationCard = (active) =>
    el(
      ".card.padded.spread",
      el(
        "",
        pair(
          [el("b", titleOf(detail, active.candidate_key)), " ", statusBadge(active)],
          `${active.candidate_sku} × ${active.quantity} · ${money(active.total_minor, active.currency)} · ${active.created_by}`,
        ),
      ),
      can("order.review") &&
        el(
          ".row",
          active.status === REVOCABLE[0] && button(t("Change choice"), () => review.change(active)),
          button(
            t("Revoke"),
            thenRefresh(() => revoke(active)),
            { look: "bad" },
          ),
        ),
    );

  function draw() {
    const { task, observations, order_authorizations: authorizations } = detail;
    const active = authorizations.find(({ status }) => REVOCABLE.includes(status));
    const open = ["PENDING", "RUNNING", WAITING, "ORDERING"].includes(task.status) && !task.cancel_requested;
    const budget = task.max_total_minor === null ? t("No limit") : money(task.max_total_minor, task.currency);
    const fact = (label, value) => value && el("", el("small", label), el("b", value));
    const past = history(detail);
    const last = detail.events.at(-1);
    const warnings = [
      /OFFER|FINISHED|FAILED|EXPIRED/.test(last.type) && eventWords(last),
      task.status === "MANUAL_REQUIRED" &&
        t("An order may exist. Check the shop, then resolve this purchase."),
      task.cancel_requested && task.status !== "CANCELED" && t("Cancelling was asked for."),
    ].filter(Boolean);
    past.open = page.querySelector("details")?.open;
    swap(
      page,
      el("a.back", { href: "#/orders" }, t("Orders")),
      header(
        task.title,
        task.description,
        refresh,
        open && can("order.file") && button(t("Cancel the purchase"), thenRefresh(cancel)),
        open &&
          can("order.review") &&
          task.status === WAITING &&
          !active &&
          button(t("Reject all"), thenRefresh(rejectAll)),
        can("order.review") &&
          task.status === "MANUAL_REQUIRED" &&
          button(t("Resolve"), thenRefresh(resolve), { look: "primary" }),
      ),
      el(
        ".card.padded.summary",
        fact(t("State"), active ? badge("live", t("Authorized")) : statusBadge(task)),
        fact(t("SKU or variant"), task.sku),
        fact(t("Quantity"), task.quantity),
        fact(t("Budget"), budget),
        fact(t("Filed"), when(task.created_at)),
        fact(t("Order reference"), task.order_reference),
      ),
      warnings.length > 0 &&
        notice(
          "warn",
          warnings.map((text) => el("p", text)),
        ),
      active && authorizationCard(active),
      observations.length > 0 && review.draw(detail, active),
      past,
      el("small", zoneLabel()),
    );
  }

  async function update() {
    detail = await api(`v1/tasks/${id}`);
    // Redrawing for nothing would interrupt someone who is filling in the review.
    const now = JSON.stringify(detail);
    if (now !== shown) draw();
    shown = now;
  }

  return { nodes: page, update, leave: review.leave };
}
