// The editor's fields for when a task starts. The choices and the cron expression stay in step.
import { api, session, uuid } from "./api.js";
import { el, explain, options, swap } from "./dom.js";
import { bound, checkbox, editableList, field, suggest, suggestTasks } from "./fields.js";
import { language, t } from "./i18n.js";
import { cronWords, patternOf, weekdayName } from "./schedule.js";
import { dateTime, MINUTE, offsetAt } from "./time.js";

const CRON = "qinglong/cron@v1";
const EVENT = "edgeconsole/event@v1";
const AFTER = "edgeconsole/after@v1";

const EVENTS = [
  "run.failed",
  "run.recovered",
  "concern.raised",
  "concern.cleared",
  "order.waiting",
  "order.deadline",
  "order.failed",
  "order.no_match",
  "order.needs_person",
  "order.late_report",
  "subscription.waiting",
];
const FIRST_EXPRESSIONS = {
  minutes: "*/5 * * * *",
  hours: "0 * * * *",
  days: "0 4 * * *",
  monthly: "0 4 1 * *",
};
const TYPING_PAUSE_MS = 300;

const kindLabels = () => ({
  minutes: t("Every few minutes"),
  hours: t("Every few hours"),
  days: t("On days of the week"),
  monthly: t("Monthly"),
  cron: t("By a cron expression"),
  boot: t("At boot"),
  event: t("On an event"),
  after: t("After another task"),
});

// The pattern of an expression, if the choices here can show it.
function choicesOf(expression) {
  const { kind, step, minute, days, dates, times } = patternOf(expression) ?? {};
  if (!(kind in FIRST_EXPRESSIONS) || times?.length > 1 || dates?.length > 1) return { kind: "cron" };
  const ticks = Object.fromEntries((days ?? []).map((day) => [day, true]));
  return { kind, step, minute, ticks, date: dates?.[0], time: times?.[0] };
}

function kindOf({ schema, config }) {
  if (schema === CRON) return choicesOf(config.expression).kind;
  if (schema === AFTER) return "after";
  return config.event === "boot" ? "boot" : "event";
}

// "" while the choices are incomplete.
function expressionOf({ kind, step, minute, ticks, date, time }) {
  const every = Number(step) === 1 ? "*" : `*/${step}`;
  if (kind === "minutes") return `${every} * * * *`;
  if (kind === "hours") return minute === "" ? "" : `${minute} ${every} * * *`;
  if (!time) return "";
  const clock = time.split(":").map(Number).reverse().join(" ");
  if (kind === "monthly") return date === "" ? "" : `${clock} ${date} * *`;
  const days = Object.keys(ticks).filter((day) => ticks[day]);
  if (!days.length) return "";
  return `${clock} * * ${days.length === 7 ? "*" : days.join()}`;
}

function specFor(kind, old) {
  if (kind === "after") return { schema: AFTER, config: { taskId: "" } };
  if (kind === "boot" || kind === "event")
    return { schema: EVENT, config: { event: kind === "boot" ? "boot" : "" } };
  const config =
    old?.schema === CRON
      ? old.config
      : { expression: FIRST_EXPRESSIONS.days, misfirePolicy: "skip", timezone: "local" };
  return { schema: CRON, config: { ...config, expression: FIRST_EXPRESSIONS[kind] ?? config.expression } };
}

function choiceFields(choices, changed) {
  const input = (key, attributes) =>
    bound("input", choices, key, { required: true, path: null, changed, ...attributes });
  // Cron can only keep to an interval that divides the hour or the day.
  function interval(cycle, unit) {
    const steps = Array.from({ length: cycle }, (_, index) => index + 1).filter((step) => cycle % step === 0);
    const entries = steps.map((step) => [
      step,
      step.toLocaleString(language, { style: "unit", unit, unitDisplay: "long" }),
    ]);
    return field(t("Every"), bound("select", choices, "step", { path: null, changed }, options(entries)));
  }
  const time = () => field(t("Time"), input("time", { type: "time" }));
  const day = (number) => checkbox(weekdayName(number, "short"), choices.ticks, number, { changed });
  switch (choices.kind) {
    case "minutes":
      return interval(60, "minute");
    case "hours":
      return [
        interval(24, "hour"),
        field(t("At minute"), input("minute", { type: "number", min: 0, max: 59 })),
      ];
    case "days":
      return [
        time(),
        el(".row.chips.whole", { role: "group", "aria-label": t("Days") }, [1, 2, 3, 4, 5, 6, 0].map(day)),
      ];
    case "monthly":
      return [
        time(),
        field(
          t("Day of the month"),
          input("date", { type: "number", min: 1, max: 31 }),
          t("A month without that day is skipped."),
        ),
      ];
    default:
      return null;
  }
}

