// The task editor. Reading a definition takes one approval and gives a lease; saving takes another.
import { api, CANCELLED, can, session, uuid } from "./api.js";
import { approved, hold } from "./approval.js";
import { command, formDialog, openDialog } from "./dialog.js";
import { attempt, button, el, iconButton, notice, options, swap, toast } from "./dom.js";
import { BLANK, bodyOf, draftOf, isExact, rebase, SCHEMA, same } from "./draft.js";
import { bound, checkbox, field } from "./fields.js";
import { language, t } from "./i18n.js";
import { cronWords } from "./schedule.js";
import { fetchSecrets } from "./secrets.js";
import { dateTime, zoneLabel } from "./time.js";

const isEditable = (kind, schema) => kind === "command" && schema === SCHEMA;

function pointToCli({ taskId, name }) {
  const project = session.project === "default" ? "" : ` --project ${session.project}`;
  openDialog(
    t("Edit {0}", name),
    el(
      ".body",
      el("p", t("This editor would lose parts of this task. Edit it on the server:")),
      command(`edgeconsole task edit ${taskId}${project}`),
    ),
  );
  throw CANCELLED;
}

async function borrow(task) {
  const { taskId, name } = task;
  const path = `/tasks/${taskId}/authoring`;
  const snapshot = await approved(t("Read the definition of {0}", name), path, { method: "POST" });
  const headers = { "x-qinglong-task-authoring-lease": snapshot.authoring.lease };
  const release = hold(path, headers);
  const { kind, spec } = snapshot.task;
  if (isEditable(kind, spec.schema) && isExact(snapshot)) return { ...snapshot, headers, release };
  release();
  pointToCli(task);
}

// `adders` pairs a button's label with a function that makes the new item.
function editableList(title, items, fieldsOf, adders) {
  function row(item) {
    const node = el(
      ".item",
      fieldsOf(item),
      iconButton(t("Remove"), "cross", () => {
        items.splice(items.indexOf(item), 1);
        node.remove();
        buttons[0].focus();
      }),
    );
    return node;
  }
  const rows = el(".stack", items.map(row));
  const buttons = adders.map(([label, make]) =>
    button(label, async () => {
      items.push(await make());
      rows
        .appendChild(row(items.at(-1)))
        .querySelector("input")
        .focus();
      rows.lastChild.scrollIntoView({ block: "nearest" });
    }),
  );
  return el("fieldset.stack", el("legend", title), rows, el(".row", buttons));
}

function cronFields(config) {
  const preview = el(".preview", { "aria-live": "polite" });
  let latest = 0,
    typing;
  async function show() {
    const turn = ++latest;
    const { expression, timezone } = config;
    const lines = await api("v3/schedule-preview", { body: { expression, timezone } }).then(
      ({ description, next }) => [
        el("b", cronWords(expression) || (language === "en" ? description : expression)),
        el(
          ".times",
          next.map(({ atMs }) =>
            el("span", dateTime(atMs, { weekday: "short", second: atMs % 6e4 ? "2-digit" : undefined })),
          ),
        ),
        el("small", zoneLabel()),
      ],
      (error) => el("p.bad", error.message),
    );
    if (turn === latest) swap(preview, lines);
  }
  function changed() {
    clearTimeout(typing);
    typing = setTimeout(() => preview.isConnected && show(), 300);
  }
  show();
  return [
    el(
      ".columns",
      field(
        t("Cron expression"),
        bound("input.mono", config, "expression", { required: true, changed }),
        t("minute, hour, day, month, weekday"),
      ),
      field(
        t("Time zone"),
        bound("input.mono", config, "timezone", { required: true, changed }),
        t("local is the server's zone"),
      ),
    ),
    preview,
  ];
}

function scheduleFields(triggers) {
  const make = (schema, config) => () => ({
    triggerId: uuid(),
    spec: { schema, config: { ...config } },
    enabled: true,
  });
  return editableList(
    t("Schedules"),
    triggers,
    (trigger) =>
      el(
        ".stack",
        "event" in trigger.spec.config
          ? field(
              t("Event"),
              bound("input.mono", trigger.spec.config, "event", { required: true }),
              "boot, run.failed, run.recovered, order.waiting …",
            )
          : cronFields(trigger.spec.config),
        checkbox(t("Active"), trigger, "enabled"),
      ),
    [
      [
        t("Add a schedule"),
        make("qinglong/cron@v1", { expression: "0 4 * * *", misfirePolicy: "skip", timezone: "local" }),
      ],
      [t("Add an event"), make("edgeconsole/event@v1", { event: "boot" })],
    ],
  );
}

function secretName(reference) {
  const binary = atob(reference.split(":")[2].replaceAll("-", "+").replaceAll("_", "/"));
  const { name, version } = JSON.parse(
    new TextDecoder().decode(Uint8Array.from(binary, (c) => c.charCodeAt())),
  );
  return version ? `${name} (v${version})` : name;
}

