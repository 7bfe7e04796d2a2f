// Choosing a label to filter the tasks by. Labels are part of definitions, so reading them takes an approval.
import { session } from "./api.js";
import { approved } from "./approval.js";
import { openDialog } from "./dialog.js";
import { button, el } from "./dom.js";
import { t } from "./i18n.js";

// By user and project, for as long as the page is open.
const read = new Map();
const reader = () => `${session.me.user} ${session.project}`;

// For the button beside the search box, which a phone has little room for.
const shortened = (text) => ([...text].length > 12 ? `${[...text].slice(0, 11).join("")}…` : text);

async function fetchLabels() {
  const { labels } = await approved(t("Read the tasks' labels"), "/task-labels", { method: "POST" });
  read.set(reader(), labels);
  session.labelTexts ??= {};
  for (const { handle, text } of labels) session.labelTexts[handle] = shortened(text);
  return labels;
}

// Resolves to the chosen label's handle, to "" for any label, or to `current` if the user backs out.
export async function chooseLabel(current) {
  let chosen = current;
  const choices = el(".row.links");

  function choice(text, handle) {
    function choose() {
      chosen = handle;
      dialog.close();
    }
    return button(text, choose, { look: handle === current ? "primary" : "" });
  }

  function draw(labels) {
    const buttons = labels.map(({ text, tasks, handle }) => choice([text, el("span", `(${tasks})`)], handle));
    const none = el("p", t("No task has a label. Give one with edgeconsole task edit ID --label NAME."));
    choices.replaceChildren(choice(t("Any label"), ""), ...(labels.length ? buttons : [none]));
  }

  // A filter can be dropped without an approval, as after a reload.
  const known = read.get(reader());
  if (current && !known) return "";
  draw(known ?? (await fetchLabels()));
  const again = button(t("Read them again"), async () => draw(await fetchLabels()));
  const dialog = openDialog(t("Labels"), [el(".body", choices), el(".problems"), el("footer", again)]);
  await dialog.closed;
  return chosen;
}
