// The task editor. Reading a definition takes one approval and gives a lease; saving takes another.
import { CANCELLED, api, session, uuid } from "./api.js";
import { approved, hold } from "./approval.js";
import { bound, checkbox, command, confirm, field, formDialog, openDialog, options } from "./dialog.js";
import { button, el, notice, swap, toast } from "./dom.js";
import { BLANK, SCHEMA, bodyOf, draftOf, isExact, rebase, same } from "./draft.js";
import { scheduleFields, variableFields } from "./editor-lists.js";
import { t } from "./i18n.js";

const isEditable = (kind, schema) => kind === "command" && schema === SCHEMA;

function pointToCli({ taskId, name }) {
  const project = session.project === "default" ? "" : ` --project ${session.project}`;
  openDialog(t("Edit {0}", name), el(".body",
    el("p", t("This editor would lose parts of this task. Edit it on the server:")),
    command(`edgeconsole task edit ${taskId}${project}`)));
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

function commandFields(draft) {
  const inputs = el(".stack");
  const changed = () => inputs.replaceChildren(...draft.kind === "shell"
    ? [field(t("Shell text"), bound("textarea.mono", draft, "script", { required: true, rows: 3 }))]
    : [
      field(t("File"), bound("input.mono", draft, "file", { required: true, pattern: "/.*", placeholder: "/bin/echo" })),
      field(t("Arguments"), bound("textarea.mono", draft, "args", { rows: 3 }),
        t('One a line, as typed. "" is an empty one, and "a\\nb" holds a line break.')),
    ]);
  changed();
  const kinds = options([["shell", t("A shell command")], ["argv", t("A file with arguments")]]);
  return el(".columns", field(t("What to run"), bound("select", draft, "kind", { changed }, kinds)), inputs);
}

const fields = (identity, draft, isNew) => [
  el(".columns",
    field(t("Name"), bound("input", draft, "name", { required: true, autofocus: true })),
    field(t("Id"), bound("input.mono", identity, "taskId",
      { required: true, readonly: !isNew, pattern: "[A-Za-z0-9][\\w.:\\-]{0,127}" }),
    isNew && t("Letters, digits and . _ : - only. It cannot change later."))),
  field(t("Description"), bound("textarea", draft, "description", { rows: 1 })),
  commandFields(draft),
  scheduleFields(draft.triggers),
  el("details", el("summary", t("Timeout, retries and variables")), el(".stack",
    el(".columns",
      field(t("Timeout in seconds"),
        bound("input", draft, "timeout", { type: "number", min: 0.001, step: "any", placeholder: t("No limit") })),
      field(t("Retries"), bound("input", draft, "retries", { type: "number", min: 0, max: 10, placeholder: 0 }))),
    variableFields(draft.environment))),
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
    const note = notice("good", t("Your changes now sit on revision {0}. Check them, then save.", newer.task.revision));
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
      const reply = await approved(t("Save {0}", draft.name), path, { method: "PUT", body, headers: snapshot.headers });
      snapshot.release?.(true);
      toast(t("Saved as revision {0}.", reply.task.revision));
    } catch (error) {
      if (!/^task_(authoring_lease|definition_fence)_rejected$/.test(error.code)) throw error;
      if (!task) throw Error(t("A task with this id exists. Choose another id."));
      const current = await api(path).catch((failure) => {
        if (failure.code !== "task_not_found") throw failure;
        throw Error(t("This task was deleted meanwhile. Copy what you need from your draft."));
      });
      const message = current.task.revision === snapshot.task.revision
        ? t("This editing session has expired, or the schedules were changed. Your draft is kept.")
        : t("Someone else changed this task meanwhile. Your draft is kept.");
      throw Object.assign(Error(message), { remedy: button(t("Load the latest and keep my changes"), catchUp) });
    }
  }

  const mayClose = () => same(draft, draftOf(snapshot)) ||
    confirm(t("Discard your changes?"), t("They have not been saved."), t("Discard"));
  await formDialog(task ? t("Edit {0}", task.name) : t("New task"), form, t("Save"), save, { look: "wide", mayClose });
  snapshot.release?.();
  if (session.me) await refresh();
}
