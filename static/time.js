// Times are shown by the server's clock and in its zone, since that is where the tasks run.
import { session } from "./api.js";
import { language, t } from "./i18n.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const now = () => Date.now() + session.skew;

// "-3:30" in milliseconds.
function parseSpan(text) {
  const [hours, minutes = 0, seconds = 0] = text.replace(/^[+-]/, "").split(":").map(Number);
  return (text.startsWith("-") ? -1 : 1) * (hours * HOUR + minutes * MINUTE + seconds * SECOND);
}

// The day that a POSIX rule names. Mm.w.d is weekday d of week w in month m, where week 5 is the last.
// Jn counts from 1 and skips 29 February. A bare number counts from 0.
function dayOfRule(rule, year) {
  if (rule.startsWith("M")) {
    const [month, week, weekday] = rule.slice(1).split(".").map(Number);
    const earliest = week === 5 ? Date.UTC(year, month, -6) : Date.UTC(year, month - 1, week * 7 - 6);
    return earliest + ((weekday - new Date(earliest).getUTCDay() + 7) % 7) * DAY;
  }
  if (!rule.startsWith("J")) return Date.UTC(year, 0, Number(rule) + 1);
  const day = Number(rule.slice(1));
  return day < 60 ? Date.UTC(year, 0, day) : Date.UTC(year, 2, day - 59);
}

// Browsers do not read a router's POSIX zone, such as CET-1CEST,M3.5.0,M10.5.0/3.
function posixOffset(zone, ms) {
  const [names, ...rules] = zone.split(",");
  if (rules.length !== 2) return session.me.utcOffsetMinutes * MINUTE;
  const [, winterText, summerText] = names.split(/<.*?>|[A-Z]{3,}/i);
  const winter = -parseSpan(winterText);
  const summer = summerText ? -parseSpan(summerText) : winter + HOUR;
  function moment(rule, offsetBefore) {
    const [day, time = "2"] = rule.split("/");
    return dayOfRule(day, new Date(ms).getUTCFullYear()) + parseSpan(time) - offsetBefore;
  }
  const start = moment(rules[0], winter);
  const end = moment(rules[1], summer);
  const isSummer = start < end ? ms >= start && ms < end : ms >= start || ms < end;
  return isSummer ? summer : winter;
}

// Making a formatter takes far longer than using one.
const formatters = new Map();

function formatter(locale, options) {
  const key = JSON.stringify([locale, options]);
  if (!formatters.has(key)) formatters.set(key, new Intl.DateTimeFormat(locale, options));
  return formatters.get(key);
}

// How far the server's zone is ahead of UTC at that moment.
export function offsetAt(ms) {
  const timeZone = session.me.timezone;
  try {
    const text = formatter("en", { timeZone, timeZoneName: "longOffset" }).format(ms);
    return parseSpan(text.split("GMT")[1] || "0");
  } catch {
    return posixOffset(timeZone, ms);
  }
}

// `offset` is for a time in another zone than the server's.
export function dateTime(ms, extra = {}, offset = offsetAt(ms)) {
  const year = Math.abs(ms - now()) > 180 * DAY ? "numeric" : undefined;
  const usual = {
    year,
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
  };
  return formatter(language, { ...usual, ...extra, timeZone: "UTC" }).format(ms + offset);
}

export const exactTime = (ms) => dateTime(ms, { second: "2-digit" });

// The moment at which the server's clock reads "2027-03-01T08:30".
export function fromServerClock(text) {
  const reading = Date.parse(`${text}Z`);
  return reading - offsetAt(reading - offsetAt(reading));
}

export function zoneLabel() {
  const { timezone, utcOffsetMinutes } = session.me;
  const hours = new Date(Math.abs(utcOffsetMinutes) * MINUTE).toISOString().slice(11, 16);
  const offset = `UTC${utcOffsetMinutes < 0 ? "−" : "+"}${hours}`;
  const name = /^UTC0?$/.test(timezone) ? "UTC" : `${timezone.split(",")[0]} (${offset})`;
  return t("Times are the server's: {0}", name);
}

function inLargestUnit(ms) {
  const units = Object.entries({ day: DAY, hour: HOUR, minute: MINUTE });
  const [unit, size] = units.find(([, length]) => Math.abs(ms) >= length) ?? ["second", SECOND];
  return [ms / size, unit];
}

export function relative(ms) {
  const [count, unit] = inLargestUnit(ms - now());
  const numeric = unit === "second" ? "auto" : "always";
  return new Intl.RelativeTimeFormat(language, { numeric }).format(Math.round(count), unit);
}

export function duration(ms) {
  const [count, unit] = ms < SECOND ? [ms, "millisecond"] : inLargestUnit(ms);
  return count.toLocaleString(language, { style: "unit", unit, maximumFractionDigits: 1 });
}
