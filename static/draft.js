// A draft is a task as the editor's fields hold it. Saving lays only its changes over the snapshot.
import { t } from "./i18n.js";
import { mergeItems, mergeLines, mergeValues, same } from "./merge.js";
import { triggerWords } from "./schedule.js";
import { secretName, secretRef } from "./secrets.js";

export const SCHEMA = "qinglong/command@v1";

export const BLANK = {
  task: {
    revision: null,
    name: "",
    kind: "command",
    labels: {},
    enabled: true,
    spec: { schema: SCHEMA, config: { command: { kind: "shell", command: "" } } },
  },
  triggers: [],
};

// Past 2^53 a browser rounds integers as it reads them, and would save them changed.
export function isExact(value) {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  return typeof value !== "object" || Object.values(value ?? {}).every(isExact);
}

// A text that a line cannot show is written as a JSON string. Any other line is the text itself.
function toLine(text) {
  const needsQuotes =
    !text.trim() || [...text].some((character) => character < " ") || fromLine(text) !== text;
  return needsQuotes ? JSON.stringify(text) : text;
}

function fromLine(line) {
  try {
    const text = JSON.parse(line);
    return typeof text === "string" && toLine(text) === line ? text : line;
  } catch {
    return line;
  }
}

// How a stored value shows in a field, and how it is read back.
const TEXT = { show: String, read: String };
const NUMBER = { show: String, read: Number };
const SECONDS = { show: (ms) => `${ms / 1000}`, read: (text) => Math.round(text * 1000) };
const NUMBERS = {
  show: (numbers) => numbers.join(", "),
  read: (text) => (text.match(/\d+/g) ?? []).map(Number),
};
const LINES = {
  show: (texts) => texts.map(toLine).join("\n"),
  read: (text) => text.split("\n").filter(Boolean).map(fromLine),
};
const SECRET = { show: secretName, read: (name) => secretRef(name.replace(/\/$/, "")) };

// The keys of a task's config that have one field each. An empty field removes its key.
const SETTINGS = {
  workingDirectory: TEXT,
  user: TEXT,
  stdin: TEXT,
  timeoutMs: SECONDS,
  retries: NUMBER,
  overlap: TEXT,
  group: TEXT,
  jitterMs: SECONDS,
  okExit: NUMBERS,
  failOn: LINES,
  alertAfter: NUMBER,
  environmentBundleRef: SECRET,
};

export const fieldLabels = () => ({
  name: t("Name"),
  description: t("Description"),
  enabled: t("Enabled"),
  kind: t("What to run"),
  script: t("Shell text"),
  shell: t("Shell"),
  file: t("File"),
  args: t("Arguments"),
  triggers: t("Schedules"),
  workingDirectory: t("Working folder"),
  user: t("Run as"),
  stdin: t("Standard input"),
  timeoutMs: t("Timeout in seconds"),
  retries: t("Retries"),
  overlap: t("If it is still running"),
  group: t("Group"),
  jitterMs: t("Random delay in seconds"),
  okExit: t("Exit codes that mean success"),
  failOn: t("Texts that mean failure"),
  alertAfter: t("Alert after this many failures"),
  environment: t("Variables"),
  environmentBundleRef: t("Bundle of secrets"),
  labels: t("Labels"),
});

export const choiceLabels = () => ({
  kind: { shell: t("A shell command"), argv: t("A file with arguments") },
  overlap: {
    "": t("Skip a due time; other starts wait"),
    allow: t("Run beside it"),
  },
  shell: { "": "/bin/sh", "/bin/bash": "/bin/bash" },
  enabled: { true: t("Yes"), false: t("No") },
});

export function draftOf({ task, triggers }) {
  const { config } = task.spec;
  const { command = {}, environment = [] } = config;
  const draft = {
    name: task.name,
    description: task.description ?? "",
    enabled: task.enabled,
    kind: command.kind,
    script: command.command ?? "",
    shell: command.shell === "/bin/sh" ? "" : (command.shell ?? ""),
    file: command.file ?? "",
    args: LINES.show(command.args ?? []),
    triggers: triggers.map(({ triggerId, spec, enabled }) => ({ triggerId, spec, enabled })),
    environment,
    labels: Object.entries(task.labels).map(([name, value]) => ({ name, value })),
  };
  for (const [key, { show }] of Object.entries(SETTINGS)) draft[key] = key in config ? show(config[key]) : "";
  if (draft.overlap !== "allow") draft.overlap = ""; // The default has two names, forbid and skip.
  return structuredClone(draft);
}

