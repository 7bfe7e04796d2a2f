// The project's secrets, with bundles as groups, and the references by which tasks name them.
import { api, session } from "./api.js";
import { approved } from "./approval.js";
import { formDialog, openDialog } from "./dialog.js";
import { badge, button, el, empty, header, pair, swap, table, toast } from "./dom.js";
import { bound, checkbox, field, fieldError } from "./fields.js";
import { t } from "./i18n.js";
import { link } from "./place.js";
import { dateTime, now } from "./time.js";

const REFERENCE_PREFIX = "qlsecret:v1:";
const PAGE_SIZE = 50;

function toBase64url(text) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(text)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function fromBase64url(encoded) {
  const binary = atob(encoded.replaceAll("-", "+").replaceAll("_", "/"));
  return new TextDecoder().decode(Uint8Array.from(binary, (character) => character.charCodeAt()));
}

export const secretRef = (name) =>
  REFERENCE_PREFIX + toBase64url(JSON.stringify({ projectId: session.project, name }));

export function secretName(reference) {
  const { name, version } = JSON.parse(fromBase64url(reference.slice(REFERENCE_PREFIX.length)));
  return version ? `${name} (v${version})` : name;
}

// "shop" for shop/TOKEN, and "" for a secret outside any bundle.
export const bundleOf = (name) => name.slice(0, Math.max(0, name.indexOf("/")));

export async function fetchSecrets() {
  const secrets = [];
  let page;
  do {
    page = await api("/secrets", { query: { limit: 64, after: page?.next.after } });
    secrets.push(...page.secrets);
  } while (page.truncated);
  return secrets;
}

const currentOf = async (name) => (await fetchSecrets()).find((secret) => secret.name === name);

const variableOf = ({ variable = "" }) => variable;
const titleOf = ({ name, remark }) => remark || name;
const remarkField = (body) => field(t("Remark"), bound("input", body, "remark"));
const valueInput = (body, autofocus) => bound("textarea.mono", body, "plaintext", { rows: 3, autofocus });
const valueField = (input) =>
  field(t("Value"), input, t("Stored encrypted. The console never shows it again."));

function addAccount(variable) {
  const body = { variable, plaintext: "", remark: "" };
  const isChosen = !variable.endsWith("/");
  async function save() {
    const purpose = t("Add an account to {0}", body.variable);
    const { name } = await approved(purpose, "/secrets/accounts", { method: "POST", body });
    toast(t("Saved {0}.", name));
  }
  const variableInput = bound("input.mono", body, "variable", {
    path: "name",
    readonly: isChosen,
    autofocus: !isChosen,
    pattern: "[^\\/]+\\/[A-Za-z_]\\w*",
    title: t("It must look like {0}", `${bundleOf(variable)}/COOKIE`),
  });
  const fields = [
    field(t("Variable"), variableInput),
    valueField(valueInput(body, isChosen)),
    remarkField(body),
  ];
  return formDialog(t("Add an account"), fields, t("Save"), save);
}

function saveDetails(purpose, body) {
  return approved(purpose, "/secrets/details", { method: "PUT", body });
}

function editDetails(secret) {
  const { name, remark, setting = false } = secret;
  const draft = { remark, setting };
  const fields = [
    remarkField(draft),
    checkbox(t("It is a setting: do not mask it in logs"), draft, "setting"),
  ];
  const isChanged = () => draft.remark !== remark || draft.setting !== setting;
  // Only what was changed is sent, and so shown for approval.
  const changes = () => ({
    name,
    remark: draft.remark === remark ? undefined : draft.remark,
    setting: draft.setting === setting ? undefined : draft.setting,
  });
  const save = () => isChanged() && saveDetails(t("Save {0}", titleOf(secret)), changes());
  return formDialog(t("Edit {0}", titleOf(secret)), fields, t("Save"), save, { isChanged });
}

