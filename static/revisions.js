// A task's revisions with their authors; after an approval, their differences and a rollback.
import { can } from "./api.js";
import { approved } from "./approval.js";
import { openDialog } from "./dialog.js";
import { badge, button, el, pair, toast } from "./dom.js";
import { describe } from "./draft.js";
import { t } from "./i18n.js";
import { changedRanges } from "./merge.js";
import { exactTime } from "./time.js";

const SHOWN_AT_FIRST = 5;

// A change to the schedules alone amends a revision: 3.1 follows 3.
const numberOf = ({ revision, amendment }) => (amendment ? `${revision}.${amendment}` : `${revision}`);

const heading = (entry) =>
  pair(el("b", t("Revision {0}", numberOf(entry))), `${entry.savedBy} · ${exactTime(entry.savedAtMs)}`);

const linesOf = (text = "") => (text ? text.split("\n") : []);

// What changed between two snapshots, field by field and line by line. `before` may be missing.
export function differences(before, after) {
  const older = before ? describe(before) : new Map();
  const rows = [...describe(after)].flatMap(([label, text]) => {
    const oldLines = linesOf(older.get(label));
    const lines = changedRanges(oldLines, linesOf(text)).flatMap(({ start, end, lines: added }) => [
      oldLines.slice(start, end).map((line) => el("del", `− ${line}`)),
      added.map((line) => el("ins", `+ ${line}`)),
    ]);
    return lines.length ? [el("", el("small", label), el(".diff", lines))] : [];
  });
  return rows.length ? rows : el("small", t("Nothing in the definition changed."));
}

async function showDifferences(task) {
  const path = `/tasks/${task.taskId}`;
  const { revisions } = await approved(t("Read the history of {0}", task.name), `${path}/history`, {
    method: "POST",
  });

  async function rollBack(entry) {
    const body = {
      revision: entry.revision,
      amendment: entry.amendment,
      expectedRevision: revisions[0].revision,
    };
    await approved(t("Roll {0} back to revision {1}", task.name, numberOf(entry)), `${path}/rollback`, {
      body,
    });
    toast(t("Rolled back to revision {0}.", numberOf(entry)));
    dialog.close();
  }

  const sections = revisions.map((entry, index) => {
    const label = t("Roll back to revision {0}", numberOf(entry));
    const control = index
      ? button(t("Roll back"), () => rollBack(entry), { "aria-label": label })
      : badge("good", t("Current"));
    return el(
      "li.stack",
      el(".spread", el("", heading(entry)), control),
      differences(revisions[index + 1], entry),
    );
  });
  const content = [el(".body", { tabindex: 0 }, el("ol.timeline", sections)), el(".problems")];
  const dialog = openDialog(t("History of {0}", task.name), content, { look: "wide" });
  await dialog.closed;
}

export function revisionCard(task, revisions, refresh) {
  const rows = revisions.map((entry) => el("li", heading(entry)));
  const older = rows.splice(SHOWN_AT_FIRST);
  const compare = () => showDifferences(task).finally(refresh);
  const open = document.querySelector(".revisions details")?.open;
  return el(
    "section.card.padded.stack.revisions",
    el(
      ".spread",
      el("h2", t("Revisions")),
      can("task.update") && button(t("Compare and roll back"), compare, { "data-key": "compare" }),
    ),
    el("ol.timeline", rows),
    older.length > 0 &&
      el("details", { open }, el("summary", t("{0} more", older.length)), el("ol.timeline", older)),
  );
}
