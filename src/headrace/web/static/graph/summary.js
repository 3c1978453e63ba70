// What is said of the graph as a whole: its problems, its states and its kinds.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { blank, mark, problemList, wordFor } from "../parts.js";
import { go, here } from "../route.js";
import { KINDS, kindIcon, styleOf } from "./kinds.js";
import { UNTRACED } from "./trace.js";

const STATES = ["failed", "stale", "unbuilt", "fresh", "always"];
const MOST_PROBLEMS = 200;
const MOST_LISTED = 40;

const errorCount = (problems) => problems.filter(({ severity }) => severity === "error").length;

export function troubleOf({ problems, outdated }, isOpen) {
  if (!problems.length) return null;
  const errors = errorCount(problems);
  const title = errors
    ? `${counted(errors, "error")} to fix before a build.${outdated ? " The graph is the last that compiled." : ""}`
    : counted(problems.length, "warning");
  return h(
    `details.${errors ? "bad" : "warn"}`,
    { open: errors > 0 || isOpen },
    h("summary", { "data-key": "problems" }, title),
    problemList(problems.slice(0, MOST_PROBLEMS)),
  );
}

export function whyEmpty({ graph, problems, settled }, status, at) {
  if (graph?.edges && graph.nodes.size) return null;
  const nodes = graph?.nodes.size > 0 && listOf([...graph.nodes.values()], at);
  if (errorCount(problems))
    return blank("The project does not compile", "This page follows your edits.", nodes);
  if (nodes) return blank("Finding the edges", "Meanwhile, open or find any node.", nodes);
  if (graph?.edges) return blank("No nodes yet", "Put a SQL or Python file in models/.");
  if (!settled) return blank("Compiling", "The graph appears as soon as its edges are known.");
  const lake = status.lake_error ? "" : " The other views show the lake.";
  return blank("No project here", h("code", {}, "headrace init"), " makes one.", lake);
}

function listOf(nodes, at) {
  const link = (node) => {
    const about = { href: here({ node: node.id }), "aria-current": node.id === at.node && "true" };
    return h("a.chip", about, kindIcon(styleOf(node)), node.name);
  };
  const more = nodes.length - MOST_LISTED;
  const links = nodes.slice(0, MOST_LISTED).map(link);
  return h("span.chips.declared", {}, links, more > 0 && `and ${number(more)} more`);
}

export function tallyOf({ states, settled }, at) {
  const button = (state) => {
    const count = Object.values(states).filter((each) => each === state).length;
    const isOn = at.state === state;
    const onclick = () => go(here({ state: !isOn && state, node: null, ...UNTRACED }));
    const about = { "aria-pressed": `${isOn}`, "data-key": state, title: "Show only these" };
    return (
      (count > 0 || isOn) &&
      h(
        "button",
        { ...about, onclick },
        mark(state),
        number(count),
        h("span.word", {}, wordFor(state)),
      )
    );
  };
  return [!settled && h("span.row.note", {}, mark("running"), "Checking"), STATES.map(button)];
}

export function legendOf(nodes) {
  const styles = new Set(nodes.map(styleOf));
  return Object.entries(KINDS)
    .filter(([style]) => styles.has(style))
    .map(([style, name]) => h("span.row", {}, kindIcon(style), name));
}
