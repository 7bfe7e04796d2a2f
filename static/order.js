// One purchase: where it stands, what can be done about it, its review and its history.
import { api, can } from "./api.js";
import { confirm, formDialog } from "./dialog.js";
import { button, el, focusKey, header, loadStyles, options } from "./dom.js";
import { bound, checkbox, field, fieldError } from "./fields.js";
import { t } from "./i18n.js";
import { filePurchase, typedCopy } from "./order-forms.js";
import { historyCard, screenshots, standing, wanted } from "./order-record.js";
import { backLink } from "./place.js";
import { poster, reasonsFor } from "./purchases.js";
import { reviewForm } from "./review.js";
import { zoneLabel } from "./time.js";

const OPEN = ["PENDING", "RUNNING", "WAITING_CONFIRMATION", "ORDERING"];
const ENDED = ["SUCCEEDED", "NO_MATCH", "FAILED", "CANCELED"];

const mayCancel = (task) => OPEN.includes(task.status) && !task.cancel_requested;

function cancelWarning({ stage }) {
  if (stage === "ordering") {
    return t(
      "The device is already creating the order, and cannot be stopped. If it goes through, cancel it in the shop.",
    );
  }
  if (stage === "authorized" || stage === "collected") {
    return t(
      "The authorization is revoked, unless the device begins to order first. The page will say which.",
    );
  }
  return t("Nothing is authorized now, and nothing can be afterwards.");
}

export default function orderScreen({ id, refresh }) {
  const page = el(".stack");
  const pictures = screenshots(id);
  const post = poster(refresh);
  const send = (path, body) => post(`/${id}/${path}`, body);
  const review = reviewForm({ id, send, refresh, thumbnail: pictures.thumbnail });
  let detail;
  let drawn;
  let latest = 0;

  const noteField = (model) => field(t("Note"), bound("textarea", model, "note", { maxlength: 500 }));

  async function cancel() {
    // The warning must fit what is true now.
    await update();
    if (!mayCancel(detail.task)) return;
    const label = t("Cancel the purchase");
    await confirm(t("Cancel this purchase?"), cancelWarning(detail.summary), label, () => send("cancel"));
  }

  function revoke() {
    const path = `order-authorizations/${detail.summary.authorization.id}/revoke`;
    const warning = t("The device can no longer use it, and you can choose again.");
    return confirm(t("Revoke this authorization?"), warning, t("Revoke"), () => send(path));
  }

  function rejectAll() {
    const { task, execution } = detail;
    const body = {
      execution_id: execution.id,
      expected_task_version: task.version,
      reject_reason_code: "SKU_MISMATCH",
      note: "",
      search_again: true,
    };
    const fields = [
      field(
        t("Reason"),
        bound("select", body, "reject_reason_code", {}, options(reasonsFor("reject", task))),
      ),
      noteField(body),
      checkbox(t("Search again"), body, "search_again"),
    ];
    async function reject() {
      if (body.reject_reason_code === "OTHER" && !body.note.trim())
        throw fieldError("note", t("“Other” needs a note."));
      await send("reject", body);
    }
    return formDialog(t("Reject all"), fields, t("Reject all"), reject, { danger: true });
  }

  function resolve() {
    const { version } = detail.task;
    const typed = { finding: "", order_reference: "", unit_price: "", note: "" };
    const priceHint =
      detail.summary.authorization && t("Leave it empty for the price that the device last saw.");
    const orderFields = el(
      ".columns",
      { hidden: true },
      field(t("Order reference"), bound("input", typed, "order_reference")),
      field(
        t("Price of one (optional)"),
        bound("input", typed, "unit_price", { inputmode: "decimal" }),
        priceHint,
      ),
    );
    const findings = [
      ["", t("Choose…")],
      ["order", t("There is an order")],
      ["none", t("There is no order")],
    ];
    function changed() {
      orderFields.hidden = typed.finding !== "order";
    }
    const finding = bound(
      "select",
      typed,
      "finding",
      { required: true, autofocus: true, changed },
      options(findings),
    );
    async function save() {
      const reference = typed.order_reference.trim();
      if (typed.finding === "order" && !reference) throw fieldError("order_reference", t("Fill this in."));
      const found = typed.finding === "order" && { order_reference: reference, unit_price: typed.unit_price };
      await send("resolve", {
        order_reference: null,
        ...found,
        note: typed.note,
        expected_task_version: version,
      });
    }
    const fields = [field(t("What the shop's order list shows"), finding), orderFields, noteField(typed)];
    return formDialog(t("Resolve"), fields, t("Save"), save);
  }

  function action(label, ask, look) {
    async function askAndRefresh() {
      await ask();
      await refresh();
    }
    return button(label, askAndRefresh, { look, "data-key": label });
  }

  function reviewerActions({ stage }) {
    return [
      ["review", "offer_changed"].includes(stage) && action(t("Reject all"), rejectAll),
      stage === "authorized" && button(t("Change choice"), review.reopen),
      ["authorized", "collected"].includes(stage) && action(t("Revoke"), revoke, "bad"),
      ["needs_person", "disputed"].includes(stage) && action(t("Resolve"), resolve, "primary"),
    ];
  }

  function filerActions(task) {
    return [
      mayCancel(task) && action(t("Cancel the purchase"), cancel),
      ENDED.includes(task.status) &&
        button(t("Copy the purchase"), () => filePurchase(refresh, typedCopy(task))),
    ];
  }

  function draw() {
    const { task, summary } = detail;
    const focused = page.querySelector(":focus")?.dataset.key;
    page.replaceChildren(
      backLink("orders", t("Orders")),
      header(task.title, task.description, refresh, can("order.file") && filerActions(task)),
      standing(detail, pictures.thumbnail, can("order.review") && reviewerActions(summary)),
      wanted(task),
      review.show(detail),
      historyCard(detail, page.querySelector("details")?.open),
      el("small", zoneLabel()),
    );
    if (focused) focusKey(focused);
  }

  async function update() {
    latest += 1;
    const turn = latest;
    const [read] = await Promise.all([api(`v1/tasks/${id}`), loadStyles("orders.css")]);
    // An older reply must not replace a newer one, and a redraw for nothing would interrupt typing.
    if (turn !== latest || JSON.stringify(read) === drawn) return;
    drawn = JSON.stringify(read);
    detail = { ...read, task: { ...read.task, decimals: read.summary.decimals } };
    draw();
  }

  function leave() {
    review.leave();
    pictures.release();
  }

  return { nodes: page, update, leave, isChanged: review.isChanged };
}
