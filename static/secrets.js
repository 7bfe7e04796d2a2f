// The project's secrets, with bundles as groups, and the references by which tasks name them.
import { api, session } from "./api.js";
import { approved } from "./approval.js";
import { formDialog, openDialog } from "./dialog.js";
import { button, el, empty, header, pair, swap, table, toast } from "./dom.js";
import { bound, field, fieldError } from "./fields.js";
import { t } from "./i18n.js";
import { link } from "./place.js";
import { dateTime, now } from "./time.js";

const REFERENCE_PREFIX = "qlsecret:v1:";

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

function edit({ name = "", currentVersion = 0 }) {
  // With `typed`, the server tidies and checks the input as the command line does.
  const body = { name, plaintext: "", expectedCurrentVersion: currentVersion, typed: true };
  const value = bound("textarea.mono", body, "plaintext", { rows: 3, autofocus: Boolean(name) });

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
    field(t("Value"), value, t("Stored encrypted, masked in logs, and never shown again.")),
  ];
  return formDialog(name ? t("Replace {0}", name) : t("New secret"), fields, t("Save"), save);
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

async function remove({ name, currentVersion }) {
  const query = { name: toBase64url(name), expected_version: currentVersion };
  try {
    await approved(t("Delete {0}", name), "/secrets", { method: "DELETE", query });
    toast(t("Deleted {0}.", name));
  } catch (error) {
    if (error.reason !== "in_use") throw error;
    explainInUse(name);
  }
}

export default function secretList({ refresh }) {
  const list = el(".stack");
  let uses = null;
  let usesReadAtMs = 0;

  async function showUses() {
    uses = await fetchUses();
    usesReadAtMs = now();
    await refresh();
  }

  function row(secret) {
    const { name, currentVersion, createdAtMs } = secret;
    const action = (label, fullLabel, act, look) =>
      button(label, () => act(secret).finally(refresh), {
        look,
        "aria-label": fullLabel,
        "data-key": fullLabel,
      });
    return [
      [el("b.mono", name), uses && usersOf(name, uses)],
      pair(t("Version {0}", currentVersion), dateTime(createdAtMs)),
      el(
        ".row",
        action(t("Replace"), t("Replace {0}", name), edit),
        action(t("Delete"), t("Delete {0}", name), remove, "bad"),
      ),
    ];
  }

  async function update() {
    const secrets = await fetchSecrets();
    const bundles = [...new Set(secrets.map(({ name }) => bundleOf(name)))].sort();
    const groups = bundles.map((bundle) => [
      bundle && el("h2", t("Bundle {0}", bundle)),
      table(
        "secrets",
        [t("Name"), t("Version"), ""],
        secrets.filter(({ name }) => bundleOf(name) === bundle).map(row),
      ),
    ]);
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
  const subtitle = t("Stored encrypted, masked in logs, and never shown again.");
  return { nodes: [header(t("Secrets"), subtitle, refresh, usesButton, create), list], update };
}
