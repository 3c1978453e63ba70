// A query's rows as a chart: one column along the bottom, and its numbers above.

import { chart } from "../chart.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { isNumeric } from "../grid.js";
import { note } from "../parts.js";

const MOST_SERIES = 6;

const isTime = (type) => /^(DATE|TIMESTAMP)[^[]*$/.test(type);
const timeOf = (text) => Date.parse(text?.replace(/(:\d\d(\.\d+)?[+-]\d\d)$/, "$1:00"));

/** `chosen` holds the names `x` and `y`, if the user has picked any. `choose` changes them. */
export function plot({ columns, types, rows, complete }, isLine, chosen, choose) {
  const guesses = [
    columns.indexOf(chosen.x),
    types.findIndex(isTime),
    types.findIndex((type) => !isNumeric(type)),
    0,
  ];
  const across = guesses.find((index) => index >= 0);
  const numeric = columns.filter((_, i) => i !== across && isNumeric(types[i]));
  const picked = numeric.filter((name) => chosen.y?.includes(name));
  const shown = (picked.length ? picked : numeric.slice(0, 1)).slice(0, MOST_SERIES);
  const toNumber = (text) => (text === null ? NaN : Number(text));
  const place = isTime(types[across]) ? timeOf : isNumeric(types[across]) && toNumber;
  const isScaled = isLine && place && rows.every((row) => Number.isFinite(place(row[across])));
  const ordered = isScaled ? rows.toSorted((a, b) => place(a[across]) - place(b[across])) : rows;
  const valuesOf = (name) => ordered.map((row) => toNumber(row[columns.indexOf(name)]));
  const toggle = (name) => {
    const isOn = shown.includes(name);
    const y = isOn ? shown.filter((each) => each !== name) : [...shown, name];
    return h("button.chip", { "aria-pressed": `${isOn}`, onclick: () => choose({ y }) }, name);
  };
  const picker = h(
    "select",
    { "data-key": "across", onchange: ({ target }) => choose({ x: target.value }) },
    columns.map((name, i) => h("option", { value: name, selected: i === across }, name)),
  );
  return [
    h("div.chips", {}, h("label.row.note", {}, "By", picker), numeric.map(toggle)),
    shown.length && rows.length
      ? chart({
          labels: ordered.map((row) => row[across] ?? "NULL"),
          series: shown.map((name) => [name, valuesOf(name)]),
          positions: isScaled && ordered.map((row) => place(row[across])),
          isLine,
        })
      : note("A chart needs rows, a column to go by, and another with numbers."),
    !complete && note(`Only the first ${number(rows.length)} rows are drawn.`),
  ];
}
