// The editor's fields. Rare settings are folded, so that a simple task stays a short form.
import { can } from "./api.js";
import { attempt, el, options } from "./dom.js";
import { choiceLabels, fieldLabels } from "./draft.js";
import { bound, checkbox, editableList, field, fieldError, suggest } from "./fields.js";
import { t } from "./i18n.js";
import { bundleOf, fetchSecrets, secretName } from "./secrets.js";
import { scheduleFields } from "./triggers.js";

const ID_PATTERN = "[A-Za-z0-9][\\w.:\\-]{0,127}";
const idRule = () => t("Use letters, digits and . _ : - only, starting with a letter or digit.");

// The field for one of a draft's keys, which is by default a key of the task's config too.
function setting(draft, key, selector, { hint, ...attributes } = {}) {
  const choices = selector === "select" && options(Object.entries(choiceLabels()[key]));
  const control = bound(selector, draft, key, { path: `spec.config.${key}`, ...attributes }, choices);
  return field(fieldLabels()[key], control, hint);
}

const number = (draft, key, attributes) => setting(draft, key, "input", { type: "number", ...attributes });

const absolutePath = (draft, key, attributes) =>
  setting(draft, key, "input.mono", {
    pattern: "/.*",
    title: t("Give a whole path, starting with /."),
    ...attributes,
  });

// Opens by itself if any of its `keys` is set, so that nothing in force is out of sight.
function fold(title, draft, keys, ...content) {
  const open = keys.some((key) => draft[key].length > 0);
  return el("details", { open }, el("summary", title), el(".stack", content));
}

function commandFields(draft, shellField) {
  const inputs = el(".contents");
  const path = (key) => `spec.config.command.${key}`;
  const shellFields = () => [
    setting(draft, "script", "textarea.mono", { required: true, rows: 3, path: path("command") }),
  ];
  const argvFields = () => [
    absolutePath(draft, "file", { required: true, placeholder: "/bin/echo", path: path("file") }),
    setting(draft, "args", "textarea.mono", {
      rows: 3,
      path: path("args"),
      hint: t('One a line, as typed. "" is an empty one, and "a\\nb" holds a line break.'),
    }),
  ];
  function changed() {
    inputs.replaceChildren(...(draft.kind === "shell" ? shellFields() : argvFields()));
    shellField.hidden = draft.kind !== "shell";
  }
  changed();
  return el(".columns", setting(draft, "kind", "select", { changed, path: null }), inputs);
}

function variableFields(draft) {
  let fetched = null;
  async function secrets() {
    fetched ??= can("secret.manage") ? await fetchSecrets() : [];
    return fetched;
  }
  const choices = (references) => options(references.map((reference) => [reference, secretName(reference)]));

  function secretField(variable) {
    const select = bound("select", variable, "secretRef", {}, choices([variable.secretRef]));
    attempt(select, async () => {
      const references = (await secrets()).map(({ latestRef }) => latestRef);
      select.append(...choices(references.filter((other) => other !== variable.secretRef)));
    });
    return field(t("Secret"), select);
  }

  async function newSecretVariable() {
    const [first] = await secrets();
    if (!first) throw Error(t("There are no secrets yet. Add one on the Secrets page first."));
    return { name: "", kind: "secret", secretRef: first.latestRef };
  }

  function row(variable) {
    const rule = {
      pattern: "[A-Za-z_]\\w*",
      title: t("Use letters, digits and _ only, and no digit first."),
    };
    const name = field(t("Variable"), bound("input.mono", variable, "name", { required: true, ...rule }));
    if (variable.kind === "secret") return el(".columns", name, secretField(variable));
    return el(".columns", name, field(t("Value"), bound("textarea.mono", variable, "value", { rows: 1 })));
  }

  const adders = [[t("Add a variable"), () => ({ name: "", kind: "public", value: "" })]];
  if (can("secret.manage")) adders.push([t("Add a secret"), newSecretVariable]);
  const bundle = setting(draft, "environmentBundleRef", "input.mono", {
    hint: t("With shop here, the secret shop/TOKEN becomes the variable TOKEN, and so on."),
  });
  const bundleNames = async () =>
    new Set((await secrets()).map(({ name }) => bundleOf(name)).filter(Boolean));
  return [
    editableList(t("Variables"), "spec.config.environment", draft.environment, row, adders),
    bundle,
    suggest(bundle.querySelector("input"), bundleNames),
  ];
}

