// The graph, with its toolbar and the page of the chosen node.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, kindOf, nameOf, number } from "../format.js";
import { icon } from "../icons.js";
import { Refusal, orRefusal } from "../refusal.js";
import { go, here, route } from "../route.js";
import { canvas } from "./canvas.js";
import { busiest, indexed, isSmall, visible } from "./neighbourhood.js";
import { nodePage } from "./node.js";
import { search } from "./search.js";
import { legendOf, tallyOf, troubleOf, whyEmpty } from "./summary.js";
import { UNTRACED, addressOf, litBy, originOf, remarksOn } from "./trace.js";

export function graphView() {
  const drawing = canvas();
  const page = nodePage(close);
  const selector = h("input", {
    placeholder: "Select: +orders, tag:daily, models/marts",
    "aria-label": "Selector",
    spellcheck: "false",
    onchange: () => go(here({ select: selector.value.trim(), node: null, ...UNTRACED })),
  });
  const [tally, problems, remarks, legend, cover] = [
    "tally",
    "trouble",
    "remarks",
    "legend",
    "cover",
  ].map((name) => h(`div.${name}`));
  remarks.setAttribute("role", "status");
  const finder = search(() => [...(data?.graph?.nodes.values() ?? [])], choose);
  const filter = h("div.field.wide", {}, icon("filter"), selector);
  const element = h(
    "div.graph",
    { onkeydown: (event) => event.key === "Escape" && close() },
    h("div.toolbar", {}, finder, filter, tally),
    problems,
    h(
      "div.stage",
      {},
      h("div.board", {}, drawing.frame, remarks, legend, drawing.controls, cover),
      page.element,
    ),
  );
  const ask = remembering();
  let data, shown, selected, wanted, traced, trace, lit, isPart;

  function choose(id) {
    if (id === route().at.node) return drawing.focus(id);
    wanted = id;
    go(addressOf(id, lit));
  }

  /** End the trace or, without one, close the node's page. What is drawn stays around the node. */
  function close() {
    const { node, column, around } = route().at;
    wanted = column ? null : node;
    go(here(column ? UNTRACED : { node: null, tab: null, around: isPart && (node ?? around) }));
  }

  async function update(at, status) {
    const now = JSON.stringify([at, status.branch, status.versions.project, status.versions.refs]);
    if (now === shown) return;
    shown = now;
    filter.hidden = Boolean(status.is_site);
    if (selected !== at.select) selector.value = (selected = at.select) ?? "";
    const on = { branch: status.branch, version: status.versions.project };
    try {
      const [answer, selection] = await Promise.all([
        ask("graph", on),
        at.select && orRefusal(ask("select", { ...on, selector: at.select })),
      ]);
      if (now !== shown) return;
      data = { ...answer, graph: answer.graph && indexed(answer.graph) };
      fill(problems, troubleOf(data, problems.querySelector("details.warn")?.open));
      fill(cover, whyEmpty(data, status, at));
      fill(tally, tallyOf(data, at));
      const origin = data.graph?.edges && data.graph.nodes.has(originOf(at)) && originOf(at);
      const subject = JSON.stringify([on, origin, at.column]);
      if (subject !== traced) trace = origin && { complete: false };
      traced = subject;
      draw(at, status, selection);
      while (trace?.complete === false) {
        const further = await orRefusal(
          get("lineage", { branch: on.branch, id: origin, column: at.column }),
        );
        if (now !== shown) return;
        trace = further;
        draw(at, status, selection);
      }
    } catch (error) {
      shown = undefined; // The frame tells that the server is gone, and this is asked again.
      if (error.constructor !== Error) throw error;
    }
  }

  function draw(at, status, selection) {
    const { graph, states } = data;
    const chosen = graph?.nodes.has(at.node) ? at.node : undefined;
    lit = trace?.links && litBy(trace, at);
    page.update(chosen && graph.nodes.get(chosen), at, status, lit);
    if (!graph?.edges) return;
    let allowed = new Set(Array.isArray(selection) ? selection : graph.nodes.keys());
    allowed = new Set(
      [...allowed].filter((id) => graph.nodes.has(id) && (!at.state || states[id] === at.state)),
    );
    const total = allowed.size;
    if (chosen) allowed.add(chosen);
    if (lit && !isSmall(graph, allowed)) {
      allowed = new Set([chosen, ...lit.nodes.keys()].filter((id) => graph.nodes.has(id)));
    }
    const centre = chosen ?? (allowed.has(at.around) ? at.around : busiest(graph, allowed));
    const ids = visible(graph, allowed, centre, total < graph.nodes.size);
    isPart = ids.size < allowed.size;
    const refusal = [selection, trace].find((each) => each instanceof Refusal);
    const gone = [at.node, originOf(at), at.around].find((id) => id && !graph.nodes.has(id));
    selector.setAttribute("aria-invalid", selection instanceof Refusal);
    const around =
      isPart && `${ids.size} of ${counted(allowed.size, "node")}, around ${nameOf(centre)}.`;
    fill(
      remarks,
      gone && h("p.bad", {}, `The ${kindOf(gone)} ${nameOf(gone)} is gone from the project.`),
      refusal && h("p.bad", {}, refusal.message),
      trace && !(trace instanceof Refusal) && remarksOn(trace, lit, at, close),
      isPart && h("p", {}, `${around} Open or find a node to move.`),
      !isPart &&
        !lit &&
        total < graph.nodes.size &&
        h("p", {}, `${number(total)} of ${counted(graph.nodes.size, "node")}`),
    );
    fill(legend, legendOf([...ids].map((id) => graph.nodes.get(id))));
    drawing.draw({ graph, ids, states, chosen, centre: isPart ? centre : undefined, lit });
    if (wanted) drawing.focus(wanted);
    wanted = null;
  }

  return { element, update };
}

/** A `get` that keeps the last answer of each path, until the version changes. */
function remembering() {
  const last = new Map();
  return async (path, { version, ...parameters }) => {
    const key = JSON.stringify([version, parameters]);
    const answer =
      last.get(path)?.key === key ? last.get(path).answer : await get(path, parameters);
    last.set(path, { key, answer });
    return answer;
  };
}
