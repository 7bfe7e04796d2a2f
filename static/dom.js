// Building blocks of every screen.
import { CANCELLED } from "./api.js";
import { loadWords, t } from "./i18n.js";

// Outlines on a 24 by 24 grid.
const ICONS = {
  alert: "M12 3a9 9 0 1 0 .01 0M12 8v5m0 3v.1",
  bag: "M5 8h14l1 12H4zm4 3V7a3 3 0 0 1 6 0v4",
  bottom: "M6 19h12M6 7l6 6 6-6",
  clock: "M12 3a9 9 0 1 0 .01 0M12 7v5l3 2",
  code: "m9 7-5 5 5 5m6-10 5 5-5 5",
  cross: "m6 6 12 12M18 6 6 18",
  down: "m6 9 6 6 6-6",
  inbox: "M4 13h5l1 2h4l1-2h5v6H4v-6l3-8h10l3 8",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1m-1 6h1m-1 6h1",
  lock: "M5 11h14v9H5zm3 0V8a4 4 0 0 1 8 0v3",
  page: "M6 3h12v18H6zm4 5h4m-4 4h4m-4 4h2",
  play: "M8 5v14l11-7z",
  pulse: "M3 12h4l3-7 4 14 3-7h4",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 9m0-5v5h-5",
  signOut: "M10 4H5v16h5m5-12 4 4-4 4m4-4H9",
  stop: "M7 7h10v10H7z",
  top: "M6 5h12M6 17l6-6 6 6",
  up: "m6 15 6-6 6 6",
};

// One of these in someone's text could turn the price beside it around.
const DIRECTION_OVERRIDES = /[\u202a-\u202e\u2066-\u2069]/g;

// Flattens children, and drops the ones that a condition left out.
function toNodes(children) {
  return children
    .flat(Number.POSITIVE_INFINITY)
    .filter((child) => child || child === 0)
    .map((child) => (typeof child === "string" ? child.replace(DIRECTION_OVERRIDES, "\ufffd") : child));
}

// el("a.quiet", { href }, "text"). The tag defaults to div. Strings always become text, never markup.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  node.append(...toNodes(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (/^(on.+|value|checked)$/.test(name)) node[name] = value;
    else if (value === true) node.setAttribute(name, "");
    else if ((value ?? false) !== false) node.setAttribute(name, value);
  }
  return node;
}

export function focusKey(key) {
  document.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

// Replaces content only if it has changed, so that a refresh swallows no click. Focus follows `data-key`.
export function swap(parent, ...children) {
  const fresh = toNodes(children);
  const old = parent.childNodes;
  if (old.length === fresh.length && fresh.every((node, index) => node.isEqualNode?.(old[index]))) return;
  const focused = document.activeElement;
  const hadFocus = parent.contains(focused);
  parent.replaceChildren(...fresh);
  if (hadFocus && focused.dataset.key) focusKey(focused.dataset.key);
}

export const icon = (name) =>
  el("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, el("path", { d: ICONS[name] }));

export const announcer = el(".toasts", { role: "status" });

export function toast(text, tone = "") {
  const note = el(`p.${tone}`, text);
  announcer.replaceChildren(note);
  setTimeout(() => note.remove(), tone ? 9000 : 4000);
}

// A tone is good, bad, warn, live or idle.
export const notice = (tone, ...children) => el(`.notice.${tone}`, { role: "alert" }, ...children);

// An error's message in the page's language.
export async function explain(error) {
  if (!error.code || error.code === "authentication_required") return error.message;
  const refusals = await load("refusals").catch(() => null);
  return refusals?.refusalWords(error) ?? error.message;
}

// Runs a control's action, one at a time. A failure shows in `problems`, or in those of the control's
// dialog, or else as a toast. An error may bring a `remedy`: nodes to show beside its message.
export async function attempt(control, action, problems) {
  if (control.hasAttribute("aria-busy")) return;
  // A busy button ignores presses. `disabled` would say so too, but takes its focus away.
  const marks = control.matches("button") ? ["aria-busy", "aria-disabled"] : ["aria-busy"];
  for (const mark of marks) control.setAttribute(mark, "true");
  problems?.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (error === CANCELLED) return;
    const message = await explain(error);
    const box = problems ?? control.closest("dialog[open]")?.querySelector(".problems");
    if (!box?.isConnected) return toast(message, "bad");
    box.replaceChildren(notice("bad", el("p", message), error.remedy));
    box.scrollIntoView({ block: "nearest" });
  } finally {
    for (const mark of marks) control.removeAttribute(mark);
    // The action may have taken away the control that had focus.
    if (document.activeElement.matches("body, :disabled, [hidden]")) {
      [...document.querySelectorAll("h1, dialog[open]")].pop()?.focus({ preventScroll: true });
    }
  }
}

// `look` is a class: primary, danger, bad or square.
export function button(label, action, { look = "", ...attributes } = {}) {
  const node = el(`button.${look}`, { type: "button", ...attributes }, label);
  node.onclick = () => attempt(node, action);
  return node;
}

export const iconButton = (label, name, action, attributes) =>
  button(icon(name), action, { look: "square", "aria-label": label, title: label, ...attributes });

export const header = (title, subtitle, refresh, ...actions) =>
  el(
    "header.head",
    el("", el("h1", { tabindex: -1 }, title), el("p.muted", subtitle)),
    el(".row", iconButton(t("Refresh"), "refresh", refresh, { "data-key": "refresh" }), actions),
  );

export const badge = (tone, text) => el(`span.badge.${tone}`, text);
export const pair = (main, detail) => [el("", main), detail && el("small", detail)];
export const empty = (title, ...rest) => el(".card.empty", icon("inbox"), el("h2", title), rest);
export const tile = (label, value, detail) => el(".card.tile", el("small", label), el("b", value), detail);
export const options = (entries) => entries.map(([value, label]) => el("option", { value }, label));

// A heading of "" stands over a column of buttons.
export function table(name, headings, rows) {
  const heading = (text) => el("th", text || el("span.unseen", t("Actions")));
  const cell = (content) => el("td", content);
  const row = (cells) => el("tr", cells.map(cell));
  return el(
    ".card",
    el(`table.${name}`, el("thead", el("tr", headings.map(heading))), el("tbody", rows.map(row))),
  );
}

const stylesheets = new Map();

export function loadStyles(href) {
  if (!stylesheets.has(href)) {
    const loading = new Promise((onload, onerror) => {
      document.head.append(el("link", { rel: "stylesheet", href, onload, onerror }));
    });
    loading.catch(() => stylesheets.delete(href));
    stylesheets.set(href, loading);
  }
  return stylesheets.get(href);
}

// Fetches a module beyond the first screen, with the words and styles that those share.
export async function load(name) {
  try {
    const [module] = await Promise.all([
      loadStyles("screens.css").then(() => import(`./${name}.js`)),
      loadWords("zh.json"),
    ]);
    return module;
  } catch {
    throw Error(t("Part of the console did not load. Check the connection, then reload the page."));
  }
}
