// Rows and values, drawn so that no two values look alike.

import { h } from "./dom.js";
import { number } from "./format.js";
import { note, table } from "./parts.js";

const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d, ]+\))$/;
// Spaces at either end or in a row, any other white space, and what takes no room.
const UNSEEN = /(^ +| +$| {2,}|[^\S ]|[\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}])/u;
const SIGNS = { " ": "·", "\t": "→", "\n": "↵" };

export const isNumeric = (type) => NUMERIC.test(type);

const sign = (letter) =>
  SIGNS[letter] ?? `U+${letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

export function value(text) {
  if (text === null) return h("i.null", {}, "NULL");
  if (text === "") return h("i.null", {}, "empty");
  const piece = (each, i) => (i % 2 ? h("span.unseen", {}, [...each].map(sign).join("")) : each);
  return text.split(UNSEEN).map(piece);
}

/** Rows of a table. `classOf` may give a class to each column, by its position. */
export function grid({ columns, types, rows, complete, total }, classOf = () => "") {
  const classes = types.map((type, i) => `${isNumeric(type) ? "number" : ""} ${classOf(i)}`);
  const head = (name, i) => h("th", { class: classes[i] }, name, h("small", {}, types[i]));
  const cell = (text, i) => h("td.cell", { class: classes[i], title: text }, value(text));
  const of = total ? ` of ${number(total)}` : "";
  return [
    table(
      columns.map(head),
      rows.map((row) => h("tr", {}, row.map(cell))),
    ),
    !rows.length && note("No rows."),
    !complete && note(`The first ${number(rows.length)}${of} rows.`),
  ];
}
