// The project's scripts. As with a task, reading one takes an approval and gives a lease; saving takes another.
import { api, queryString, session } from "./api.js";
import { approved, hold } from "./approval.js";
import { command, formDialog, openDialog } from "./dialog.js";
import { button, el, empty, header, notice, pair, swap, table, toast } from "./dom.js";
import { bound, field, fieldError } from "./fields.js";
import { t } from "./i18n.js";
import { changedRanges, mergeLines } from "./merge.js";
import { pagedList } from "./place.js";
import { dateTime } from "./time.js";

const PAGE_SIZE = 50;

function onServer(words) {
  return command(
    `edgeconsole ${words}${session.project === "default" ? "" : ` --project ${session.project}`}`,
  );
}

// Gives the script's `content` and `path`, with the `headers` of its lease and a function to `release` that.
async function borrow(name) {
  const address = `/scripts/authoring${queryString({ name })}`;
  const { content, path, lease } = await approved(t("Read {0}", name), address, { method: "POST" });
  const headers = { "x-qinglong-task-authoring-lease": lease };
  return { content: forTextBox(content), path, headers, release: hold(address, headers) };
}

// A text box would turn every carriage return into a line feed. The server keeps untouched lines as they are.
const forTextBox = (content) => content.replaceAll("\r\n", "\n").replaceAll("\r", "␍");

// As `changedRanges` gives them, with the `old` lines of each. The ends that stay the same are not compared.
function changesOf(before, after) {
  const old = before.split("\n");
  const lines = after.split("\n");
  const most = Math.min(old.length, lines.length);
  let first = 0;
  let last = 0;
  while (first < most && old[first] === lines[first]) first += 1;
  while (first + last < most && old.at(-1 - last) === lines.at(-1 - last)) last += 1;
  const middle = (all) => all.slice(first, all.length - last);
  return changedRanges(middle(old), middle(lines)).map((range) => {
    const [start, end] = [first + range.start, first + range.end];
    return { start, end, lines: range.lines, old: old.slice(start, end) };
  });
}

const difference = ({ start, old, lines }) =>
  el(
    ".diff",
    el("small", t("Line {0}", start + 1)),
    old.map((line) => el("del", `− ${line}`)),
    lines.map((line) => el("ins", `+ ${line}`)),
  );

// Without a name, it makes a new script.
async function edit({ name = "", subscription }) {
  let opened = name ? await borrow(name) : { content: "" };
  const draft = { name, content: opened.content };
  const shown = el(".stack");
  const isChanged = () => draft.content !== opened.content;
  const changes = () => changesOf(opened.content, draft.content);
  function showChanges() {
    swap(shown, name && isChanged() && [el("h3", t("Your changes")), changes().map(difference)]);
  }
  let timer;
  // Comparing a long script takes too long for each key.
  function changed() {
    clearTimeout(timer);
    timer = setTimeout(showChanges, 200);
  }
  const box = bound("textarea.mono", draft, "content", { rows: 3, wrap: "off", changed });

  async function catchUp() {
    const newer = await borrow(name);
    opened.release({ isSpent: true }); // The new lease has replaced it.
    draft.content = mergeLines(opened.content, draft.content, newer.content, ({ mine }) => mine);
    box.value = draft.content;
    opened = newer;
    changed();
    swap(box.form.querySelector(".problems"), notice("good", t("Check your changes, then save.")));
  }

  async function save() {
    if (name && !isChanged()) return;
    const edited = name ? { name, changes: changes().map(({ old, ...change }) => change) } : { ...draft };
    try {
      await approved(t("Save {0}", draft.name), "/scripts", {
        method: "PUT",
        body: edited,
        headers: opened.headers,
        stamp: ({ id }) => ({ mutationId: id }),
      });
    } catch (error) {
      if (error.reason === "script_exists") throw fieldError("name", t("A script with this name exists."));
      if (error.reason === "bad_script_name")
        throw fieldError("name", t("Give a name such as net/check.sh."));
      if (error.code === "request_body_too_large")
        throw Error(t("Save fewer changes at a time, or use edgeconsole script on the server."));
      if (error.code !== "task_authoring_lease_rejected") throw error;
      const message = t("The script was changed meanwhile, or this session has expired. Your draft is kept.");
      throw Object.assign(Error(message), {
        remedy: button(t("Load the latest and keep my changes"), catchUp),
      });
    }
    opened.release?.({ isSpent: true });
    toast(t("Saved {0}.", draft.name));
  }

  const fields = [
    !name && field(t("Name"), bound("input.mono", draft, "name", { required: true, autofocus: true })),
    subscription &&
      notice("warn", t("Once you change it, subscription {0} no longer updates it.", subscription)),
    field(t("Script"), box, opened.path),
    shown,
  ];
  await formDialog(name || t("New script"), fields, t("Save"), save, { look: "wide", isChanged });
  opened.release?.();
}

async function open({ name, subscription }) {
  try {
    await edit({ name, subscription });
  } catch (error) {
    if (error.code !== "script_not_editable") throw error;
    const why = el("p", t("This file is too large for the page, or is not text. Edit it on the server:"));
    openDialog(name, el(".body", why, onServer(`script edit '${name.replaceAll("'", "'\\''")}'`)));
  }
}

function subscriptionNotice({ name, isFailing, isWaiting }) {
  const words = isFailing
    ? t("Subscription {0} cannot update.", name)
    : t("An update of {0} waits for your yes.", name);
  const how = onServer(`subscription ${isFailing ? "show" : "approve"} ${name}`);
  return (isFailing || isWaiting) && notice(isFailing ? "bad" : "warn", el("p", words), how);
}

export default function scriptList({ refresh }) {
  const notices = el(".stack");
  const search = el("input.search", {
    type: "search",
    "aria-label": t("Search"),
    placeholder: t("Search"),
    oninput: refresh,
  });

  async function fetchPage(after) {
    const page = await api("/scripts", { query: { limit: PAGE_SIZE, search: search.value.trim(), after } });
    swap(notices, page.subscriptions.map(subscriptionNotice));
    return { items: page.scripts, next: page.next };
  }

  function row({ name, size, changedAtMs, subscription }) {
    const origin = subscription && t("From subscription {0}", subscription);
    const facts = [dateTime(changedAtMs), `${Math.ceil(size / 1024)} KiB`, origin].filter(Boolean);
    const attributes = { "aria-label": t("Open {0}", name), "data-key": name };
    return [
      pair(el("b.mono", name), facts.join(" · ")),
      el(
        ".row",
        button(t("Open"), () => open({ name, subscription }).finally(refresh), attributes),
      ),
    ];
  }

  function draw(scripts) {
    if (scripts.length) return table("scripts", [t("Name"), ""], scripts.map(row));
    return empty(search.value ? t("No script matches") : t("No scripts yet"));
  }

  const list = pagedList({ pageSize: PAGE_SIZE, fetchPage, draw });
  const create = button(t("New script"), () => edit({}).finally(refresh), { look: "primary" });
  const subtitle = t("Files for tasks to run. They are part of every backup.");
  return {
    nodes: [header(t("Scripts"), subtitle, refresh, create), notices, search, list.node],
    update: list.update,
  };
}
