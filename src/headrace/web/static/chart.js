// A chart of bars or lines.

import { h, svg } from "./dom.js";

const [LEFT, TOP, BOTTOM, RIGHT] = [56, 10, 26, 12];
const LABEL_WIDTH = 110;
const MOST_DOTS = 100;

const compact = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Round numbers that span the values and zero. */
function ticksFor(values) {
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = high / 4 - low / 4 || 0.25;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= rough);
  const [first, last] = [Math.floor(low / step), Math.max(Math.ceil(high / step), low < 0 ? 0 : 1)];
  return Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
}

/**
 * `series` are pairs of a name and a value for each label. One that is not finite leaves a gap.
 * Lines are spaced by `positions`, which must rise, or else evenly.
 */
export function chart({ labels, series, isLine, positions, width = 900, height = 280 }) {
  const ticks = ticksFor(series.flatMap(([, values]) => values).filter(Number.isFinite));
  const [room, floor] = [width - LEFT - RIGHT, height - BOTTOM];
  const slot = room / labels.length;
  const y = (value) => floor - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (floor - TOP);
  const span = isLine && positions ? positions.at(-1) - positions[0] : 0;
  const x = (i) =>
    LEFT + slot / 2 + (span ? ((positions[i] - positions[0]) / span) * (room - slot) : i * slot);
  const breadth = Math.min(56, (slot * 0.8) / series.length);

  const marks = ([name, values], n) => {
    const mark = (value, i) => {
      if (!Number.isFinite(value)) return null;
      const title = svg("title", {}, `${labels[i]}\n${name}: ${value}`);
      if (isLine)
        return svg(
          "circle",
          { cx: x(i), cy: y(value), r: values.length > MOST_DOTS ? 1.5 : 3 },
          title,
        );
      const left = x(i) + (n - series.length / 2) * breadth;
      const box = { y: Math.min(y(value), y(0)), height: Math.abs(y(value) - y(0)) };
      return svg("rect", { x: left, width: breadth, ...box }, title);
    };
    const step = (value, i) =>
      Number.isFinite(value)
        ? `${Number.isFinite(values[i - 1]) ? "L" : "M"}${x(i)},${y(value)}`
        : "";
    const line = isLine && svg("path", { d: values.map(step).join("") });
    return svg("g", { class: "series", "data-series": n }, line, values.map(mark));
  };
  const rule = (tick) => [
    svg("line", { x1: LEFT, x2: width - RIGHT, y1: y(tick), y2: y(tick) }),
    svg("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, compact(tick)),
  ];
  let free = 0; // Where the last label ends.
  const label = (text, i) => {
    const shown = cut(text, Math.max(slot, LABEL_WIDTH) / 6.5);
    const half = shown.length * 3.3 + 4;
    if (x(i) - half < free || x(i) + half > width + 4) return null;
    free = x(i) + half;
    return svg("text", { x: x(i), y: height - 8, "text-anchor": "middle" }, shown);
  };
  const key = ([name], n) => h("span.key", { "data-series": n }, name);
  const about = { role: "img", "aria-label": series.map(([name]) => name).join(", ") };
  return h(
    "figure.chart",
    { style: { maxWidth: `${width}px` } },
    h("figcaption.chips", {}, series.map(key)),
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, ...about },
      ticks.map(rule),
      labels.map(label),
      series.map(marks),
    ),
  );
}
