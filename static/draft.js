// A draft is a task as the editor's fields hold it. Saving lays only its changes over the snapshot.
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

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// Past 2^53 a browser rounds integers as it reads them, and would save them changed.
export const isExact = (value) =>
  typeof value === "number"
    ? Math.abs(value) <= Number.MAX_SAFE_INTEGER
    : typeof value !== "object" || Object.values(value ?? {}).every(isExact);

// An argument that a line cannot show is written as a JSON string. Any other line is the argument itself.
const needsQuotes = (argument) =>
  !argument.trim() || /[\0-\x1f]/.test(argument) || fromLine(argument) !== argument;
const toLine = (argument) => (needsQuotes(argument) ? JSON.stringify(argument) : argument);

function fromLine(line) {
  try {
    const argument = JSON.parse(line);
    return typeof argument === "string" && toLine(argument) === line ? argument : line;
  } catch {
    return line;
  }
}

export function draftOf({ task, triggers }) {
  const { command, timeoutMs, retries, environment = [] } = task.spec.config;
  return structuredClone({
    name: task.name,
    description: task.description ?? "",
    enabled: task.enabled,
    kind: command.kind,
    file: command.file ?? "",
    args: (command.args ?? []).map(toLine).join("\n"),
    script: command.command ?? "",
    timeout: timeoutMs ? `${timeoutMs / 1000}` : "",
    retries: `${retries ?? ""}`,
    environment,
    triggers: triggers.map(({ triggerId, spec, enabled }) => ({ triggerId, spec, enabled })),
  });
}

export function bodyOf(snapshot, draft) {
  const before = draftOf(snapshot);
  const changed = (key) => !same(before[key], draft[key]);
  const { revision, kind, spec, labels } = snapshot.task;
  const config = structuredClone(spec.config);
  if (changed("kind")) for (const key of ["file", "args", "command", "shell"]) delete config.command[key];
  Object.assign(
    config.command,
    { kind: draft.kind },
    draft.kind === "shell"
      ? { command: draft.script }
      : { file: draft.file, args: draft.args.split("\n").filter(Boolean).map(fromLine) },
  );
  if (changed("timeout")) config.timeoutMs = draft.timeout ? Math.round(draft.timeout * 1000) : undefined;
  if (changed("retries")) config.retries = draft.retries ? +draft.retries : undefined;
  if (changed("environment")) config.environment = draft.environment;
  return {
    expectedRevision: revision,
    name: draft.name,
    description: draft.description || undefined,
    kind,
    spec: { ...spec, config },
    labels,
    enabled: draft.enabled,
    triggers: changed("triggers") ? draft.triggers : undefined,
  };
}

// Three-way, key by key, so that only what the user changed overrides another person's change.
function merge(base, mine, theirs) {
  if (same(base, mine)) return theirs;
  const isAlike = (side) =>
    side?.constructor === Object && side.kind === mine.kind && side.schema === mine.schema;
  if (![mine, base, theirs].every(isAlike)) return mine;
  return Object.fromEntries(
    Object.keys({ ...theirs, ...mine }).map((key) => [key, merge(base[key], mine[key], theirs[key])]),
  );
}

function mergeItems(key, base, mine, theirs) {
  const find = (items, item) => items.find((other) => other[key] === item[key]);
  return [
    ...theirs.map((item) => merge(find(base, item), find(mine, item), item)),
    ...mine.map((item) => !find(theirs, item) && merge(find(base, item), item)),
  ].filter(Boolean);
}

// Moves the user's changes from the snapshot they were made on to a newer one.
export function rebase(draft, older, newer) {
  const [base, theirs] = [older, newer].map(draftOf);
  const merged = {};
  for (const key in theirs) merged[key] = merge(base[key], draft[key], theirs[key]);
  // A changed command moves whole: the user's arguments mean nothing to another person's program.
  const inUse = draft.kind === "shell" ? ["kind", "script"] : ["kind", "file", "args"];
  const author = inUse.some((key) => base[key] !== draft[key]) ? draft : theirs;
  for (const key of ["kind", "file", "args", "script"]) merged[key] = author[key];
  merged.environment = mergeItems("name", base.environment, draft.environment, theirs.environment);
  merged.triggers = mergeItems("triggerId", base.triggers, draft.triggers, theirs.triggers);
  return merged;
}
