// Times are shown by the server's clock and in its zone, since that is where the tasks run.
import { session } from "./api.js";
import { language, t } from "./i18n.js";

export const now = () => Date.now() + session.skew;

export function dateTime(ms, extra) {
  const options = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...extra };
  if (Math.abs(ms - now()) > 180 * 864e5) options.year = "numeric";
  const format = (at, timeZone) => new Date(at).toLocaleString(language, { timeZone, ...options });
  try {
    return format(ms, session.me.timezone);
  } catch {
    // Browsers do not read POSIX zones such as CST-8.
    return format(ms + session.me.utcOffsetMinutes * 6e4, "UTC");
  }
}

export function zoneLabel() {
  const { timezone, utcOffsetMinutes: offset } = session.me;
  const clock = new Date(Math.abs(offset) * 6e4).toISOString().slice(11, 16);
  const name = /^UTC0?$/.test(timezone) ? "UTC" : `${timezone} (UTC${offset < 0 ? "−" : "+"}${clock})`;
  return t("Times are the server's: {0}", name);
}

function inUnits(ms) {
  const units = [[864e5, "day"], [36e5, "hour"], [6e4, "minute"]];
  const [size, unit] = units.find(([size]) => Math.abs(ms) >= size) ?? [1e3, "second"];
  return [ms / size, unit];
}

export function relative(ms) {
  const [count, unit] = inUnits(ms - now());
  return new Intl.RelativeTimeFormat(language, { numeric: unit === "second" ? "auto" : "always" })
    .format(Math.round(count), unit);
}

export function duration(ms) {
  const [count, unit] = ms < 1e3 ? [ms, "millisecond"] : inUnits(ms);
  return count.toLocaleString(language, { style: "unit", unit, maximumFractionDigits: 1 });
}
