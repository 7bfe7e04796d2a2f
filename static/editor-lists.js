// The editor's two lists: schedules, with a preview from the server, and variables.
import { api, can, uuid } from "./api.js";
import { CROSS, bound, checkbox, field, options } from "./dialog.js";
import { attempt, button, el, iconButton, swap } from "./dom.js";
import { language, t } from "./i18n.js";
import { cronWords } from "./schedule.js";
import { fetchSecrets } from "./secrets.js";
import { dateTime, zoneLabel } from "./time.js";

// `adders` pairs a button's label with a function that makes the new item.
function editableList(title, items, fieldsOf, adders) {
  function row(item) {
    const node = el(".item", fieldsOf(item), iconButton(t("Remove"), CROSS, () => {
      items.splice(items.indexOf(item), 1);
      node.remove();
      buttons[0].focus();
    }));
    return node;
  }
  const rows = el(".stack", items.map(row));
  const buttons = adders.map(([label, make]) => button(label, async () => {
    items.push(await make());
    rows.appendChild(row(items.at(-1))).querySelector("input").focus();
    rows.lastChild.scrollIntoView({ block: "nearest" });
  }));
  return el("fieldset.stack", el("legend", title), rows, el(".row", buttons));
}

function cronFields(config) {
  const preview = el(".preview", { "aria-live": "polite" });
  let latest = 0, typing;
  async function show() {
    const turn = ++latest;
    const { expression, timezone } = config;
    const lines = await api("v3/schedule-preview", { body: { expression, timezone } }).then(
      ({ description, next }) => [
        el("b", cronWords(expression) || (language === "en" ? description : expression)),
        el(".times", next.map(({ atMs }) =>
          el("span", dateTime(atMs, { weekday: "short", second: atMs % 6e4 ? "2-digit" : undefined })))),
        el("small", zoneLabel()),
      ],
      (error) => el("p.bad", error.message));
    if (turn === latest) swap(preview, lines);
  }
  function changed() {
    clearTimeout(typing);
    typing = setTimeout(() => preview.isConnected && show(), 300);
  }
  show();
  return [
    el(".columns",
      field(t("Cron expression"), bound("input.mono", config, "expression", { required: true, changed }),
        t("minute, hour, day, month, weekday")),
      field(t("Time zone"), bound("input.mono", config, "timezone", { required: true, changed }),
        t("local is the server's zone"))),
    preview,
  ];
}

export function scheduleFields(triggers) {
  const make = (schema, config) => () => ({ triggerId: uuid(), spec: { schema, config: { ...config } }, enabled: true });
  return editableList(t("Schedules"), triggers, (trigger) => el(".stack",
    "event" in trigger.spec.config
      ? field(t("Event"), bound("input.mono", trigger.spec.config, "event", { required: true }),
        "boot, run.failed, run.recovered, order.waiting …")
      : cronFields(trigger.spec.config),
    checkbox(t("Active"), trigger, "enabled")), [
    [t("Add a schedule"), make("qinglong/cron@v1", { expression: "0 4 * * *", misfirePolicy: "skip", timezone: "local" })],
    [t("Add an event"), make("edgeconsole/event@v1", { event: "boot" })],
  ]);
}

function secretName(reference) {
  const binary = atob(reference.split(":")[2].replaceAll("-", "+").replaceAll("_", "/"));
  const { name, version } = JSON.parse(new TextDecoder().decode(Uint8Array.from(binary, (c) => c.charCodeAt())));
  return version ? `${name} (v${version})` : name;
}

export function variableFields(environment) {
  let secrets;
  const references = async () => (secrets ??= await fetchSecrets()).map(({ latestRef }) => latestRef);
  const choices = (list) => options(list.map((reference) => [reference, secretName(reference)]));

  function secretField(variable) {
    const select = bound("select", variable, "secretRef", {}, choices([variable.secretRef]));
    if (can("secret.manage")) attempt(select, async () =>
      select.append(...choices((await references()).filter((other) => other !== variable.secretRef))));
    return field(t("Secret"), select);
  }

  async function newSecretVariable() {
    const [secretRef] = await references();
    if (!secretRef) throw Error(t("There are no secrets yet. Add one on the Secrets page first."));
    return { name: "", kind: "secret", secretRef };
  }

  return editableList(t("Variables"), environment, (variable) => el(".columns",
    field(t("Variable"), bound("input.mono", variable, "name", { required: true, pattern: "[A-Za-z_]\\w*" })),
    variable.kind === "secret"
      ? secretField(variable)
      : field(t("Value"), bound("textarea.mono", variable, "value", { rows: 1 }))), [
    [t("Add a variable"), () => ({ name: "", kind: "public", value: "" })],
    can("secret.manage") && [t("Add a secret"), newSecretVariable],
  ].filter(Boolean));
}
