/** A line chart of the last few minutes. */

import { element, update } from "./dom.js";
import { compact, rate } from "./format.js";

/** @typedef {{time: number, run: number} & Record<string, number>} Sample No line joins two runs. */

export const LONGEST_SPAN = 600_000;
const SPANS = [60_000, 120_000, 240_000, LONGEST_SPAN];

/** @param {string} tag @param {Record<string, string>} attributes @param {Element[]} children */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** A round number, with a round half, that is at least `value`. @param {number} value */
function ceiling(value) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return ([2, 4, 6, 8].find((step) => step * magnitude >= value) ?? 10) * magnitude;
}

/** @param {number} span */
const ago = (span) => (span < 60_000 ? `${span / 1000} s ago` : `${span / 60_000} min ago`);

export class Chart {
  element = element("figure", { class: "card padded" });

  /** @param {string} title @param {[member: string, label: string, tone: string][]} series */
  constructor(title, series) {
    this.title = title;
    this.series = series;
  }

  /** @param {Sample[]} all Oldest first. @param {boolean} current Whether the last still holds. */
  show(all, current) {
    const last = current ? all.at(-1) : undefined;
    const now = last?.time ?? Date.now();
    const samples = all.filter((sample) => sample.time >= now - LONGEST_SPAN);
    const runs = [...new Set(samples.map(({ run }) => run))].map((run) =>
      samples.filter((each) => each.run === run),
    );
    const span = SPANS.find((each) => each >= now - (samples[0]?.time ?? now)) ?? LONGEST_SPAN;
    const top = ceiling(
      Math.max(0, ...samples.flatMap((sample) => this.series.map(([name]) => sample[name]))),
    );
    /** @param {Sample} sample */
    const x = (sample) => (100 - (100 * (now - sample.time)) / span).toFixed(2);

    const lines = this.series.flatMap(([name, , tone]) =>
      runs.flatMap((run) => {
        const points = run.map((sample) => `${x(sample)},${(100 - (100 * sample[name]) / top).toFixed(2)}`);
        return [
          shape("path", { class: `area ${tone}`, d: `M${x(run[0])},100 ${points.join(" ")} V100` }),
          shape("path", { class: `line ${tone}`, d: `M${points.join(" ")} h0` }),
        ];
      }),
    );
    const keys = this.series.map(([name, label, tone]) =>
      element(
        "small",
        { class: `key ${tone}` },
        `${label} `,
        element("b", {}, last ? rate(last[name]) : "–"),
      ),
    );
    /** @param {string} style @param {string[]} texts */
    const axis = (style, texts) =>
      element(
        "div",
        { class: style },
        texts.map((text) => element("span", {}, text)),
      );
    update(
      this.element,
      element("figcaption", {}, element("h2", {}, this.title), keys),
      element(
        "div",
        { class: "plot", "aria-hidden": "true" },
        axis("values", [top, top / 2, 0].map(compact)),
        shape(
          "svg",
          { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
          shape("path", { class: "rules", d: "M0,0H100M0,50H100M0,100H100" }),
          ...lines,
        ),
        axis("times", [ago(span), ago(span / 2), "now"]),
      ),
    );
  }
}
