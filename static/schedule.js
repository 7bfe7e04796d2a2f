// Common schedules as patterns and in words. Any other stays as written: no reading is better than a wrong one.
import { language, listOf, t } from "./i18n.js";

const NAMED = {
  "@hourly": "0 * * * *",
  "@daily": "0 0 * * *",
  "@weekly": "0 0 * * 0",
  "@monthly": "0 0 1 * *",
};
const DAY_NAMES = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

export const twoDigits = (number) => `${number}`.padStart(2, "0");

// 0 is Sunday, as 1 January 2023 was.
export const weekdayName = (day, weekday = "long") =>
  new Date(2023, 0, 1 + day).toLocaleString(language, { weekday });

// The values of a field such as 1,3-5, in order. Null for any other form.
function valuesOf(field, least, most) {
  const values = new Set();
  for (const part of field.split(",")) {
    if (!/^\d+(-\d+)?$/.test(part)) return null;
    const [from, to = from] = part.split("-").map(Number);
    if (from < least || to > most || from > to) return null;
    for (let value = from; value <= to; value++) values.add(value);
  }
  return [...values].sort((one, other) => one - other);
}

// Monday first. Both 0 and 7 are Sunday.
function weekdaysOf(field) {
  const numbered = field.replace(/[a-z]+/g, (name) =>
    DAY_NAMES.includes(name) ? DAY_NAMES.indexOf(name) : name,
  );
  const given = valuesOf(field === "*" ? "0-6" : numbered, 0, 7)?.map((day) => day % 7);
  return given && [1, 2, 3, 4, 5, 6, 0].filter((day) => given.includes(day));
}

// Only a step that divides its cycle is regular: */7 starts again each hour.
function stepOf(field, cycle) {
  const step = field === "*" ? 1 : Number(field.match(/^[*0]\/(\d+)$/)?.[1]);
  return cycle % step === 0 ? step : null;
}

function intervalPattern(minuteField, hourField) {
  const everyMinutes = stepOf(minuteField, 60);
  if (everyMinutes && hourField === "*") return { kind: "minutes", step: everyMinutes };
  const hours = /^\d+-\d+$/.test(hourField) && valuesOf(hourField, 0, 23);
  if (everyMinutes && hours) return { kind: "window", step: everyMinutes, hours };
  const everyHours = stepOf(hourField, 24);
  const minutes = valuesOf(minuteField, 0, 59);
  return everyHours && minutes?.length === 1 ? { kind: "hours", step: everyHours, minute: minutes[0] } : null;
}

// Gives { kind, ... }, where the kind is seconds, minutes, window, hours, days or monthly; or null.
export function patternOf(expression) {
  const text = expression.trim().toLowerCase();
  const fields = (text.startsWith("@") ? (NAMED[text] ?? "") : text).replaceAll("?", "*").split(/\s+/);
  const second = fields.length === 6 ? fields.shift() : "0";
  const [minuteField, hourField, dateField, monthField, dayField] = fields;
  if (fields.length !== 5 || monthField !== "*") return null;
  if (second !== "0") {
    const step = fields.every((field) => field === "*") && stepOf(second, 60);
    return step ? { kind: "seconds", step } : null;
  }
  const interval = dateField === "*" && dayField === "*" && intervalPattern(minuteField, hourField);
  if (interval) return interval;

  const minutes = valuesOf(minuteField, 0, 59);
  const hours = valuesOf(hourField, 0, 23);
  if (minutes?.length !== 1 || !hours || hours.length > 4) return null;
  const times = hours.map((hour) => `${twoDigits(hour)}:${twoDigits(minutes[0])}`);
  const days = dateField === "*" && weekdaysOf(dayField);
  if (days) return { kind: "days", days, times };
  const dates = dayField === "*" && valuesOf(dateField, 1, 31);
  return dates && dates.length <= 4 ? { kind: "monthly", dates, times } : null;
}

const minuteWords = (step) => (step === 1 ? t("Every minute") : t("Every {0} minutes", step));

function dayWords(days, times) {
  if (days.length === 7) return t("Every day at {0}", times);
  if (days.join() === "1,2,3,4,5") return t("Weekdays at {0}", times);
  return t("Every {0} at {1}", listOf(days.map((day) => weekdayName(day))), times);
}

export function cronWords(expression) {
  const { kind, step, minute, hours, days, dates, times } = patternOf(expression) ?? {};
  switch (kind) {
    case "seconds":
      return step === 1 ? t("Every second") : t("Every {0} seconds", step);
    case "minutes":
      return minuteWords(step);
    case "window":
      return `${minuteWords(step)}, ${twoDigits(hours[0])}:00–${twoDigits(hours.at(-1))}:${twoDigits(60 - step)}`;
    case "hours":
      if (step === 1) return t("Every hour at :{0}", twoDigits(minute));
      return t("Every {0} hours at :{1}", step, twoDigits(minute));
    case "days":
      return dayWords(days, listOf(times));
    case "monthly":
      return t("Monthly on day {0} at {1}", listOf(dates), listOf(times));
    default:
      return null;
  }
}

export function eventWords(event) {
  if (event.startsWith("after:")) return t("After {0} succeeds", event.slice("after:".length));
  return event === "boot" ? t("At boot") : t("On event {0}", event);
}

export function triggerWords({ config: { event, taskId, expression } }) {
  if (expression === undefined) return eventWords(event ?? `after:${taskId}`);
  return cronWords(expression) ?? expression;
}