function labelFields(labels) {
  const part = "[a-z0-9][a-z0-9._\\-]{0,62}";
  const rule = {
    pattern: `${part}(/${part})?`,
    title: t("Use lower-case letters, digits and . _ - only, as in team or net/wan."),
  };
  const row = (label) =>
    el(
      ".columns",
      field(t("Label"), bound("input.mono", label, "name", { required: true, ...rule })),
      field(t("Its value"), bound("input.mono", label, "value", { required: true })),
    );
  return editableList(t("Labels"), "labels", labels, row, [
    [t("Add a label"), () => ({ name: "", value: "true" })],
  ]);
}

// Labels travel as an object, where the server could not see that a name was given twice.
export function checkLabels(labels) {
  const names = labels.map(({ name }) => name);
  const repeat = names.findIndex((name, index) => names.indexOf(name) < index);
  if (repeat >= 0) throw fieldError(`labels[${repeat}].name`, t("{0} is given twice.", names[repeat]));
}

const timingFields = (draft) =>
  el(
    ".columns",
    number(draft, "timeoutMs", { min: 0.001, max: 31_536_000, step: "any", placeholder: t("No limit") }),
    number(draft, "retries", { min: 0, max: 10, placeholder: 0 }),
    setting(draft, "overlap", "select"),
    setting(draft, "group", "input.mono", {
      pattern: ID_PATTERN,
      title: idRule(),
      hint: t("Tasks of a group share its limit on runs at once."),
    }),
    number(draft, "jitterMs", {
      min: 0,
      max: 86_400,
      step: "any",
      placeholder: 0,
      hint: t("A scheduled start comes up to this much later."),
    }),
  );

const resultFields = (draft) =>
  el(
    ".columns",
    setting(draft, "okExit", "input.mono", {
      placeholder: 0,
      pattern: " *\\d+([ ,，]+\\d+)* *",
      title: t("Give numbers, such as 0, 2."),
    }),
    number(draft, "alertAfter", { min: 1, max: 1000, placeholder: 1 }),
    setting(draft, "failOn", "textarea.mono", {
      rows: 3,
      hint: t("One a line. A run that prints one has failed, whatever its exit code."),
    }),
  );

export function taskFields(identity, draft, isNew) {
  const id = bound("input.mono", identity, "taskId", {
    required: true,
    readonly: !isNew,
    pattern: ID_PATTERN,
    title: idRule(),
  });
  const shell = setting(draft, "shell", "select", { path: "spec.config.command.shell" });
  const surroundings = el(
    ".columns",
    absolutePath(draft, "workingDirectory"),
    setting(draft, "user", "input.mono", { placeholder: t("The server's account") }),
    shell,
    setting(draft, "stdin", "textarea.mono", { rows: 1 }),
  );
  return el(
    ".stack",
    el(
      ".columns",
      setting(draft, "name", "input", { required: true, autofocus: true, path: "name" }),
      field(t("Id"), id, isNew && t("Letters, digits and . _ : - only. It cannot change later.")),
    ),
    setting(draft, "description", "textarea", { rows: 1, path: "description" }),
    commandFields(draft, shell),
    scheduleFields(draft.triggers),
    el(
      ".folds",
      fold(t("Variables and secrets"), draft, ["environment", "environmentBundleRef"], variableFields(draft)),
      fold(
        t("Timeout, retries and overlap"),
        draft,
        ["timeoutMs", "retries", "overlap", "group", "jitterMs"],
        timingFields(draft),
      ),
      fold(t("What counts as failure"), draft, ["okExit", "failOn", "alertAfter"], resultFields(draft)),
      fold(
        t("Folder, account and labels"),
        draft,
        ["workingDirectory", "user", "shell", "stdin", "labels"],
        surroundings,
        labelFields(draft.labels),
      ),
    ),
    checkbox(t("Enabled"), draft, "enabled"),
  );
}
