// The candidates of a purchase, and the form that authorizes one.
//
// The form is the user's draft. It is never filled in from the server's records, and only the user, or
// the server's word that it was authorized as it stands, empties it.
import { can, session } from "./api.js";
import { attempt, badge, button, el, notice, options, swap, toast } from "./dom.js";
import { bound, checkbox, field, fieldError, onSubmit } from "./fields.js";
import { t } from "./i18n.js";
import { goTo } from "./place.js";
import { fetchPurchases, money, offerChangeWords, reasonsFor, reasonWords } from "./purchases.js";

const REASON_KEYS = { s: "SKU_MATCH", i: "IMAGE_MATCH", t: "TITLE_MATCH", p: "PRICE_ACCEPTABLE", o: "OTHER" };

function blankDraft() {
  return { pick: null, ticked: {}, primary_reason_code: null, reject_reason_code: null, note: "" };
}

// The one below this purchase in the list of those that wait, or else the first.
async function goToNext(id) {
  for (const cursor of [id, null]) {
    const { tasks } = await fetchPurchases({ needs: "review", cursor, limit: 1 });
    if (tasks.length && tasks[0].id !== id) return goTo(`order/${tasks[0].id}`);
  }
  goTo("orders");
}

export function reviewForm({ id, send, refresh, thumbnail }) {
  const problems = el(".problems");
  const content = el(".stack");
  const pickSummary = el("b");
  const form = onSubmit(el("form.stack", content, problems), authorize, problems);
  const submit = el(
    "button.primary",
    { "aria-describedby": "scope" },
    t("Confirm product and authorize order"),
  );
  const submitAndNext = el("button", { "aria-describedby": "scope" }, t("Authorize and next"));
  let detail;
  let draft = blankDraft();
  // The authorization that the user has asked to replace. A newer one is never replaced unseen.
  let replacedId = null;
  // The draft as it was last sent, and the number of reviews before it, in case the reply is lost.
  let lastSent = null;

  const tickedCodes = () => Object.keys(draft.ticked).filter((code) => draft.ticked[code]);
  const isChanged = () =>
    Boolean(
      draft.pick ||
        tickedCodes().length ||
        draft.note ||
        draft.primary_reason_code ||
        draft.reject_reason_code,
    );
  const picked = () => detail.observations.find(({ candidate_key: key }) => key === draft.pick?.key);
  const changesOf = (candidate) =>
    detail.offer_changes.filter(({ candidate_key: key }) => key === candidate.candidate_key);
  const isRise = ({ changed }) => changed === "unit_price_minor";
  const risenPrice = (candidate) => changesOf(candidate).find(isRise)?.seen ?? null;
  const priceOf = (candidate) => risenPrice(candidate) ?? candidate.unit_price_minor;
  const totalOf = (candidate) => priceOf(candidate) * detail.task.quantity;

  function obstacle(candidate) {
    const budget = detail.task.max_total_minor;
    if (!candidate.identity_complete) return t("Evidence is missing");
    return budget !== null && totalOf(candidate) > budget && t("Over budget");
  }

  function isOpen() {
    const { stage, authorization } = detail.summary;
    const isReplacing = stage === "authorized" && authorization.id === replacedId;
    return can("order.review") && (isReplacing || stage === "review" || stage === "offer_changed");
  }

  // The two menus show a default until the user chooses.
  function menuChoices() {
    const usual = detail.observations.length > 1 ? "SELECTED_BEST_MATCH" : "SELECTED_ONLY_MATCH";
    return {
      primary_reason_code: draft.primary_reason_code ?? usual,
      reject_reason_code: draft.reject_reason_code ?? "NOT_BEST_MATCH",
    };
  }

  function discard() {
    draft = blankDraft();
    replacedId = null;
    lastSent = null;
    draw();
  }

  async function authorize(submitter) {
    const { task, execution, summary, reviews } = detail;
    const choices = menuChoices();
    if (!tickedCodes().length) throw Error(t("Tick at least one reason for your choice."));
    if ([...tickedCodes(), ...Object.values(choices)].includes("OTHER") && !draft.note.trim()) {
      throw fieldError("note", t("“Other” needs a note."));
    }
    const body = {
      ...choices,
      candidate_key: draft.pick.key,
      accept_reason_codes: tickedCodes(),
      note: draft.note,
      new_unit_price_minor: risenPrice(picked()),
      reason_schema_version: 1,
      execution_id: execution.id,
      task_content_sha256: task.content_sha256,
      expected_task_version: task.version,
      supersedes_authorization_id: summary.authorization?.id ?? null,
    };
    lastSent = { draft: JSON.stringify(draft), body, earlierReviews: reviews.length };
    try {
      await send("order-authorizations/form", body);
    } catch (error) {
      // A refresh has found the review, so only the reply was lost.
      if (lastSent !== null) throw error;
    }
    toast(t("Authorized {0}.", task.title));
    // If the refresh fails, the frame says that the page is out of date.
    if (lastSent?.draft === JSON.stringify(draft)) discard();
    await refresh();
    if (submitter === submitAndNext) await goToNext(id);
  }

  function wasRecorded() {
    if (lastSent?.draft !== JSON.stringify(draft)) return false;
    const { body, earlierReviews } = lastSent;
    const review = detail.reviews[earlierReviews];
    const codes = review?.items.find(({ label }) => label === "ACCEPT")?.reason_codes;
    return (
      review?.created_by === session.me.user &&
      ["candidate_key", "primary_reason_code", "note"].every((name) => review[name] === body[name]) &&
      String(codes) === String(body.accept_reason_codes)
    );
  }

  function showPick() {
    const candidate = picked();
    const mayConfirm = candidate && !obstacle(candidate);
    submit.disabled = !mayConfirm;
    submitAndNext.disabled = !mayConfirm;
    const words =
      candidate && t("Your pick: {0} for {1}", candidate.title, money(totalOf(candidate), detail.task));
    swap(pickSummary, words || t("Choose one candidate"));
  }

  function radio(candidate) {
    const { candidate_key: key, title } = candidate;
    function onchange() {
      draft.pick = { key, title };
      showPick();
    }
    const disabled = Boolean(obstacle(candidate));
    return el("input", {
      type: "radio",
      name: "candidate",
      "data-key": key,
      checked: key === draft.pick?.key,
      disabled,
      onchange,
    });
  }

  function card(candidate) {
    const { task, summary } = detail;
    const { fingerprints } = candidate;
    const problem = obstacle(candidate);
    const firstPrice = t("It was {0}.", money(candidate.unit_price_minor, task));
    const changeNote = (change) =>
      el("p.reason.warn", offerChangeWords(change, task), isRise(change) && [" ", firstPrice]);
    const isAuthorized = candidate.candidate_key === summary.item?.candidate_key;
    return el(
      ".card.candidate",
      el(
        "label",
        isOpen() && radio(candidate),
        el("span", el("b", candidate.title), el("small", candidate.sku_summary)),
      ),
      el(
        ".shots",
        thumbnail(fingerprints.detail_evidence_sha256, t("Product page")),
        thumbnail(fingerprints.specification_evidence_sha256, t("Specification")),
      ),
      el(
        ".spread",
        el(
          "",
          el("b.price", money(totalOf(candidate), task)),
          el("small", `${money(priceOf(candidate), task)} × ${task.quantity}`),
        ),
        problem && badge("bad", problem),
        isAuthorized && badge("live", t("Authorized")),
      ),
      changesOf(candidate).map(changeNote),
      candidate.model_reason && el("p.reason", el("small", t("The model's reason")), candidate.model_reason),
      candidate.url && el("small.address", candidate.url),
      el(".draft-mark", badge("idle", t("Your pick, not confirmed"))),
    );
  }

  function menu(key, kind) {
    const select = bound("select", draft, key, { "data-key": key }, options(reasonsFor(kind, detail.task)));
    select.value = menuChoices()[key];
    return select;
  }

  function decision() {
    const { task, observations, summary } = detail;
    if (observations.every(obstacle)) {
      return notice(
        "warn",
        t("No candidate can be chosen. Reject all and search again, or cancel the purchase."),
      );
    }
    const reasonBox = ([code, label]) => checkbox(label, draft.ticked, code, { "data-key": code });
    showPick();
    return el(
      ".card.padded.stack",
      summary.item && notice("live", t("Confirming replaces the authorization of {0}.", summary.item.title)),
      draft.pick &&
        !picked() &&
        notice("warn", t("Your pick, {0}, is from an earlier search. Choose again.", draft.pick.title)),
      el(
        "fieldset",
        el("legend", t("What is right about it")),
        el(".row.chips", reasonsFor("accept", task).map(reasonBox)),
      ),
      el(
        ".columns.three",
        field(t("Why this one"), menu("primary_reason_code", "selection")),
        observations.length > 1 && field(t("Why not the others"), menu("reject_reason_code", "reject")),
        field(
          t("Note (optional)"),
          bound("textarea", draft, "note", { rows: 1, maxlength: 500, "data-key": "note" }),
        ),
      ),
      pickSummary,
      el(
        ".row",
        submit,
        submitAndNext,
        el(
          "p.scope",
          { id: "scope" },
          t("This only authorizes creating an unpaid order. It does not authorize payment."),
        ),
      ),
      el(
        "small.keys",
        t("Keys: 1 to 5 pick. S, I, T, P and O tick a reason. Ctrl+Enter authorizes and goes on. N skips."),
      ),
    );
  }

  function draftVerdict() {
    const { item, stage } = detail.summary;
    if (!item) return t("This purchase cannot be reviewed now, so your draft was not saved.");
    if (item.candidate_key === draft.pick?.key) {
      return t(
        "Your pick is authorized, with the reasons shown above. The rest of this draft was not saved.",
      );
    }
    const mayChange = stage === "authorized" || stage === "collected";
    return mayChange
      ? t("Your draft is not authorized: {0} is.", item.title)
      : t("Too late for your draft: the device went ahead with {0}.", item.title);
  }

  // A draft that the purchase has moved on from stays in sight until the user lets it go.
  function strandedDraft() {
    const mayReplace = detail.summary.stage === "authorized" && can("order.review");
    return el(
      "section.card.padded.stack.draft",
      el("h2", t("Your draft")),
      notice("warn", draftVerdict()),
      el(
        "",
        el("b", draft.pick?.title),
        el("p", reasonWords(tickedCodes())),
        draft.note && el("p", t("Note: {0}", draft.note)),
      ),
      el(
        ".row",
        mayReplace && button(t("Go on with my draft"), reopen),
        button(t("Discard the draft"), discard),
      ),
    );
  }

  function draw() {
    const { observations } = detail;
    const hasForm = isOpen() && !observations.every(obstacle);
    const nodes = [
      !hasForm && isChanged() && strandedDraft(),
      observations.length > 0 &&
        el("fieldset", el("legend", t("Candidates")), el(".candidates", observations.map(card))),
      isOpen() && decision(),
    ];
    content.replaceChildren(...nodes.filter(Boolean));
    // Beside the buttons if there are any, or else above the draft that failed.
    if (hasForm) form.append(problems);
    else form.prepend(problems);
  }

  function reopen() {
    replacedId = detail.summary.authorization.id;
    problems.replaceChildren();
    draw();
    form.querySelector(":enabled[type=radio]")?.focus();
  }

  function onKey(event) {
    const { key, target, ctrlKey, metaKey, altKey, repeat } = event;
    if (!form.isConnected || repeat || altKey || document.querySelector("dialog[open]")) return;
    if (key === "Enter" && (ctrlKey || metaKey)) {
      event.preventDefault();
      if (submitAndNext.isConnected) submitAndNext.click();
    } else if (key === "Enter") {
      // Enter on a radio or checkbox must not authorize an order.
      if (target.matches("input")) event.preventDefault();
    } else if (!(ctrlKey || metaKey || target.matches("textarea, select"))) {
      pressShortcut(key.toLowerCase());
    }
  }

  function pressShortcut(key) {
    if (key === "n") return attempt(form, () => goToNext(id));
    const control = /^[1-5]$/.test(key)
      ? form.querySelectorAll("[type=radio]")[key - 1]
      : form.querySelector(`[data-key="${REASON_KEYS[key]}"]`);
    control?.click();
    control?.focus();
  }

  function show(latest) {
    detail = latest;
    if (wasRecorded()) {
      problems.replaceChildren();
      discard();
    } else {
      draw();
    }
    addEventListener("keydown", onKey);
    return form;
  }

  return { show, reopen, isChanged, leave: () => removeEventListener("keydown", onKey) };
}
