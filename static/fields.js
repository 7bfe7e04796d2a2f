// Form fields, and the one way in which a wrong one is marked.
import { api, uuid } from "./api.js";
import { attempt, button, el, explain, iconButton, options, swap } from "./dom.js";
import { t } from "./i18n.js";

export function field(label, control, hint) {
  control.id = uuid();
  control.setAttribute("aria-describedby", `${control.id}-hint ${control.id}-error`);
  return el(
    ".field",
    el("label", { for: control.id }, label),
    control,
    hint && el("small", { id: `${control.id}-hint` }, hint),
  );
}

// A control that writes to `model[key]` only when it is used, so an untouched value stays exact.
// `path` is the name by which the server's refusals know it, and `title` words its `pattern`.
export function bound(selector, model, key, { changed, path = key, ...attributes } = {}, ...children) {
  const property = attributes.type === "checkbox" ? "checked" : "value";
  const verbatim = { spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
  const all = {
    autocomplete: "off",
    "data-path": path,
    ...(selector.includes(".mono") && verbatim),
    ...attributes,
    [property]: model[key] ?? "",
    oninput({ target }) {
      model[key] = target[property];
      unmark(target);
      changed?.();
    },
  };
  return el(selector, all, children);
}

export const checkbox = (label, model, key, attributes) =>
  el("label.check", bound("input", model, key, { type: "checkbox", ...attributes }), label);

// Thrown by a form's action, it marks the control at `path`, as the server's refusals do.
export const fieldError = (path, message) => Object.assign(Error(message), { field: path });

function unmark(control) {
  control.removeAttribute("aria-invalid");
  document.getElementById(`${control.id}-error`)?.remove();
}

function mark(control, message) {
  control.setAttribute("aria-invalid", "true");
  control.after(el("small.error", { id: `${control.id}-error`, role: "alert" }, message));
  control.closest("details")?.setAttribute("open", "");
}

// The browser's own messages would be in its language, not the page's.
function complaint(control) {
  const { validity, required, value, min, max, title } = control;
  if (!control.willValidate || control.closest("[hidden]")) return null;
  if (validity.valueMissing || (required && !value.trim())) return t("Fill this in.");
  if (validity.badInput) return t("This is not complete, or not a number.");
  if (validity.rangeUnderflow) return t("The least is {0}.", min);
  if (validity.rangeOverflow) return t("The most is {0}.", max);
  if (validity.stepMismatch) return t("Give a whole number.");
  return validity.valid ? null : title || t("This value is not accepted.");
}

// Such as spec.config.environment[1].name: each `data-path` around it, and its row's place in a list.
function pathOf(node) {
  if (!node) return "";
  const outer = pathOf(node.parentElement.closest("[data-path], .item"));
  if (node.matches(".item")) return `${outer}[${[...node.parentElement.children].indexOf(node)}]`;
  return outer ? `${outer}.${node.dataset.path}` : node.dataset.path;
}

// The control with that path, or else the first that lies within it or holds it.
function controlAt(controls, path) {
  const isWithin = (inner, outer) => inner.startsWith(`${outer}.`) || inner.startsWith(`${outer}[`);
  const named = controls.filter((control) => control.dataset.path && control.type !== "checkbox");
  return (
    named.find((control) => pathOf(control) === path) ??
    named.find((control) => isWithin(pathOf(control), path) || isWithin(path, pathOf(control)))
  );
}

function goToField(control) {
  control.focus({ preventScroll: true });
  control.scrollIntoView({ block: "center" });
}

async function checkAndRun(form, action) {
  const controls = [...form.querySelectorAll("input, select, textarea")];
  controls.forEach(unmark);
  const wrong = controls.filter(complaint);
  for (const control of wrong) mark(control, complaint(control));
  if (wrong.length) return goToField(wrong[0]);
  try {
    await action();
  } catch (error) {
    const control = error.field && controlAt(controls, error.field);
    if (!control) throw error;
    mark(control, await explain(Object.assign(error, { isBesideField: true })));
    goToField(control);
  }
}

// Makes `form` check its fields and then run `action(submitter)`. Other failures show in `problems`.
export function onSubmit(form, action, problems) {
  form.noValidate = true;
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt(form, () => checkAndRun(form, () => action(event.submitter)), problems);
  };
  return form;
}

// Rows that can be added and removed. `adders` pairs a button's label with a function that makes an item.
export function editableList(title, path, items, fieldsOf, adders) {
  function row(item) {
    function remove() {
      items.splice(items.indexOf(item), 1);
      node.remove();
      buttons[0].focus();
    }
    const node = el(".item", fieldsOf(item), iconButton(t("Remove"), "cross", remove));
    return node;
  }
  async function add(make) {
    items.push(await make());
    const node = rows.appendChild(row(items.at(-1)));
    node.querySelector("input, select").focus();
    node.scrollIntoView({ block: "nearest" });
  }
  const rows = el(".stack", { "data-path": path }, items.map(row));
  const buttons = adders.map(([label, make]) => button(label, () => add(make)));
  return el("fieldset.stack", el("legend", title), rows, el(".row", buttons));
}

// Gives the list from which the browser offers completions for `input`. Put it anywhere on the page.
// `fetchValues` gives values or [value, label] pairs, at each of the input's `events`.
export function suggest(input, fetchValues, events = ["focus"]) {
  const list = el("datalist", { id: uuid() });
  input.setAttribute("list", list.id);
  async function fill() {
    try {
      const values = [...(await fetchValues())];
      swap(list, options(values.map((value) => (Array.isArray(value) ? value : [value]))));
    } catch {
      // A value can still be typed, and saving says whether it is good.
    }
  }
  for (const type of events) input.addEventListener(type, fill);
  return list;
}

export function suggestTasks(input) {
  async function search() {
    const { tasks } = await api("/task-overview", {
      query: { search: input.value.trim().slice(0, 30), limit: 20 },
    });
    return tasks.map(({ taskId, name }) => [taskId, name]);
  }
  return suggest(input, search, ["focus", "input"]);
}