function toggle(secret) {
  const enabled = secret.enabled === false;
  const purpose = enabled ? t("Switch on {0}", titleOf(secret)) : t("Switch off {0}", titleOf(secret));
  return saveDetails(purpose, { name: secret.name, enabled });
}

function edit({ name = "", currentVersion = 0, remark, enabled }) {
  // With `typed`, the server tidies and checks the input as the command line does.
  const body = { name, plaintext: "", expectedCurrentVersion: currentVersion, typed: true };
  const value = valueInput(body, Boolean(name));
  // An account that is renewed was often switched off because it had expired.
  if (enabled === false) body.enabled = true;

  async function staleError() {
    const current = await currentOf(name);
    function goOn() {
      body.expectedCurrentVersion = current?.currentVersion ?? 0;
      value.form.requestSubmit();
    }
    const message = current
      ? t("This secret was replaced meanwhile, at {0}.", dateTime(current.createdAtMs))
      : t("This secret was deleted meanwhile.");
    return Object.assign(Error(message), { remedy: button(t("Save my value anyway"), goOn) });
  }

  async function save() {
    try {
      await approved(t("Save {0}", body.name), "/secrets", {
        method: "PUT",
        body,
        stamp: ({ id }) => ({ mutationId: id }),
      });
    } catch (error) {
      if (error.reason !== "version_changed") throw error;
      throw name ? await staleError() : fieldError("name", t("A secret with this name exists."));
    }
    toast(t("Saved {0}.", body.name));
  }

  const nameInput = bound("input.mono", body, "name", {
    required: true,
    readonly: Boolean(name),
    autofocus: !name,
  });
  const fields = [
    field(t("Name"), nameInput, !name && t("A name such as shop/TOKEN puts it in the bundle shop.")),
    valueField(value),
    enabled === false && checkbox(t("Switch on {0}", remark || name), body, "enabled"),
  ];
  return formDialog(name ? t("Replace {0}", remark || name) : t("New secret"), fields, t("Save"), save);
}

// Which tasks use a secret is part of their definitions, so reading it takes an approval.
async function fetchUses() {
  const { uses } = await approved(t("Read which tasks use each secret"), "/secret-uses", { method: "POST" });
  return uses;
}

function usersOf(name, uses) {
  const found = uses.filter((use) => (use.isBundle ? name.startsWith(use.name) : name === use.name));
  const names = new Map(found.map(({ taskId, taskName }) => [taskId, taskName]));
  const links = [...names].map(([taskId, taskName]) =>
    el("a.button", { href: link(`task/${taskId}`) }, taskName),
  );
  return links.length ? el(".row.links", links) : el("small", t("No task uses it"));
}

function explainInUse(name) {
  const show = button(t("Show which"), async () => show.replaceWith(usersOf(name, await fetchUses())));
  const why = el(
    "p",
    t("A task still needs this secret."),
    " ",
    t("Take it out of each one, then delete it."),
  );
  openDialog(t("{0} is in use", name), [el(".body", why, show), el(".problems")]);
}

async function remove({ name, currentVersion, remark }) {
  const query = { name: toBase64url(name), expected_version: currentVersion };
  try {
    await approved(t("Delete {0}", remark || name), "/secrets", { method: "DELETE", query });
    toast(t("Deleted {0}.", name));
  } catch (error) {
    if (error.reason !== "in_use") throw error;
    explainInUse(name);
  }
}

