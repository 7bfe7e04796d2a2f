"use strict";
"require view";
"require dom";
"require ui";
"require edgeconsole";

const { button, fixedWidth, notice, paragraph, request, section, showFailure, troubles } = edgeconsole;

const ROW = "display: flex; gap: 0.75em; padding: 0.6em 0; border-top: 1px solid rgba(128, 128, 128, 0.3)";

// For each state, its words and whether it is a warning.
const stateWords = () => ({
  cron: [_("Left to cron"), false],
  lent: [_("Cron runs this line until the service starts"), false],
  running: [_("edgeconsole runs it, as the task %s"), false],
  edited: [_("Replaced by the task %s, which has been edited"), false],
  unknown: [_("Taken over"), false],
  twice: [_("It runs twice: in cron, and as the task %s"), true],
  cron_stopped: [_("Nothing runs it: cron is stopped"), true],
  stopped: [_("Nothing runs it: the service is stopped"), true],
  disabled: [_("Nothing runs it: its task is disabled or gone"), true],
  paused: [_("Nothing runs it: its task is paused"), true],
});

function whoRuns({ state, taskId }) {
  const [words, isWarning] = stateWords()[state];
  return isWarning ? E("strong", [`⚠ ${words.format(taskId)}`]) : words.format(taskId);
}

function jobRow(job) {
  const tick = E("input", {
    type: "checkbox",
    value: job.line,
    checked: job.isSuggested || null,
    style: "flex: none",
  });
  const text = E("div", { style: "min-width: 0; overflow-wrap: anywhere" }, [
    fixedWidth(`${job.schedule} ${job.command}`),
    E("div", [whoRuns(job)]),
    ...job.notes.map((note) => E("div", [E("em", [note])])),
  ]);
  return E("label", { style: ROW }, job.isOurs ? [text] : [tick, text]);
}

const titled = (title, ...children) => section(E("h3", [title]), ...children);

function listing(words, ids) {
  return ids.length ? [notice("warning", paragraph(words.format(ids.join(", "))))] : [];
}

const buttonRow = (...buttons) =>
  E(
    "div",
    { class: "right" },
    buttons.flatMap((each) => [each, " "]),
  );

// `act` gives the nodes that say what it did. They show in a dialog, since the page may be screens long.
async function move(page, act) {
  ui.showModal(_("Crontab"), [E("p", { class: "spinning" }, [_("Moving the jobs…")])]);
  const outcome = await act().catch((error) => [notice("warning", paragraph(error.message))]);
  await draw(page).catch(showFailure);
  const link = E("a", { class: "btn cbi-button", href: L.url("admin/services/edgeconsole/console") }, [
    _("Open the console"),
  ]);
  ui.showModal(_("Crontab"), [...outcome, buttonRow(button(_("Close"), "neutral", ui.hideModal), link)]);
}

function withCron(page, { jobs, digest, isServed }) {
  const rows = E("div", jobs.filter(({ isOurs }) => !isOurs).map(jobRow));
  async function takeOver() {
    if (!rows.querySelector(":checked")) throw Error(_("Tick the jobs to take over."));
    const skip = [...rows.querySelectorAll("input:not(:checked)")].map(({ value }) => Number(value));
    await request("box/crontab/take-over", { digest, skip });
    return [paragraph(_("edgeconsole now runs these jobs in place of cron."))];
  }
  const action = button(_("Take over"), "action important", () => move(page, takeOver), {
    disabled: !isServed || null,
  });
  return rows.hasChildNodes() && titled(_("With cron"), rows, action);
}

function takenOver(page, { jobs, canHandBack }) {
  const ours = jobs.filter(({ isOurs }) => isOurs);
  const idsWhere = (fact) => ours.filter((job) => job[fact]).map(({ taskId }) => taskId);
  async function handBack() {
    await request("box/crontab/hand-back", {});
    return [paragraph(_("Cron has its lines back, and their tasks are disabled."))];
  }
  function ask() {
    ui.showModal(_("Hand back to cron"), [
      paragraph(_("Cron gets every line back as it was, and their tasks are disabled.")),
      ...listing(_("You switched these off, but cron will run them again: %s"), idsWhere("isOff")),
      ...listing(_("Cron will run the old lines, without your edits to: %s"), idsWhere("isEdited")),
      buttonRow(
        button(_("Cancel"), "neutral", ui.hideModal),
        button(_("Hand back"), "negative", () => move(page, handBack)),
      ),
    ]);
  }
  return (
    canHandBack &&
    titled(_("Taken over"), ...ours.map(jobRow), button(_("Hand back to cron"), "negative", ask))
  );
}

function leftOut({ skipped }) {
  const rows = skipped.map(({ line, reason }) => paragraph(_("Line %d: %s").format(line, reason)));
  return rows.length > 0 && titled(_("Cannot be taken over"), ...rows);
}

async function draw(page) {
  const crontab = await request("box/crontab");
  const parts = [withCron(page, crontab), takenOver(page, crontab), leftOut(crontab)].filter(Boolean);
  dom.content(page, [
    ...troubles({ isStopped: !crontab.isServed, problem: crontab.problem }),
    ...listing(
      _("These tasks are still enabled, although their lines are gone. Switch them off in the console: %s"),
      crontab.orphans,
    ),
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
