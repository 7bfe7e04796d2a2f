// Common schedules in words. Any other stays as written: no reading is better than a wrong one.
import { language, t } from "./i18n.js";

const NAMED = {
  "@hourly": "0 * * * *",
  "@daily": "0 0 * * *",
  "@weekly": "0 0 * * 0",
  "@monthly": "0 0 1 * *",
};
const DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

const numbers = (field) => /^\d+(,\d+){0,3}$/.test(field) && field.split(",").map(Number);
const list = (items) => new Intl.ListFormat(language).format(items.map(String));
const weekday = (day) => new Date(2023, 0, 1 + day).toLocaleString(language, { weekday: "long" });
const pad = (number) => `${number}`.padStart(2, 0);

// */7 is not "every 7 minutes": it starts again each hour.
function step(field, cycle) {
  const size = field === "*" ? 1 : +field.match(/^[*0]\/(\d+)$/)?.[1];
  return cycle % size === 0 && size;
}

export function cronWords(expression) {
  const fields = (NAMED[expression] ?? expression).toLowerCase().replaceAll("?", "*").trim().split(/\s+/);
  const second = fields.length === 6 ? fields.shift() : "0";
  const [minute, hour, date, month, day] = fields;
  if (fields.length !== 5 || month !== "*") return;
  const daily = date + day === "**";
  if (second !== "0") {
    const seconds = daily && minute + hour === "**" && step(second, 60);
    return seconds === 1 ? t("Every second") : seconds && t("Every {0} seconds", seconds);
  }
  const minutes = daily && step(minute, 60);
  const every = minutes > 1 ? t("Every {0} minutes", minutes) : t("Every minute");
  const [, from, to] = hour.match(/^(\d+)-(\d+)$/) ?? [];
  if (minutes)
    return hour === "*" ? every : from && `${every}, ${pad(from)}:00–${pad(to)}:${pad(60 - minutes)}`;
  if (!/^\d+$/.test(minute)) return;
  const hours = daily && step(hour, 24);
  if (hours > 1) return t("Every {0} hours at :{1}", hours, pad(minute));
  if (hours) return t("Every hour at :{0}", pad(minute));
  if (!numbers(hour)) return;
  const times = list(numbers(hour).map((value) => `${pad(value)}:${pad(minute)}`));
  if (daily) return t("Every day at {0}", times);
  if (day === "*") return numbers(date) && t("Monthly on day {0} at {1}", list(numbers(date)), times);
  if (date !== "*") return;
  const days = day.replace(/[a-z]+/g, (name) => DAYS.indexOf(name));
  if (days === "1-5") return t("Weekdays at {0}", times);
  return numbers(days) && t("Every {0} at {1}", list(numbers(days).map(weekday)), times);
}

export function triggerWords({ config: { event, expression, timezone } }, serverZone) {
  if (event) return event === "boot" ? t("At boot") : t("On event {0}", event);
  const words = cronWords(expression) || expression;
  return ["local", serverZone].includes(timezone) ? words : `${words} (${timezone})`;
}
