// A column's lineage: what it lights up, and what is said of it.

import { h } from "../dom.js";
import { counted, nameOf } from "../format.js";
import { iconButton, mark } from "../parts.js";
import { go, here, route } from "../route.js";

const MOST_GAPS = 3;
export const UNTRACED = { column: null, of: null, rows: null };

/** The node whose column is traced. It stays while others on the trace are opened. */
export const originOf = (at) => at.column && (at.of ?? at.node);

/** The address of a node. A trace goes on if the node lies on it. */
export function addressOf(id, lit) {
  const origin = lit?.nodes.has(id) && originOf(route().at);
  return here({ node: id, around: null, ...(origin ? { of: origin !== id && origin } : UNTRACED) });
}

const isShown = ({ kind }, at) => kind === "value" || at.rows;

/** For each node, its columns that carry the `value`, those that decide `rows`, and its `stops`. */
export function litBy({ links, stops }, at) {
  const nodes = new Map();
  const node = (id) =>
    nodes.get(id) ?? nodes.set(id, { value: new Set(), rows: new Set(), stops: [] }).get(id);
  const edges = new Map();
  node(originOf(at)).value.add(at.column);
  for (const { from_id, from_column, to_id, to_column, kind } of links) {
    if (!isShown({ kind }, at)) continue;
    node(from_id)[kind].add(from_column);
    node(to_id)[kind].add(to_column);
    const key = JSON.stringify([from_id, to_id]);
    if (edges.get(key) !== "value") edges.set(key, kind);
  }
  for (const each of nodes.values()) each.rows = each.rows.difference(each.value);
  for (const stop of stops.filter((each) => isShown(each, at))) {
    if (stop.is_gap || nodes.has(stop.id)) node(stop.id).stops.push(stop);
  }
  return { nodes, edges };
}

export function columnsOf({ value, rows }) {
  const deciding = [...rows].filter(Boolean).join(", ");
  const ofRows = deciding ? `rows: ${deciding}` : rows.size > 0 && !value.size && "its rows";
  return [[...value].join(", "), ofRows].filter(Boolean).join(" · ");
}

export const stopText = ({ id, direction, reason, is_gap }) =>
  `The trace ${is_gap ? "cannot go" : "goes no further"} ${direction} at ${nameOf(id)}: ${reason}.`;

export function remarksOn(trace, lit, at, stop) {
  const shown = (trace.stops ?? []).filter((each) => each.is_gap && isShown(each, at));
  const gaps = [...Map.groupBy(shown, ({ id }) => id).values()].map(([first]) => stopText(first));
  const onclick = () => go(here({ rows: !at.rows && 1 }));
  const title = "Also follow filters, joins and groupings, as dotted edges";
  return [
    !trace.complete && h("p", {}, mark("running"), `Tracing ${at.column}`),
    lit &&
      h(
        "p.lit",
        {},
        `Lineage of ${nameOf(originOf(at))}.${at.column}: ${counted(lit.nodes.size, "node")}`,
        [...trace.links, ...trace.stops].some(({ kind }) => kind === "rows") &&
          h(
            "button.chip",
            { "aria-pressed": `${Boolean(at.rows)}`, title, onclick },
            "What decides rows",
          ),
        iconButton("close", "Stop tracing", stop),
      ),
    gaps.slice(0, MOST_GAPS).map((text) => h("p.warn", {}, text)),
    gaps.length > MOST_GAPS &&
      h("p.warn", {}, `It also stops at ${counted(gaps.length - MOST_GAPS, "other node")}.`),
  ];
}
