// One row for each step of a run: when it ran, why, and what it printed.

import { h } from "../dom.js";
import { counted, duration, kindOf, nameOf, number } from "../format.js";
import { icon } from "../icons.js";
import { badge, log, mark, message, note, toneOf } from "../parts.js";
import { here, to } from "../route.js";

const MOST_ROWS = 200;
const LIVE_ROWS = 15; // The latest, so that what is running stays in sight.
const MOST_LINES = 1000;
const NODES = ["model", "seed", "function", "loader", "task", "asset", "export"];

export const isNode = ({ id }) => NODES.includes(kindOf(id));
const isUrgent = ({ status }) => ["failed", "warned", "running", "interrupted"].includes(status);

/**
 * From one drawing to the next, `opened` remembers which rows the user opened or closed, and
 * `held` the first line of each log that they have scrolled back in.
 */
export function timeline(steps, length, { opened, held, isLive, showsAll }) {
  const isNews = (step) => (isNode(step) ? step.status !== "reused" : step.lines.length > 0);
  const worth = steps.some(isNode) ? steps.filter(isNews) : steps;
  const news = new Set(isLive ? worth.slice(-LIVE_ROWS) : worth.slice(0, MOST_ROWS));
  const stays = (step) => news.has(step) || isUrgent(step) || opened.get(step.id);
  const shown = showsAll ? steps : steps.filter(stays);
  const span = Math.max(length, ...shown.map(({ end }) => end ?? 0), 0.001);
  const ticks = [0, 0.5, 1].map((part) => h("span", {}, part ? duration(span * part) : "0"));
  const head = h(
    "div.step.head",
    {},
    h("span", {}, "Step"),
    h("span", {}, "Why"),
    h("span.axis", {}, ticks),
    h("span.end", {}, "Rows"),
    h("span.end", {}, "Time"),
  );
  const hidden = steps.length - shown.length;
  return [
    shown.length > 0
      ? h(
          "div.timeline",
          {},
          head,
          shown.map((step) => row(step, span, opened, held)),
        )
      : note("Nothing has run."),
    hidden > 0 &&
      h(
        "a.button",
        { href: here({ all: 1 }), "data-key": "all" },
        `Show all ${counted(steps.length, "step")}`,
      ),
    showsAll && h("a.button", { href: here({ all: null }), "data-key": "all" }, "Show less"),
  ];
}

function row(step, span, opened, held) {
  const { id, status, start, end, reason, rows, error, lines, mode, how } = step;
  const percent = (seconds) => `${(100 * seconds) / span}%`;
  const hasRun = start !== undefined;
  const bar =
    hasRun &&
    h(`span.bar.${toneOf(status)}`, {
      style: { left: percent(start), width: percent(end - start) },
    });
  const isOpen = opened.get(id) ?? (status === "running" && lines.length > 0);
  const summary = h(
    "summary.step",
    { "data-key": id, onclick: () => opened.set(id, !details.open) },
    h(
      "span.row",
      {},
      icon("chevron"),
      mark(status),
      h("span.cut", { title: id }, nameOf(id)),
      kindOf(id) !== "model" && h("small", {}, kindOf(id).replace("_", " ")),
      lines.length > 0 && h("small", {}, "log"),
      mode === "partial" && badge("running", "in part"),
    ),
    hasRun
      ? [
          h(
            "span.why.faint",
            { title: reason },
            h("span.cut", {}, reason),
            how && h("small.cut", { title: how }, how),
          ),
          h("span.track", {}, bar),
          h("span.end", {}, rows != null && number(rows)),
          h("span.end.faint", {}, duration(end - start)),
        ]
      : h("span.cut.faint.rest", {}, status, reason && `: ${reason}`),
  );
  const cut = held.get(id) ?? Math.max(0, lines.length - MOST_LINES);
  const onscroll = ({ target }) => {
    if (!target.isConnected) return;
    if (target.scrollTop > -1) return held.delete(id);
    held.set(id, cut);
    opened.set(id, true);
  };
  const details = h(
    "details",
    { open: isOpen, "data-status": status },
    summary,
    h(
      "div.told",
      {},
      note(
        status,
        reason && `: ${reason}`,
        ". ",
        how && `${how[0].toUpperCase()}${how.slice(1)}. `,
        isNode(step) && h("a", { href: to("graph", { node: id }) }, "Show in the graph"),
      ),
      error && message(status, error),
      cut > 0 && note(`Less ${counted(cut, "earlier line")}, which headrace runs logs prints.`),
      lines.length > 0 && log(id, lines.slice(cut), onscroll),
    ),
  );
  return details;
}
