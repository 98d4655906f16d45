/** Numbers and times, for people. */

const WHOLE = new Intl.NumberFormat("en");
const RATE = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | undefined} value */
export const count = (value) => WHOLE.format(value ?? 0);

/** @param {number} value */
export const rate = (value) => RATE.format(value >= 100 ? Math.round(value) : value);

/** @param {number} value */
export const compact = (value) => COMPACT.format(value);

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  return `${rate(value / 1024 ** power)} ${units[power]}`;
}

/** In the browser's zone, with the date unless that is today. @param {string | null | undefined} text */
export function time(text) {
  if (!text) return "";
  const date = new Date(text);
  const clock = date.toLocaleTimeString("en-GB");
  if (date.toDateString() === new Date().toDateString()) return clock;
  return `${date.toLocaleDateString("en-GB", { dateStyle: "medium" })}, ${clock}`;
}

/** @param {Record<string, number>} values */
export const sum = (values) => Object.values(values).reduce((total, value) => total + value, 0);

/** The sentence of anything thrown. @param {unknown} error */
export const sentence = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/** In its largest whole unit. @param {number} seconds */
export function duration(seconds) {
  const units = /** @type {const} */ ([
    ["day", 86_400],
    ["hour", 3600],
    ["minute", 60],
  ]);
  const [name, size] = units.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return counted(seconds / size, name);
}

/** A time with no zone is the browser's, as are those shown. An age or an id stays as it is. @param {string} text */
export function readTime(text) {
  const [, day, clock] = /^(\d{4}-\d\d-\d\d)?[T ]?(\d\d?:\d\d(?::\d\d)?)?$/.exec(text) ?? [];
  if (!day && !clock) return text;
  const date = new Date(
    `${day ?? new Date().toLocaleDateString("sv")}T${(clock ?? "0:00").replace(/^\d:/, "0$&")}`,
  );
  return Number.isNaN(date.getTime()) ? text : date.toISOString();
}
