// Dialogs, and forms inside them.
import { api, CANCELLED, session } from "./api.js";
import { button, el, iconButton } from "./dom.js";
import { onSubmit } from "./fields.js";
import { t } from "./i18n.js";

// The result has `dismiss()`, which first asks `mayClose`, and `closed`, which settles once it is gone.
export function openDialog(title, content, { look = "", mayClose } = {}) {
  if (!session.me) throw CANCELLED;
  const close = iconButton(t("Close"), "cross", () => dialog.dismiss());
  const dialog = el(
    `dialog.${look}`,
    { "aria-label": title, tabindex: -1 },
    el("header", el("h2", title), close),
    content,
  );
  dialog.dismiss = async () => {
    if (dialog.open && (!mayClose || (await mayClose()))) dialog.close();
  };
  dialog.oncancel = (event) => {
    event.preventDefault();
    dialog.dismiss();
  };
  if (mayClose) {
    // Browsers close a dialog on a second Escape whatever the page says; closedby=none stops that.
    dialog.setAttribute("closedby", "none");
    dialog.onkeydown = (event) => {
      if (event.key === "Escape") dialog.oncancel(event);
    };
  }
  dialog.closed = new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve();
    };
  });
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("[autofocus]")?.focus();
  return dialog;
}

// Resolves to whether it was submitted. A failure leaves it open, with what was typed.
export async function formDialog(title, fields, label, action, { danger, look, isChanged } = {}) {
  const problems = el(".problems");
  const cancel = button(t("Cancel"), () => dialog.dismiss());
  const submit = el(danger ? "button.danger" : "button.primary", label);
  const form = el("form", el(".body", fields), problems, el("footer", cancel, submit));
  let isDone = false;
  let hasInput = false;
  form.oninput = () => {
    hasInput = true;
  };
  async function save() {
    await action?.();
    isDone = true;
    dialog.close();
  }
  onSubmit(form, save, problems);

  const holdsDraft = () => dialog.open && (isChanged ? isChanged() : hasInput);
  const mayClose = form.querySelector(".field") && (() => !holdsDraft() || confirmDiscard());
  const dialog = openDialog(title, form, { look, mayClose });
  session.drafts.add(holdsDraft);
  await dialog.closed;
  session.drafts.delete(holdsDraft);
  return isDone;
}

export const confirm = (title, text, label, action) =>
  formDialog(title, el("p", text), label, action, { danger: true });

export const confirmDiscard = () =>
  confirm(t("Discard your changes?"), t("They have not been saved."), t("Discard"));

// Covers the page with a sign-in form, and resolves to whether the same user came back.
export function coverWithSignIn(message, brand, signInForm) {
  const { user } = session.me;
  return new Promise((resolve) => {
    async function resume(token) {
      const me = await api("v3/me", { token });
      if (me.user !== user) throw Error(t("This token is not {0}'s, whose draft is open.", user));
      session.token = token;
      session.me = me;
      cover.close();
      resolve(true);
    }
    const giveUp = button(t("Discard the draft and sign out"), () => resolve(false));
    const form = signInForm(`${message} ${t("Sign in again to go on with your draft.")}`, resume, giveUp);
    const cover = el("dialog.gate", { closedby: "none", "aria-label": t("Sign in") }, brand, form);
    cover.oncancel = (event) => event.preventDefault();
    cover.onclose = () => cover.remove();
    document.body.append(cover);
    cover.showModal();
  });
}

// A command to run on the server, with a button that copies it.
export function command(text) {
  const code = el("code", text);
  const copy = button(t("Copy"), () => {
    // navigator.clipboard needs HTTPS.
    getSelection().selectAllChildren(code);
    if (document.execCommand("copy")) copy.textContent = t("Copied");
  });
  return el(".command", code, copy);
}