function variableFields(environment) {
  let secrets;
  const references = async () => (secrets ??= await fetchSecrets()).map(({ latestRef }) => latestRef);
  const choices = (list) => options(list.map((reference) => [reference, secretName(reference)]));

  function secretField(variable) {
    const select = bound("select", variable, "secretRef", {}, choices([variable.secretRef]));
    if (can("secret.manage"))
      attempt(select, async () =>
        select.append(...choices((await references()).filter((other) => other !== variable.secretRef))),
      );
    return field(t("Secret"), select);
  }

  async function newSecretVariable() {
    const [secretRef] = await references();
    if (!secretRef) throw Error(t("There are no secrets yet. Add one on the Secrets page first."));
    return { name: "", kind: "secret", secretRef };
  }

  return editableList(
    t("Variables"),
    environment,
    (variable) =>
      el(
        ".columns",
        field(
          t("Variable"),
          bound("input.mono", variable, "name", { required: true, pattern: "[A-Za-z_]\\w*" }),
        ),
        variable.kind === "secret"
          ? secretField(variable)
          : field(t("Value"), bound("textarea.mono", variable, "value", { rows: 1 })),
      ),
    [
      [t("Add a variable"), () => ({ name: "", kind: "public", value: "" })],
      can("secret.manage") && [t("Add a secret"), newSecretVariable],
    ].filter(Boolean),
  );
}

function commandFields(draft) {
  const inputs = el(".stack");
  const changed = () =>
    inputs.replaceChildren(
      ...(draft.kind === "shell"
        ? [field(t("Shell text"), bound("textarea.mono", draft, "script", { required: true, rows: 3 }))]
        : [
            field(
              t("File"),
              bound("input.mono", draft, "file", {
                required: true,
                pattern: "/.*",
                placeholder: "/bin/echo",
              }),
            ),
            field(
              t("Arguments"),
              bound("textarea.mono", draft, "args", { rows: 3 }),
              t('One a line, as typed. "" is an empty one, and "a\\nb" holds a line break.'),
            ),
          ]),
    );
  changed();
  const kinds = options([
    ["shell", t("A shell command")],
    ["argv", t("A file with arguments")],
  ]);
  return el(".columns", field(t("What to run"), bound("select", draft, "kind", { changed }, kinds)), inputs);
}

const fields = (identity, draft, isNew) => [
  el(
    ".columns",
    field(t("Name"), bound("input", draft, "name", { required: true, autofocus: true })),
    field(
      t("Id"),
      bound("input.mono", identity, "taskId", {
        required: true,
        readonly: !isNew,
        pattern: "[A-Za-z0-9][\\w.:\\-]{0,127}",
      }),
      isNew && t("Letters, digits and . _ : - only. It cannot change later."),
    ),
  ),
  field(t("Description"), bound("textarea", draft, "description", { rows: 1 })),
  commandFields(draft),
  scheduleFields(draft.triggers),
  el(
    "details",
    el("summary", t("Timeout, retries and variables")),
    el(
      ".stack",
      el(
        ".columns",
        field(
          t("Timeout in seconds"),
          bound("input", draft, "timeout", {
            type: "number",
            min: 0.001,
            step: "any",
            placeholder: t("No limit"),
          }),
        ),
        field(
          t("Retries"),
          bound("input", draft, "retries", { type: "number", min: 0, max: 10, placeholder: 0 }),
        ),
      ),
      variableFields(draft.environment),
    ),
  ),
  checkbox(t("Enabled"), draft, "enabled"),
];

// `task` is a list item, or null for a new one.
export async function editTask(task, refresh) {
  if (task && !isEditable(task.kind, task.specSchema)) pointToCli(task);
  const identity = { taskId: task?.taskId ?? "" };
  let snapshot = task ? await borrow(task) : BLANK;
  let draft = draftOf(snapshot);
  let sent;
  const form = el(".stack", fields(identity, draft, !task));

  async function catchUp() {
    const newer = await borrow(task);
    snapshot.release(true); // The new lease has replaced it.
    draft = rebase(draft, snapshot, newer);
    snapshot = newer;
    const note = notice(
      "good",
      t("Your changes now sit on revision {0}. Check them, then save.", newer.task.revision),
    );
    form.replaceChildren(el(".stack", fields(identity, draft, false)));
    swap(form.closest("form").querySelector(".problems"), note);
  }

  async function save() {
    const path = `/tasks/${identity.taskId}`;
    const change = bodyOf(snapshot, draft);
    // The same change keeps its id, so a retry after a lost reply is not taken for a conflict.
    if (!same(sent?.change, [path, change])) {
      sent = { change: structuredClone([path, change]), mutationId: uuid(), occurredAtMs: Date.now() };
    }
    const body = { ...change, mutationId: sent.mutationId, occurredAtMs: sent.occurredAtMs };
    try {
      const reply = await approved(t("Save {0}", draft.name), path, {
        method: "PUT",
        body,
        headers: snapshot.headers,
      });
      snapshot.release?.(true);
      toast(t("Saved as revision {0}.", reply.task.revision));
    } catch (error) {
      if (!/^task_(authoring_lease|definition_fence)_rejected$/.test(error.code)) throw error;
      if (!task) throw Error(t("A task with this id exists. Choose another id."));
      const current = await api(path).catch((failure) => {
        if (failure.code !== "task_not_found") throw failure;
        throw Error(t("This task was deleted meanwhile. Copy what you need from your draft."));
      });
      const message =
        current.task.revision === snapshot.task.revision
          ? t("This editing session has expired, or the schedules were changed. Your draft is kept.")
          : t("Someone else changed this task meanwhile. Your draft is kept.");
      throw Object.assign(Error(message), {
        remedy: button(t("Load the latest and keep my changes"), catchUp),
      });
    }
  }

  const isChanged = () => !same(draft, draftOf(snapshot));
  await formDialog(task ? t("Edit {0}", task.name) : t("New task"), form, t("Save"), save, {
    look: "wide",
    isChanged,
  });
  snapshot.release?.();
  await refresh();
}
