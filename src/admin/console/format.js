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
