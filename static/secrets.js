import { api, uuid } from "./api.js";
import { approved } from "./approval.js";
import { formDialog } from "./dialog.js";
import { button, el, empty, header, pair, swap, table, toast } from "./dom.js";
import { bound, field } from "./fields.js";
import { t } from "./i18n.js";
import { dateTime } from "./time.js";

export async function fetchSecrets() {
  const secrets = [];
  let page;
  do {
    page = await api("/secrets", { query: { limit: 64, after: page?.next.after } });
    secrets.push(...page.secrets);
  } while (page.truncated);
  return secrets;
}

const base64url = (text) =>
  btoa(String.fromCharCode(...new TextEncoder().encode(text)))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");

export default function secretList({ refresh }) {
  const list = el("");

  async function edit({ name = "", currentVersion = 0 }) {
    const body = { name, plaintext: "", mutationId: uuid(), expectedCurrentVersion: currentVersion };
    await formDialog(
      name ? t("Replace {0}", name) : t("New secret"),
      [
        field(
          t("Name"),
          bound("input.mono", body, "name", { required: true, readonly: !!name, autofocus: !name }),
        ),
        field(
          t("Value"),
          bound("textarea.mono", body, "plaintext", { rows: 3, autofocus: !!name }),
          t("Stored encrypted, masked in logs, and never shown again."),
        ),
      ],
      t("Save"),
      async () => {
        await approved(t("Save {0}", body.name), "/secrets", { method: "PUT", body }).catch((error) => {
          throw !name && error.code === "secret_fence_rejected"
            ? Error(t("A secret with this name exists."))
            : error;
        });
        toast(t("Saved {0}.", body.name));
      },
    );
    await refresh();
  }

  async function remove({ name, currentVersion }) {
    const query = { name: base64url(name), expected_version: currentVersion };
    await approved(t("Delete {0}", name), "/secrets", { method: "DELETE", query });
    toast(t("Deleted {0}.", name));
    await refresh();
  }

  async function update() {
    const rows = (await fetchSecrets()).map((secret) => [
      el("b.mono", secret.name),
      pair(t("Version {0}", secret.currentVersion), dateTime(secret.createdAtMs)),
      el(
        ".row",
        button(t("Replace"), () => edit(secret), {
          "aria-label": t("Replace {0}", secret.name),
          "data-key": secret.name,
        }),
        button(t("Delete"), () => remove(secret), {
          look: "bad",
          "aria-label": t("Delete {0}", secret.name),
        }),
      ),
    ]);
    swap(
      list,
      rows.length
        ? table("secrets", [t("Name"), t("Version"), ""], rows)
        : empty(
            t("No secrets yet"),
            el("p", t("Keep passwords and tokens here, and give them to tasks as variables.")),
          ),
    );
  }

  const create = button(t("New secret"), () => edit({}), { look: "primary" });
  return {
    nodes: [
      header(t("Secrets"), t("Stored encrypted, masked in logs, and never shown again."), refresh, create),
      list,
    ],
    update,
  };
}