export default function secretList({ refresh }) {
  const list = el(".stack");
  const rowCounts = new Map();
  let uses = null;
  let usesReadAtMs = 0;

  async function showUses() {
    uses = await fetchUses();
    usesReadAtMs = now();
    await refresh();
  }

  // `number` is its place among the accounts that are on.
  function row(secret, number) {
    const { name, currentVersion, createdAtMs, remark, variable, setting } = secret;
    const isOn = secret.enabled !== false;
    const action = (label, fullLabel, act, attributes) =>
      button(label, () => act(secret).finally(refresh), {
        "aria-label": fullLabel,
        "data-key": fullLabel,
        "data-for": [currentVersion, remark, isOn, setting].join(),
        ...attributes,
      });
    const title = [
      number && badge("idle", `#${number}`),
      el(remark ? "b" : "b.mono", titleOf(secret)),
      !isOn && badge("warn", t("Off")),
      setting && badge("idle", t("Not masked")),
    ];
    const asSwitch = { look: "switch", role: "switch", "aria-checked": `${isOn}` };
    return [
      [el(".account", title), remark && el("small.mono", name), uses && isOn && usersOf(name, uses)],
      pair(t("Version {0}", currentVersion), dateTime(createdAtMs)),
      el(
        ".row",
        variable && action(el("i"), `${t("Enabled")}: ${name}`, toggle, asSwitch),
        action(t("Replace"), t("Replace {0}", name), edit),
        action(t("Edit"), t("Edit {0}", name), editDetails),
        action(t("Delete"), t("Delete {0}", name), remove, { look: "bad" }),
      ),
    ];
  }

  function secretTable(key, secrets, numberOf) {
    const count = rowCounts.get(key) ?? PAGE_SIZE;
    function showMore() {
      rowCounts.set(key, count * 2);
      return refresh();
    }
    const rows = secrets.slice(0, count).map((secret) => row(secret, numberOf?.(secret)));
    return [
      rows.length > 0 && table("secrets", [t("Name"), t("Version"), ""], rows),
      secrets.length > count &&
        button(t("Show more"), showMore, { "data-key": `more ${key}`, "data-for": count }),
    ];
  }

  function heading(title, variable) {
    const add = button(t("Add an account"), () => addAccount(variable).finally(refresh), {
      "aria-label": t("Add an account to {0}", variable),
      "data-key": `add ${variable}`,
    });
    return el(".spread", title, add);
  }

  function accountTable(variable, parts) {
    const inOrder = parts.sort((one, other) => (one.order ?? 0) - (other.order ?? 0));
    const given = inOrder.filter(({ enabled }) => enabled !== false);
    const numberOf = (part) => given.indexOf(part) + 1 || null;
    return [heading(el("h3.mono", variable), variable), secretTable(variable, inOrder, numberOf)];
  }

  // A variable that is kept in parts has a table of its own, ahead of the bundle's other secrets.
  function bundleGroup(bundle, secrets) {
    const inParts = new Set(
      secrets.filter(({ name, variable }) => variable && name !== variable).map(variableOf),
    );
    const partsOf = (variable) => secrets.filter((secret) => secret.variable === variable);
    const others = secrets.filter(({ variable }) => !inParts.has(variable));
    const title = el("h2", t("Bundle {0}", bundle));
    const rest = secretTable(bundle, others);
    if (!inParts.size) return [bundle && heading(title, `${bundle}/`), rest];
    return [
      title,
      [...inParts].sort().map((variable) => accountTable(variable, partsOf(variable))),
      heading(el("h3", t("Other variables")), `${bundle}/`),
      rest,
    ];
  }

  async function update() {
    const secrets = await fetchSecrets();
    const homeOf = (secret) => bundleOf(variableOf(secret));
    const bundles = [...new Set(secrets.map(homeOf))].sort();
    const groups = bundles.map((bundle) =>
      bundleGroup(
        bundle,
        secrets.filter((secret) => homeOf(secret) === bundle),
      ),
    );
    const none = empty(
      t("No secrets yet"),
      el("p", t("Keep passwords and tokens here, and give them to tasks as variables.")),
    );
    usesButton.hidden = !secrets.length;
    swap(
      list,
      uses && el("small", t("Their tasks are as of {0}.", dateTime(usesReadAtMs))),
      secrets.length ? groups : none,
    );
  }

  const usesButton = button(t("Show their tasks"), showUses);
  const create = button(t("New secret"), () => edit({}).finally(refresh), { look: "primary" });
  const subtitle = t("Stored encrypted, never shown here, and masked in logs unless marked.");
  return { nodes: [header(t("Secrets"), subtitle, refresh, usesButton, create), list], update };
}
