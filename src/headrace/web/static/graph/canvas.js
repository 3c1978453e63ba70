// Drawing the graph, and moving about in it with the keyboard.

import { fill, h, svg } from "../dom.js";
import { icon } from "../icons.js";
import { iconButton, toneOf, wordFor } from "../parts.js";
import { camera } from "./camera.js";
import { KINDS, styleOf } from "./kinds.js";
import { FONTS, HEIGHT, TEXT_LEFT, TEXT_RIGHT, fitted, laidOut } from "./layout.js";
import { edgesAmong, relatives } from "./neighbourhood.js";
import { addressOf, columnsOf, stopText } from "./trace.js";

export function canvas() {
  const scene = svg("g");
  const arrow = (id) =>
    svg(
      "marker",
      {
        id,
        viewBox: "0 0 8 8",
        refX: 7,
        refY: 4,
        markerWidth: 7,
        markerHeight: 7,
        markerUnits: "userSpaceOnUse",
      },
      svg("path", { d: "M0 0 8 4 0 8z" }),
    );
  const picture = svg("svg", { class: "picture" }, arrow("arrow"), arrow("arrow-lit"), scene);
  const label = "The graph. The arrow keys move between nodes, and Enter opens one.";
  const frame = h("div.frame", { role: "group", "aria-label": label, onkeydown }, picture);
  const view = camera(frame, scene);
  const actions = {
    "+": () => view.zoom(1.25),
    "-": () => view.zoom(0.8),
    0: () => view.fit(placed, null, 0.02),
  };
  const controls = h(
    "div.controls",
    {},
    iconButton("plus", "Zoom in (+)", actions["+"]),
    iconButton("minus", "Zoom out (-)", actions["-"]),
    iconButton("fit", "Show all (0)", actions[0]),
  );
  let placed, shape, framed, drawn;
  let links = new Map();
  new ResizeObserver(() => placed && view.settle(placed, framed)).observe(frame);

  /** `lit` holds the `nodes` and `edges` that a column's lineage goes by. */
  function draw({ graph, ids, states, chosen, centre, lit }) {
    const nodes = [...ids].sort().map((id) => graph.nodes.get(id));
    const edges = edgesAmong(graph, ids);
    const now = JSON.stringify([nodes.map(({ id }) => id), edges]);
    const isNew = now !== shape;
    if (isNew) placed = laidOut(nodes, edges);
    [shape, drawn] = [now, graph];
    const kin = lit ? new Set(lit.nodes.keys()) : chosen && relatives(graph, chosen, ids);
    const edge = ([from, to, isRead], i) => {
      const isNear = kin && kin.has(from) && kin.has(to);
      const kind = lit ? lit.edges.get(JSON.stringify([from, to])) : isNear && "value";
      const look = `edge ${isRead ? "read" : ""} ${kind ? `lit ${kind}` : kin ? "dim" : ""}`;
      return svg("path", { class: look, d: placed.paths[i] });
    };
    const entry = ids.has(chosen) ? chosen : placed.first;
    links = new Map(
      nodes.map((node) => {
        const link = drawNode(node, placed.boxes.get(node.id), states[node.id], lit, ids);
        link.classList.toggle("dim", Boolean(kin && !kin.has(node.id)));
        link.setAttribute("tabindex", node.id === entry ? 0 : -1);
        if (node.id === chosen) link.setAttribute("aria-current", true);
        return [node.id, link];
      }),
    );
    const lines = edges.map(edge).sort((a, b) => a.matches(".lit") - b.matches(".lit"));
    fill(scene, lines, [...links.values()]);
    const box = placed.boxes.get(chosen ?? centre);
    if (isNew) view.fit(placed, box);
    else if (box !== framed) view.settle(placed, box);
    framed = box;
  }

  function focus(id) {
    if (!links.has(id)) return;
    for (const [key, link] of links) link.setAttribute("tabindex", key === id ? 0 : -1);
    links.get(id).focus({ preventScroll: true });
    view.reveal(placed.boxes.get(id));
  }

  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    actions[event.key === "=" ? "+" : event.key]?.();
    const node = drawn.nodes.get(event.target.dataset.key);
    if (!node || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    focus(neighbour(node, event.key, placed.boxes));
  }

  return { frame, controls, draw, focus };
}

/** Left and right follow an edge if there is one. Up and down stay in the column if they can. */
function neighbour(node, key, boxes) {
  const from = boxes.get(node.id);
  const [axis, sign, joined] = {
    ArrowLeft: ["x", -1, node.parents],
    ArrowRight: ["x", 1, node.children],
    ArrowUp: ["y", -1, []],
    ArrowDown: ["y", 1, []],
  }[key];
  const cost = ([id, { x, y }]) =>
    (joined.includes(id) ? 0 : 1e9) + Math.abs(x - from.x) * 1000 + Math.abs(y - from.y);
  const beyond = [...boxes].filter(([, box]) => (box[axis] - from[axis]) * sign > 0);
  return beyond.sort((a, b) => cost(a) - cost(b))[0]?.[0];
}

function drawNode(node, { x, y, width }, state, lit, ids) {
  const style = styleOf(node);
  const traced = lit?.nodes.get(node.id);
  const columns = traced && columnsOf(traced);
  const detail = columns || (node.materialization_type ?? node.kind);
  const gap = traced?.stops.find(({ is_gap }) => is_gap);
  const room = width - TEXT_LEFT - TEXT_RIGHT;
  const title = [node.name, KINDS[style], state && wordFor(state), columns, gap && stopText(gap)];
  const more = (side, at, anchor) => {
    const hidden = node[side].filter((id) => !ids.has(id)).length;
    return (
      hidden > 0 &&
      svg("text", { class: "more", x: at, y: 40, "text-anchor": anchor }, `+${hidden}`)
    );
  };
  return svg(
    "a",
    {
      class: `node ${traced?.value.size ? "lit" : traced?.rows.size ? "deciding" : ""}`,
      href: addressOf(node.id, lit),
      transform: `translate(${x - width / 2} ${y - HEIGHT / 2})`,
      "data-key": node.id,
      "data-kind": style,
      "data-state": state,
    },
    svg("title", {}, title.filter(Boolean).join(", ")),
    svg("rect", { class: "card", width, height: HEIGHT, rx: 9 }),
    svg("rect", { class: "tile", x: 7, y: 11, width: 22, height: 22, rx: 6 }),
    icon(style, { x: 11, y: 15, width: 14, height: 14 }),
    svg("text", { class: "name", x: TEXT_LEFT, y: 19.5 }, fitted(node.name, FONTS.name, room)),
    svg("text", { class: "detail", x: TEXT_LEFT, y: 34 }, fitted(detail, FONTS.detail, room + 6)),
    state &&
      svg(
        "g",
        { class: `state ${toneOf(state)}` },
        svg("circle", { cx: width - 3, cy: 3, r: 8 }),
        icon(toneOf(state), { x: width - 9, y: -3, width: 12, height: 12 }),
      ),
    gap && svg("text", { class: "gap", x: 8, y: HEIGHT + 12 }, "The trace stops here"),
    more("parents", -4, "end"),
    more("children", width + 4, "start"),
  );
}
