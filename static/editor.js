// The task editor. Reading a definition takes one approval and gives a lease; saving takes another.
import { api, CANCELLED, can, session, uuid } from "./api.js";
import { approved, hold } from "./approval.js";
import { command, formDialog, openDialog } from "./dialog.js";
import { button, el, notice, swap, toast } from "./dom.js";
import { BLANK, bodyOf, draftOf, fieldLabels, isExact, rebase, SCHEMA } from "./draft.js";
import { fieldError } from "./fields.js";
import { t } from "./i18n.js";
import { same } from "./merge.js";
import { differences } from "./revisions.js";
import { checkLabels, taskFields } from "./task-form.js";

const STALE_CODES = ["task_authoring_lease_rejected", "task_definition_fence_rejected"];

function pointToCommandLine({ taskId, name }) {
  const project = session.project === "default" ? "" : ` --project ${session.project}`;
  const why = el("p", t("This editor would lose parts of this task. Edit it on the server:"));
  openDialog(t("Edit {0}", name), el(".body", why, command(`edgeconsole task edit ${taskId}${project}`)));
  throw CANCELLED;
}

// Gives the task's snapshot, with the `headers` of its lease and a function to `release` that.
async function borrow(task) {
  const isEditable = (kind, schema) => kind === "command" && schema === SCHEMA;
  if (!isEditable(task.kind, task.specSchema)) pointToCommandLine(task);
  const path = `/tasks/${task.taskId}/authoring`;
  const snapshot = await approved(t("Read the definition of {0}", task.name), path, { method: "POST" });
  const headers = { "x-qinglong-task-authoring-lease": snapshot.authoring.lease };
  const release = hold(path, headers);
  if (isEditable(snapshot.task.kind, snapshot.task.spec.schema) && isExact(snapshot))
    return { ...snapshot, headers, release };
  release();
  pointToCommandLine(task);
}

async function put(taskId, snapshot, draft) {
  checkLabels(draft.labels);
  const { task } = await approved(t("Save {0}", draft.name), `/tasks/${taskId}`, {
    method: "PUT",
    body: bodyOf(snapshot, draft),
    headers: snapshot.headers,
    stamp: ({ id, atMs }) => ({ mutationId: id, occurredAtMs: atMs }),
  });
  toast(t("Saved as revision {0}.", task.revision));
}

// Resolves to "mine" or "theirs" for each clash.
async function askAboutClashes(clashes) {
  const choices = clashes.map(() => null);
  const fieldsets = clashes.map((clash, index) => {
    function option(side, label) {
      function onchange() {
        choices[index] = side;
      }
      const radio = el("input", { type: "radio", name: `clash ${index}`, onchange });
      return el("label.side-choice", radio, el("b", label), el("span.diff", clash[side] || t("(removed)")));
    }
    const sides = el(".columns", option("mine", t("Yours")), option("theirs", t("Theirs")));
    return el("fieldset", el("legend", fieldLabels()[clash.key]), sides);
  });
  function check() {
    if (choices.includes(null)) throw Error(t("Choose one side of each clash."));
  }
  const intro = el("p", t("You both changed the same things. Choose what to keep; the rest is merged."));
  if (await formDialog(t("Your changes clash"), [intro, fieldsets], t("Merge"), check, { look: "wide" }))
    return choices;
  throw CANCELLED;
}

async function merged(draft, older, newer) {
  const clashes = [];
  const attempt = rebase(draft, older, newer, (clash) => {
    clashes.push(clash);
    return "mine";
  });
  if (!clashes.length) return attempt;
  const choices = await askAboutClashes(clashes);
  return rebase(draft, older, newer, () => choices.shift());
}

// Resolves to the new task's id, if it was saved.
async function createTask(title, snapshot, taskId) {
  const identity = { taskId };
  const draft = draftOf(snapshot);
  async function save() {
    try {
      await put(identity.taskId, snapshot, draft);
    } catch (error) {
      if (error.reason !== "task_exists") throw error;
      throw fieldError("taskId", t("A task with this id exists. Choose another id."));
    }
  }
  const isChanged = () => identity.taskId !== taskId || !same(draft, draftOf(snapshot));
  const isSaved = await formDialog(title, taskFields(identity, draft, true), t("Save"), save, {
    look: "wide",
    isChanged,
  });
  return isSaved ? identity.taskId : null;
}

export async function duplicateTask(task) {
  const original = await borrow(task);
  original.release();
  const copy = {
    task: { ...original.task, revision: null, name: t("{0} (copy)", original.task.name) },
    triggers: original.triggers.map((trigger) => ({ ...trigger, triggerId: uuid() })),
  };
  return createTask(t("Duplicate {0}", task.name), copy, `${task.taskId.slice(0, 120)}-copy`);
}

// `task` is a list item, or null for a new one.
export async function editTask(task) {
  if (!task) return createTask(t("New task"), BLANK, "");
  const { taskId } = task;
  let snapshot = await borrow(task);
  let draft = draftOf(snapshot);
  const form = el(".stack", taskFields({ taskId }, draft, false));

  async function catchUp() {
    const older = snapshot;
    const newer = await borrow(task);
    older.release({ isSpent: true }); // The new lease has replaced it.
    try {
      draft = await merged(draft, older, newer);
    } catch (error) {
      newer.release();
      throw error;
    }
    snapshot = newer;
    const theirs = el(
      "section.item.theirs",
      el(".stack", el("h3", t("Changed meanwhile")), differences(older, newer)),
    );
    form.replaceChildren(theirs, taskFields({ taskId }, draft, false));
    theirs.scrollIntoView({ block: "nearest" });
    const note = t("Your changes now sit on revision {0}. Check them, then save.", newer.task.revision);
    swap(form.closest("form").querySelector(".problems"), notice("good", note));
  }

  async function saveAsNew() {
    snapshot.release({ isSpent: true });
    snapshot = { ...snapshot, task: { ...snapshot.task, revision: null }, headers: undefined };
    form.closest("form").requestSubmit();
  }

  async function staleError() {
    const { tasks } = await api("/task-overview", { query: { task_id: taskId } });
    if (!tasks.length) {
      const remedy = can("task.create") && button(t("Create it again"), saveAsNew);
      return Object.assign(Error(t("This task was deleted meanwhile. Your draft is kept.")), { remedy });
    }
    const message =
      tasks[0].revision === snapshot.task.revision
        ? t("This editing session has expired, or the schedules were changed. Your draft is kept.")
        : t("This task was changed meanwhile. Your draft is kept.");
    return Object.assign(Error(message), {
      remedy: button(t("Load the latest and keep my changes"), catchUp),
    });
  }

  async function save() {
    try {
      await put(taskId, snapshot, draft);
      snapshot.release({ isSpent: true });
    } catch (error) {
      throw STALE_CODES.includes(error.code) ? await staleError() : error;
    }
  }

  const isChanged = () => !same(draft, draftOf(snapshot));
  await formDialog(t("Edit {0}", task.name), form, t("Save"), save, { look: "wide", isChanged });
  snapshot.release();
}
