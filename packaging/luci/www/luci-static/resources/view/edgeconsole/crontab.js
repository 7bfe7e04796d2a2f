"use strict";
"require view";
"require dom";
"require ui";
"require edgeconsole";

const { button, fixedWidth, notice, paragraph, request, section, showFailure, troubles } = edgeconsole;

const ROW = "display: flex; gap: 0.75em; padding: 0.6em 0; border-top: 1px solid rgba(128, 128, 128, 0.3)";

function whoRuns({ taken, enabled, isLent, taskId }, { isServed, problem }) {
  if (!isServed && isLent) return _("Cron has it until the service starts");
  if (!isServed && taken) return _("Nothing runs it: the service is stopped");
  if (!taken && enabled && isServed) return _("Left to cron, but the task %s runs it too").format(taskId);
  if (!taken) return _("Left to cron");
  if (problem) return _("Taken over");
  if (!enabled) return _("Nothing runs it: its task is disabled or gone");
  return _("edgeconsole runs it, as the task %s").format(taskId);
}

function jobRow(job, crontab) {
  const tick = E("input", {
    type: "checkbox",
    value: job.line,
    checked: job.isSuggested || null,
    style: "flex: none",
  });
  const text = E("div", { style: "min-width: 0; overflow-wrap: anywhere" }, [
    fixedWidth(`${job.schedule} ${job.command}`),
    E("div", [whoRuns(job, crontab)]),
    ...job.notes.map((note) => E("div", [E("em", [note])])),
  ]);
  return E("label", { style: ROW }, job.taken ? [text] : [tick, text]);
}

const titled = (title, ...children) => section(E("h3", [title]), ...children);

// `act` gives the paragraphs that say what it did.
async function move(page, act) {
  ui.showModal(_("Crontab"), [E("p", { class: "spinning" }, [_("Moving the jobs…")])]);
  const outcome = await act().then(
    (done) => notice("success", ...done),
    (error) => notice("warning", paragraph(error.message)),
  );
  await draw(page, outcome).catch(showFailure);
  ui.hideModal();
}

function withCron(page, crontab) {
  const { jobs, digest, isServed } = crontab;
  const rows = E(
    "div",
    jobs.filter(({ taken }) => !taken).map((job) => jobRow(job, crontab)),
  );
  async function takeOver() {
    if (!rows.querySelector(":checked")) throw Error(_("Tick the jobs to take over."));
    const skip = [...rows.querySelectorAll("input:not(:checked)")].map(({ value }) => Number(value));
    await request("box/crontab/take-over", { digest, skip });
    const link = E("a", { class: "btn cbi-button", href: L.url("admin/services/edgeconsole/console") }, [
      _("Open the console"),
    ]);
    return [paragraph(_("edgeconsole now runs these jobs in place of cron.")), link];
  }
  const action = button(_("Take over"), "action important", () => move(page, takeOver), {
    disabled: !isServed || null,
  });
  return rows.hasChildNodes() && titled(_("With cron"), rows, action);
}

function takenOver(page, crontab) {
  const { jobs, takenLines } = crontab;
  async function handBack() {
    const { edited, stillEnabled } = await request("box/crontab/hand-back", {});
    const warning = (words, ids) => ids.length > 0 && words.format(ids.join(", "));
    return [
      _("Cron has its lines back, and their tasks are disabled."),
      warning(_("Cron runs the old lines, without the edits made to: %s"), edited),
      warning(_("These tasks stay enabled, as their lines were changed or removed: %s"), stillEnabled),
    ]
      .filter(Boolean)
      .map(paragraph);
  }
  const rows = jobs.filter(({ taken }) => taken).map((job) => jobRow(job, crontab));
  const action = button(_("Hand back to cron"), "negative", () => move(page, handBack));
  return takenLines > 0 && titled(_("Taken over"), ...rows, action);
}

function leftOut({ skipped }) {
  const rows = skipped.map(({ line, reason }) => paragraph(_("Line %d: %s").format(line, reason)));
  return rows.length > 0 && titled(_("Cannot be taken over"), ...rows);
}

async function draw(page, outcome) {
  const crontab = await request("box/crontab");
  const parts = [withCron(page, crontab), takenOver(page, crontab), leftOut(crontab)].filter(Boolean);
  dom.content(page, [
    ...(outcome ? [outcome] : []),
    ...troubles({ isStopped: !crontab.isServed, problem: crontab.problem }),
    ...crontab.warnings.map((warning) => notice("warning", paragraph(warning))),
    ...(parts.length ? parts : [paragraph(_("%s has no jobs.").format(crontab.path))]),
  ]);
}

return view.extend({
  async render() {
    const page = E("div");
    const refuse = (words) => dom.content(page, notice("warning", paragraph(words)));
    if (L.hasViewPermission()) await draw(page).catch((error) => refuse(error.message));
    else refuse(_("This takes a LuCI account with write access."));
    const help = _(
      "A job of System > Scheduled Tasks that you take over becomes a task, with history and logs. Its line is commented out until you hand it back.",
    );
    return E([], [E("h2", [_("Crontab")]), E("div", { class: "cbi-map-descr" }, [help]), page]);
  },

  handleSave: null,
  handleSaveApply: null,
  handleReset: null,
});