function previewLines({ expression, timezone, description, next }) {
  // `local` is the time in the schedule's zone, such as 2027-03-01T07:30:00+09:00.
  const ownOffset = ({ atMs, local }) => Date.parse(`${local.slice(0, 19)}Z`) - atMs;
  function times(zone, offsetOf) {
    const text = (due) =>
      dateTime(
        due.atMs,
        { weekday: "short", second: due.atMs % MINUTE ? "2-digit" : undefined },
        offsetOf(due),
      );
    return [
      el("small", zone),
      el(
        ".times",
        next.map((due) => el("span", text(due))),
      ),
    ];
  }
  const serverZone = t("On the server's clock ({0})", session.me.timezone);
  const differs = next.some((due) => ownOffset(due) !== offsetAt(due.atMs));
  return [
    el("b", cronWords(expression) ?? (language === "en" ? description : expression)),
    times(timezone === "local" ? serverZone : t("In {0}", timezone), ownOffset),
    differs && times(serverZone, ({ atMs }) => offsetAt(atMs)),
  ];
}

function livePreview(config) {
  const node = el(".preview.whole", { "aria-live": "polite" });
  let latest = 0;
  let typing;
  async function show() {
    latest += 1;
    const turn = latest;
    const { expression, timezone } = config;
    if (!expression || !timezone) return swap(node);
    const lines = await api("v3/schedule-preview", { body: { expression, timezone } }).then(
      previewLines,
      async (error) => el("p.bad", await explain(Object.assign(error, { isBesideField: true }))),
    );
    if (turn === latest) swap(node, lines);
  }
  function changed() {
    clearTimeout(typing);
    typing = setTimeout(() => node.isConnected && show(), TYPING_PAUSE_MS);
  }
  show();
  return { node, changed };
}

function cronFields(config, kindSelect) {
  const preview = livePreview(config);
  const choiceBox = el(".contents");
  function showChoices(choices) {
    function changed() {
      config.expression = expressionOf(choices);
      expression.value = config.expression;
      preview.changed();
    }
    kindSelect.value = choices.kind;
    choiceBox.replaceChildren(el(".contents", choiceFields(choices, changed)));
  }
  function expressionChanged() {
    showChoices(choicesOf(config.expression));
    preview.changed();
  }
  const expression = bound("input.mono", config, "expression", {
    required: true,
    changed: expressionChanged,
  });
  const zone = bound("input.mono", config, "timezone", { required: true, changed: preview.changed });
  const zones = suggest(zone, async () => ["local", ...(await api("v3/zones")).zones]);
  const policy = { catchUp: config.misfirePolicy === "fire_once" };
  function policyChanged() {
    config.misfirePolicy = policy.catchUp ? "fire_once" : "skip";
  }
  if (kindSelect.value !== "cron") showChoices(choicesOf(config.expression));
  return [
    choiceBox,
    el(
      ".columns.whole",
      field(t("Cron expression"), expression, t("minute, hour, day, month, weekday")),
      field(t("Time zone"), zone, t("Type to search. local is the server's zone.")),
    ),
    zones,
    preview.node,
    checkbox(t("Catch up after a missed time"), policy, "catchUp", { changed: policyChanged }),
  ];
}

function eventFields(config) {
  const name = bound("input.mono", config, "event", { required: true });
  return [
    field(t("Event"), name, t("One of the list, or a name of your own for edgeconsole emit.")),
    suggest(name, () => EVENTS),
  ];
}

function afterFields(config) {
  const id = bound("input.mono", config, "taskId", { required: true });
  return [
    field(t("Task to follow"), id, t("This task starts whenever that one succeeds.")),
    suggestTasks(id),
  ];
}

function triggerFields(trigger) {
  const details = el(".contents", { "data-path": "spec.config" });
  function draw() {
    const { schema, config } = trigger.spec;
    const fieldsOf = { [CRON]: cronFields, [AFTER]: afterFields, [EVENT]: eventFields }[schema];
    details.replaceChildren(el(".contents", kindSelect.value !== "boot" && fieldsOf(config, kindSelect)));
  }
  function onchange() {
    trigger.spec = specFor(kindSelect.value, trigger.spec);
    draw();
  }
  const kindSelect = el(
    "select",
    { value: kindOf(trigger.spec), onchange },
    options(Object.entries(kindLabels())),
  );
  draw();
  return el(
    ".columns.trigger",
    field(t("Starts"), kindSelect),
    details,
    checkbox(t("Active"), trigger, "enabled"),
  );
}

export function scheduleFields(triggers) {
  const add = () => ({ triggerId: uuid(), spec: specFor("days"), enabled: true });
  return editableList(t("Schedules"), "triggers", triggers, triggerFields, [[t("Add a schedule"), add]]);
}