function commandOf(stored, draft) {
  const { kind, file, args, command, shell, ...ownKeys } = stored;
  if (draft.kind === "argv")
    return { kind: "argv", file: draft.file, args: LINES.read(draft.args), ...ownKeys };
  return { kind: "shell", command: draft.script, shell: draft.shell || undefined, ...ownKeys };
}

export function bodyOf(snapshot, draft) {
  const before = draftOf(snapshot);
  const isChanged = (key) => !same(before[key], draft[key]);
  const { revision, kind, spec } = snapshot.task;
  const config = { ...spec.config, command: commandOf(spec.config.command, draft) };
  for (const [key, { read }] of Object.entries(SETTINGS)) {
    if (isChanged(key)) config[key] = draft[key] ? read(draft[key]) : undefined;
  }
  if (isChanged("environment")) config.environment = draft.environment;
  return structuredClone({
    expectedRevision: revision,
    name: draft.name,
    description: draft.description || undefined,
    kind,
    spec: { ...spec, config },
    labels: Object.fromEntries(draft.labels.map(({ name, value }) => [name, value])),
    enabled: draft.enabled,
    triggers: revision === null || isChanged("triggers") ? draft.triggers : undefined,
  });
}

function triggerText({ spec, enabled }) {
  const { expression, timezone, misfirePolicy } = spec.config;
  return [
    triggerWords(spec),
    expression && `${expression} (${timezone})`,
    misfirePolicy === "fire_once" && t("Catch up after a missed time"),
    !enabled && t("Disabled"),
  ]
    .filter(Boolean)
    .join(" · ");
}

// A draft's value, or a part of it, as lines of text.
export function valueText(key, value) {
  if (value === undefined) return "";
  if (Array.isArray(value)) return value.map((item) => valueText(key, item)).join("\n");
  if (typeof value !== "object") return choiceLabels()[key]?.[value] ?? `${value}`;
  if (key === "triggers") return triggerText(value);
  if (value.secretRef) return `${value.name} = ${t("the secret {0}", secretName(value.secretRef))}`;
  return `${value.name} = ${value.value}`;
}

// A map from each field's label to its text, for showing differences.
export function describe(snapshot) {
  const { schema, config } = snapshot.task.spec;
  // The keys of another schema may mean anything.
  const isCommand = schema === SCHEMA;
  const draft = draftOf(
    isCommand ? snapshot : { ...snapshot, task: { ...snapshot.task, spec: { config: {} } } },
  );
  const texts = Object.entries(fieldLabels()).map(([key, label]) => [
    label,
    draft[key] === "" ? "" : valueText(key, draft[key]),
  ]);
  const isShown = (key) => isCommand && (key in SETTINGS || key === "command" || key === "environment");
  const others = Object.entries(config).filter(([key]) => !isShown(key));
  const otherText = others.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join("\n");
  return new Map([...texts, [t("Other settings"), otherText]]);
}

const COMMAND_KEYS = { shell: ["script", "shell"], argv: ["file", "args"] };
const ITEM_KEYS = { environment: "name", labels: "name", triggers: "triggerId" };
const MULTILINE_KEYS = ["description", "script", "args", "stdin", "failOn"];

// The parts of a command that are in use. One's arguments mean nothing to another's shell text.
function commandInUse(draft) {
  const unused = { script: "", shell: "", file: "", args: "" };
  const used = COMMAND_KEYS[draft.kind].map((key) => [key, draft[key]]);
  return { kind: draft.kind, ...unused, ...Object.fromEntries(used) };
}

// Moves the user's changes from the snapshot that they were made on to a newer one.
// For each clash, `choose({ key, mine, theirs })` gets two texts, and says "mine" or "theirs".
export function rebase(draft, older, newer, choose) {
  const sides = [draftOf(older), { ...draft, ...commandInUse(draft) }, draftOf(newer)];
  const resolver =
    (key, toText = (value) => valueText(key, value)) =>
    (clash) =>
      clash[choose({ key, mine: toText(clash.mine), theirs: toText(clash.theirs) })];

  const merged = {};
  const commands = sides.map(commandInUse);
  if (new Set(commands.map(({ kind, file }) => kind + file)).size > 1) {
    const toText = ({ script, file, args }) => script || `${file}\n${args}`;
    Object.assign(merged, mergeValues(...commands, resolver("kind", toText)));
  }
  for (const key of Object.keys(draft).filter((name) => !(name in merged))) {
    const values = sides.map((side) => side[key]);
    if (key in ITEM_KEYS) merged[key] = mergeItems(ITEM_KEYS[key], ...values, resolver(key));
    else if (MULTILINE_KEYS.includes(key)) merged[key] = mergeLines(...values, resolver(key));
    else merged[key] = mergeValues(...values, resolver(key));
  }
  return merged;
}
