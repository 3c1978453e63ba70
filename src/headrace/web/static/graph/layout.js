// Where each node and edge goes, from left to right.

import { Graph, layout } from "../vendor/dagre.esm.js";

export const HEIGHT = 44;
export const TEXT_LEFT = 36;
export const TEXT_RIGHT = 12;

const ruler = document.createElement("canvas").getContext("2d");

function measure(text, font) {
  ruler.font = `${font} ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

export const FONTS = { name: "600 13px", detail: "400 11px" };

/** Text cut to a width. */
export function fitted(text, font, width) {
  if (measure(text, font) <= width) return text;
  let kept = [...text].slice(0, 60);
  while (kept.length && measure(`${kept.join("")}…`, font) > width) kept = kept.slice(0, -1);
  return `${kept.join("")}…`;
}

export function laidOut(nodes, edges) {
  const graph = new Graph().setGraph({ rankdir: "LR", nodesep: 20, edgesep: 10, ranksep: 50 });
  for (const { id, name } of nodes) {
    const text = Math.min(220, Math.max(68, Math.ceil(measure(name, FONTS.name))));
    graph.setNode(id, { width: TEXT_LEFT + text + TEXT_RIGHT, height: HEIGHT });
  }
  for (const [from, to] of edges) graph.setEdge(from, to, {});
  layout(graph);
  const boxes = new Map(nodes.map(({ id }) => [id, graph.node(id)]));
  const halves = new Map(); // Half the width of each column, by its middle.
  for (const { x, width } of boxes.values()) halves.set(x, Math.max(halves.get(x) ?? 0, width / 2));
  for (const box of boxes.values()) box.width = 2 * halves.get(box.x);
  const paths = edges.map(([from, to]) =>
    pathOf(boxes.get(from), boxes.get(to), graph.edge(from, to).points, halves),
  );
  const { width, height } = graph.graph();
  const first = [...boxes].sort(([, a], [, b]) => a.x - b.x || a.y - b.y)[0]?.[0];
  return { boxes, first, paths, width: width > 0 ? width : 1, height: height > 0 ? height : 1 };
}

/** An edge runs level through each column, in the lane that dagre left, and bends between them. */
function pathOf(from, to, points, halves) {
  const lanes = points.slice(1, -1).filter(({ x }) => halves.has(x));
  let path = `M${from.x + from.width / 2},${from.y}`;
  let last = from;
  for (const stop of [...lanes, to]) {
    const [start, end] = [last.x + halves.get(last.x), stop.x - halves.get(stop.x)];
    const middle = (start + end) / 2;
    path += `H${start}C${middle},${last.y} ${middle},${stop.y} ${end - 4},${stop.y}`;
    last = stop;
  }
  return `${path}H${to.x - to.width / 2 - 1}`;
}
