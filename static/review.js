// The candidates of a purchase, and the form that authorizes one.
import { api, can } from "./api.js";
import { openDialog } from "./dialog.js";
import { attempt, badge, button, el, notice, options, swap, toast } from "./dom.js";
import { bound, checkbox, field } from "./fields.js";
import { t } from "./i18n.js";
import { fetchPurchases, money, reasonsFor, WAITING } from "./purchases.js";

function obstacle(candidate, { quantity, max_total_minor: budget }) {
  if (!candidate.identity_complete) return t("Evidence is missing");
  return budget !== null && candidate.unit_price_minor * quantity > budget && t("Over budget");
}

async function goToNext(id) {
  let cursor, next;
  do {
    const page = await fetchPurchases({ status: WAITING, cursor });
    next = page.tasks.find(
      (purchase) => purchase.id !== id && !purchase.authorized && !purchase.cancel_requested,
    );
    cursor = page.next_cursor;
  } while (!next && cursor);
  location.hash = next ? `#/order/${next.id}` : "#/orders";
}

export function reviewer(id, post, refresh) {
  const form = el("form.stack");
  const problems = el(".problems");
  const pictures = {};
  let detail, active, draft, replacing, conflict;

  // A screenshot comes from our own route, by its digest. A candidate's URL is only ever text.
  function screenshot(digest, label) {
    if (!digest) return el(".shot.muted", t("No screenshot"));
    const picture = (src) => el("img", { src, alt: label });
    const fetchOnce = () =>
      (pictures[digest] ??= api(`v1/tasks/${id}/evidence/${digest}`, { blob: true }).then(
        URL.createObjectURL,
      ));
    const thumbnail = button(
      label,
      async () => {
        openDialog(label, el(".body.zoom", { tabindex: 0 }, picture(await show())), { look: "wide" });
      },
      { look: "shot", title: t("Enlarge") },
    );
    const show = () =>
      fetchOnce().then(
        (src) => (swap(thumbnail, picture(src)), src),
        (error) => {
          delete pictures[digest];
          swap(thumbnail, t("The screenshot did not load. Try again"));
          throw error;
        },
      );
    show().catch(() => {});
    return thumbnail;
  }

  const total = (candidate) => money(candidate.unit_price_minor * detail.task.quantity, detail.task.currency);

  function card(candidate, locked) {
    const { task } = detail;
    const { candidate_key: key, fingerprints, unit_price_minor: price } = candidate;
    const problem = obstacle(candidate, task);
    return el(
      ".card.candidate",
      el(
        "label",
        el("input", {
          type: "radio",
          name: "candidate",
          value: key,
          checked: key === draft.candidate_key,
          disabled: locked || !!problem,
          onchange: () => (draft.candidate_key = key),
        }),
        el("span", el("b", candidate.title), el("small", candidate.sku_summary)),
      ),
      el(
        ".shots",
        screenshot(fingerprints.detail_evidence_sha256, t("Product page")),
        screenshot(fingerprints.specification_evidence_sha256, t("Specification")),
      ),
      el(
        ".spread",
        el(
          "",
          el("b.price", total(candidate)),
          el("small", `${money(price, task.currency)} × ${task.quantity}`),
        ),
        problem && badge("bad", problem),
      ),
      candidate.model_reason && el("p.reason", el("small", t("The model's reason")), candidate.model_reason),
      el("small.mono", { title: key }, t("Key {0}", key)),
    );
  }

  function blocker() {
    if (conflict) return [conflict, button(t("Load the latest"), reload)];
    if (detail.task.cancel_requested) return t("Cancelling was asked for.");
    if (active && active.status !== "PENDING_DELIVERY") {
      return t("The device has collected the authorization. Revoke it to choose again.");
    }
    if (active && replacing !== active.id)
      return t("A candidate is authorized. Change the choice, or revoke it.");
    return (
      detail.observations.every((candidate) => obstacle(candidate, detail.task)) &&
      t("No candidate can be chosen. Reject all and search again, or cancel the purchase.")
    );
  }

  async function reload() {
    await refresh();
    conflict = null;
    draw();
  }

  async function authorize(thenNext) {
    const { task, execution } = detail;
    const { ticked, ...choice } = draft;
    const accepted = Object.keys(ticked).filter((code) => ticked[code]);
    if (!accepted.length) throw Error(t("Tick at least one reason for your choice."));
    if (
      [...accepted, draft.primary_reason_code, draft.reject_reason_code].includes("OTHER") &&
      !draft.note.trim()
    ) {
      throw Error(t("“Other” needs a note."));
    }
    try {
      await post(`/${id}/order-authorizations/form`, {
        ...choice,
        accept_reason_codes: accepted,
        reason_schema_version: 1,
        execution_id: execution.id,
        task_content_sha256: task.content_sha256,
        expected_task_version: task.version,
        supersedes_authorization_id: active?.id ?? null,
      });
    } catch (error) {
      if (!/^(stale|authorization|execution|cancel|task)_/.test(error.code) || /unavailable/.test(error.code))
        throw error;
      conflict = t("This purchase changed while you were looking, so nothing was authorized.");
      return draw();
    }
    toast(t("Authorized {0}.", task.title));
    await (thenNext ? goToNext(id) : refresh());
  }

  function decision(blocked) {
    const { task, observations } = detail;
    const select = (key, kind) => bound("select", draft, key, {}, options(reasonsFor(kind, task)));
    const submit = el(
      "button.primary",
      { "aria-describedby": "scope" },
      t("Confirm product and authorize order"),
    );
    const next = el("button", { "aria-describedby": "scope" }, t("Authorize and next"));
    // On a phone the chosen card is out of sight by now.
    const choice = el("b");
    form.onchange = () => {
      const chosen = observations.find(({ candidate_key }) => candidate_key === draft.candidate_key);
      submit.disabled = next.disabled = !!blocked || !chosen;
      swap(choice, chosen ? `${total(chosen)} · ${chosen.title}` : t("Choose one candidate"));
    };
    form.onchange();
    form.onsubmit = ({ submitter }) => !attempt(form, () => authorize(submitter === next), problems);
    // Enter on a radio or checkbox must not authorize an order.
    form.onkeydown = ({ key, target }) => !(key === "Enter" && target.matches("input"));
    return el(
      ".card.padded.stack",
      blocked
        ? notice(active && !conflict ? "live" : "warn", blocked)
        : [
            el(
              "fieldset",
              el("legend", t("What is right about it")),
              el(
                ".row.chips",
                reasonsFor("accept", task).map(([code, label]) => checkbox(label, draft.ticked, code)),
              ),
            ),
            el(
              ".columns.three",
              field(t("Why this one"), select("primary_reason_code", "selection")),
              observations.length > 1 &&
                field(t("Why not the others"), select("reject_reason_code", "reject")),
              field(t("Note (optional)"), bound("textarea", draft, "note", { rows: 1, maxlength: 500 })),
            ),
            choice,
          ],
      problems,
      el(
        ".row",
        submit,
        next,
        el(
          "p.scope",
          { id: "scope" },
          t("This only authorizes creating an unpaid order. It does not authorize payment."),
        ),
      ),
    );
  }

  function draw(latest = detail, authorization = latest === detail ? active : null) {
    if (latest.execution.id !== detail?.execution.id) {
      const primary_reason_code =
        latest.observations.length > 1 ? "SELECTED_BEST_MATCH" : "SELECTED_ONLY_MATCH";
      draft = { primary_reason_code, reject_reason_code: "NOT_BEST_MATCH", note: "", ticked: {} };
    }
    if (latest !== detail) conflict = null;
    [detail, active] = [latest, authorization];
    const deciding = detail.task.status === WAITING && can("order.review");
    const blocked = blocker();
    const standing =
      active ?? detail.order_authorizations.findLast(({ status }) => /EXECUTING|CONSUMED/.test(status));
    if (standing && replacing !== standing.id) draft.candidate_key = standing.candidate_key;
    form.replaceChildren(
      el(
        "fieldset",
        el("legend", t("Candidates")),
        el(
          ".candidates",
          detail.observations.map((candidate) => card(candidate, !deciding || !!blocked)),
        ),
      ),
      deciding ? decision(blocked) : "",
    );
    return form;
  }

  return {
    draw,
    change(authorization) {
      replacing = authorization.id;
      draw().querySelector(":enabled[type=radio]")?.focus();
    },
    leave: () => Object.values(pictures).forEach((picture) => picture.then(URL.revokeObjectURL, () => {})),
  };
}
