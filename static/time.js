// Times are shown by the server's clock and in its zone, since that is where the tasks run.
import { session } from "./api.js";
import { language, t } from "./i18n.js";

export const now = () => Date.now() + session.skew;

const span = (text) => (parseInt(text) * 60 + (text[0] === "-" ? -1 : 1) * (text.split(":")[1] ?? 0)) * 6e4;

// Browsers do not read a router's POSIX zone, such as CET-1CEST,M3.5.0,M10.5.0/3.
function posixOffset(ms) {
  const [, winter, summer, ...rules] =
    session.me.timezone.replace(/<.*?>|[A-Z]{3,}/gi, " ").match(/^ (.+) (.*),M(.+),M(.+)/) ?? [];
  if (!winter) return session.me.utcOffsetMinutes * 6e4;
  const offsets = [-span(winter), summer ? -span(summer) : 36e5 - span(winter)];
  const [start, end] = rules.map((rule, index) => {
    const [month, week, day, time = "2"] = rule.split(/[./]/);
    const first = Date.UTC(
      new Date(ms).getUTCFullYear(),
      ...(week > 4 ? [month, -6] : [month - 1, week * 7 - 6]),
    );
    return first + ((day - new Date(first).getUTCDay() + 7) % 7) * 864e5 + span(time) - offsets[index];
  });
  return offsets[+(start < end ? ms >= start && ms < end : ms >= start || ms < end)];
}

export function dateTime(ms, extra) {
  const options = {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hourCycle: "h23",
    ...extra,
  };
  if (Math.abs(ms - now()) > 180 * 864e5) options.year = "numeric";
  const format = (at, timeZone) => new Date(at).toLocaleString(language, { timeZone, ...options });
  try {
    return format(ms, session.me.timezone);
  } catch {
    return format(ms + posixOffset(ms), "UTC");
  }
}

export function zoneLabel() {
  const { timezone, utcOffsetMinutes: offset } = session.me;
  const clock = new Date(Math.abs(offset) * 6e4).toISOString().slice(11, 16);
  const name = /^UTC0?$/.test(timezone)
    ? "UTC"
    : `${timezone.split(",")[0]} (UTC${offset < 0 ? "−" : "+"}${clock})`;
  return t("Times are the server's: {0}", name);
}

function inUnits(ms) {
  const units = [
    [864e5, "day"],
    [36e5, "hour"],
    [6e4, "minute"],
  ];
  const [size, unit] = units.find(([size]) => Math.abs(ms) >= size) ?? [1e3, "second"];
  return [ms / size, unit];
}

export function relative(ms) {
  const [count, unit] = inUnits(ms - now());
  return new Intl.RelativeTimeFormat(language, { numeric: unit === "second" ? "auto" : "always" }).format(
    Math.round(count),
    unit,
  );
}

export function duration(ms) {
  const [count, unit] = ms < 1e3 ? [ms, "millisecond"] : inUnits(ms);
  return count.toLocaleString(language, { style: "unit", unit, maximumFractionDigits: 1 });
}
