import { CANCELLED } from "./api.js";
import { loadWords, t } from "./i18n.js";

// A direction override in someone's text could turn the price beside it around.
const nodes = (children) => children.flat(9).filter((child) => child || child === 0)
  .map((child) => child.replace?.(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd") ?? child);

// el("a.quiet", { href }, "text"). Strings always become text, never markup.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  node.append(...nodes(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (/^(on.+|value|checked)$/.test(name)) node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

// Leaves unchanged content alone, so that a refresh swallows no click. Focus follows `data-key`.
export function swap(parent, ...children) {
  const fresh = nodes(children);
  const old = parent.childNodes;
  if (old.length === fresh.length && fresh.every((node, index) => node.isEqualNode?.(old[index]))) return;
  const { key } = document.activeElement.dataset;
  parent.replaceChildren(...fresh);
  if (key) parent.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

export const icon = (d) => el("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, el("path", { d }));

export const announcer = el(".toasts", { role: "status" });

export function toast(text, tone = "") {
  const note = el(`p.${tone}`, text);
  announcer.replaceChildren(note);
  setTimeout(() => note.remove(), tone ? 9000 : 4000);
}

export const notice = (tone, ...children) => el(`.notice.${tone}`, { role: "alert" }, ...children);

// Runs an action once at a time. Its failure shows in `problems`, or in those of an open dialog.
export async function attempt(control, action, problems) {
  if (control.hasAttribute("aria-busy")) return;
  control.setAttribute("aria-busy", "true");
  problems?.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (error === CANCELLED) return;
    problems ??= control.closest("dialog[open]")?.querySelector(".problems");
    if (!problems?.isConnected) return toast(error.message, "bad");
    problems.replaceChildren(notice("bad", el("p", error.message), error.remedy));
    problems.scrollIntoView({ block: "nearest" });
  } finally {
    control.removeAttribute("aria-busy");
    // The action may have taken away the control that had focus.
    if (document.activeElement.matches("body, :disabled, [hidden]")) {
      [...document.querySelectorAll("h1, dialog[open]")].pop()?.focus({ preventScroll: true });
    }
  }
}

export function button(label, action, { look = "", ...attributes } = {}) {
  const node = el(`button.${look}`, { type: "button", onclick: () => attempt(node, action), ...attributes }, label);
  return node;
}

export const iconButton = (label, path, action, attributes) =>
  button(icon(path), action, { look: "square", "aria-label": label, title: label, ...attributes });

export const header = (title, subtitle, refresh, ...actions) =>
  el("header.head",
    el("", el("h1", { tabindex: -1 }, title), el("p.muted", subtitle)),
    el(".row",
      iconButton(t("Refresh"), "M20 12a8 8 0 1 1-2.5-5.8L20 9m0-5v5h-5", refresh, { "data-key": "refresh" }),
      actions));

export const badge = (tone, text) => el(`span.badge.${tone}`, text);
export const pair = (main, detail) => [el("", main), detail && el("small", detail)];
export const empty = (title, ...rest) =>
  el(".card.empty", icon("M4 13h5l1 2h4l1-2h5v6H4v-6l3-8h10l3 8"), el("h2", title), rest);
export const tile = (label, value, detail) => el(".card.tile", el("small", label), el("b", value), detail);

export const table = (name, headings, rows) =>
  el(".card", el(`table.${name}`,
    el("thead", el("tr", headings.map((text) => el("th", text || el("span.unseen", t("Actions")))))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell)))))));

let styles;

// Fetches a module beyond the first screen, with the words and styles that those share.
export async function load(name) {
  styles ??= new Promise((onload, onerror) =>
    document.head.append(el("link", { rel: "stylesheet", href: "screens.css", onload, onerror })));
  try {
    return (await Promise.all([import(`./${name}.js`), loadWords("screens"), styles]))[0];
  } catch {
    styles = null;
    throw Error(t("Part of the console did not load. Check the connection, then reload the page."));
  }
}
