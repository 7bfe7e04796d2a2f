// Dialogs, forms and their fields.
import { CANCELLED, session, uuid } from "./api.js";
import { attempt, button, el, iconButton } from "./dom.js";
import { t } from "./i18n.js";

export const CROSS = "m6 6 12 12M18 6 6 18";

// `mayClose` is asked before the user closes it; `closed` settles once it is gone.
export function openDialog(title, content, { look = "", mayClose } = {}) {
  if (!session.me) throw CANCELLED;
  const dialog = el(`dialog.${look}`, { "aria-label": title, tabindex: -1 },
    el("header", el("h2", title), iconButton(t("Close"), CROSS, () => dialog.dismiss())), content);
  dialog.dismiss = async () => dialog.open && (!mayClose || await mayClose()) && dialog.close();
  dialog.oncancel = (event) => {
    event.preventDefault();
    dialog.dismiss();
  };
  // Browsers close a dialog on a second Escape whatever the page says; closedby=none stops that.
  if (mayClose) {
    dialog.setAttribute("closedby", "none");
    dialog.onkeydown = (event) => event.key === "Escape" ? dialog.oncancel(event) : undefined;
  }
  dialog.closed = new Promise((resolve) => dialog.onclose = () => resolve(dialog.remove()));
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("[autofocus]")?.focus();
  return dialog;
}

// Resolves to whether it was submitted. A failure leaves it open, with what was typed.
export async function formDialog(title, fields, label, action, { danger, look, isChanged } = {}) {
  const problems = el(".problems");
  const submit = el(`button.${danger ? "danger" : "primary"}`, label);
  let done = false, typed = false;
  isChanged ??= () => typed;
  async function save() {
    await action?.();
    done = true;
    dialog.close();
  }
  const form = el("form", {
    onsubmit: () => !attempt(submit, save, problems), oninput: () => typed = true,
  }, el(".body", fields), problems, el("footer", button(t("Cancel"), () => dialog.dismiss()), submit));
  // A field inside a closed section cannot show what is wrong with it.
  form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);
  const mayClose = form.querySelector(".field") && (() => !isChanged() ||
    confirm(t("Discard your changes?"), t("They have not been saved."), t("Discard")));
  const dialog = openDialog(title, form, { look, mayClose });
  const guard = (event) => isChanged() && event.preventDefault();
  addEventListener("beforeunload", guard);
  await dialog.closed;
  removeEventListener("beforeunload", guard);
  return done;
}

export const confirm = (title, text, label, action) =>
  formDialog(title, el("p", text), label, action, { danger: true });

export function field(label, control, hint) {
  control.id = uuid();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(".field", el("label", { for: control.id }, label), control,
    hint && el("small", { id: `${control.id}-hint` }, hint));
}

// A control that writes to `model[key]` only when it is used, so an untouched value stays exact.
export function bound(selector, model, key, { changed, ...attributes } = {}, ...children) {
  const property = attributes.type === "checkbox" ? "checked" : "value";
  const code = selector.includes(".mono") && { spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
  return el(selector, {
    autocomplete: "off", ...code, ...attributes, [property]: model[key] ?? "",
    oninput({ target }) {
      model[key] = target[property];
      changed?.();
    },
  }, children);
}

export const checkbox = (label, model, key) => el("label.check", bound("input", model, key, { type: "checkbox" }), label);

export const options = (entries) => entries.map(([value, label]) => el("option", { value }, label));

export function command(text) {
  const code = el("code", text);
  const copy = button(t("Copy"), () => {
    // navigator.clipboard needs HTTPS.
    getSelection().selectAllChildren(code);
    if (document.execCommand("copy")) copy.textContent = t("Copied");
  });
  return el(".command", code, copy);
}
