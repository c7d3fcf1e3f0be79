// Numbers and times as text. A number that is not known is null.
// Times are in the monitor's timezone, as are those in an alert's own words.

export const known = (number) => number !== null && number !== undefined;
export const whole = (number) => number.toLocaleString("en");
export const seconds = (stamp) => (stamp ? Date.parse(stamp) / 1000 : null);

export let timezone;
let calendar;

export function setTimezone(name) {
  if (name === timezone) return;
  const fields = Object.fromEntries(["month", "day", "hour", "minute", "second"].map((field) => [field, "2-digit"]));
  try {
    calendar = new Intl.DateTimeFormat("en", { ...fields, year: "numeric", hourCycle: "h23", timeZone: name });
    timezone = name;
  } catch {
    setTimezone("UTC");
  }
}
setTimezone("UTC");

/** Such as 2026-01-31T14:05:00. */
export function localStamp(time) {
  const parts = Object.fromEntries(calendar.formatToParts(time * 1000).map(({ type, value }) => [type, value]));
  return `${parts.year.padStart(4, 0)}-${parts.month}-${parts.day}T${parts.hour}:${parts.minute}:${parts.second}`;
}

export const utcOffset = (time) => Date.parse(`${localStamp(time)}Z`) / 1000 - Math.floor(time);
export const formatClock = (time) => localStamp(time).slice(-8);

export function formatDay(time) {
  const [stamp, today] = [time, Date.now() / 1000].map(localStamp);
  const year = stamp.slice(0, 4) === today.slice(0, 4) ? undefined : "numeric";
  return new Date(`${stamp}Z`).toLocaleDateString("en-GB", { day: "numeric", month: "short", year, timeZone: "UTC" });
}

/** The date is left out on the day of `beside`. */
export function formatTime(time, beside = Date.now() / 1000) {
  if (!known(time)) return "–";
  return formatDay(time) === formatDay(beside) ? formatClock(time) : `${formatDay(time)} ${formatClock(time)}`;
}

export function formatSpan(span) {
  const units = [["days", 86400], ["h", 3600], ["min", 60]];
  const [unit, size] = units.find(([, size]) => span >= 1.99 * size) ?? ["s", 1];
  return `${Math.round(span / size)} ${unit}`;
}

/** With enough digits to tell apart numbers that lie `spread` from each other. */
export function formatNumber(number, spread) {
  if (!known(number)) return "–";
  const size = Math.abs(number);
  const needed = spread > 1e-13 * size && size > 0 ? Math.ceil(Math.log10(size / spread)) + 2 : 6;
  const maximumSignificantDigits = Math.min(Math.max(needed, 3), 15);
  const notation = size >= 1e15 || (size > 0 && size < 1e-4) ? "scientific" : "standard";
  return number.toLocaleString("en", { maximumSignificantDigits, notation });
}
