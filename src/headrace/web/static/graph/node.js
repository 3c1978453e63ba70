// A node's page: what it is, its columns, code, checks and rows.

import { get } from "../api.js";
import { h } from "../dom.js";
import { moment, nameOf } from "../format.js";
import { grid } from "../grid.js";
import { profileOf, revisionsOf } from "../lake/profile.js";
import { offenders } from "../offenders.js";
import {
  badge,
  chip,
  facts,
  iconButton,
  mark,
  message,
  note,
  section,
  slot,
  tabs,
} from "../parts.js";
import { orRefusal } from "../refusal.js";
import { here, to } from "../route.js";
import { listing } from "./code.js";
import { KINDS, kindIcon, styleOf } from "./kinds.js";
import { UNTRACED, addressOf, originOf, stopText } from "./trace.js";

const MOST_LINKS = 40;
const NOT_YET = "More is known once the project has compiled.";

export function nodePage(close) {
  const [head, body] = [slot("header"), slot("div.tab")];
  const element = h(
    "aside.node-page",
    { "aria-label": "Node", hidden: true },
    head.element,
    body.element,
  );
  let asked, details;

  /** `node` is the graph's entry, with its parents and children. Without one, the page closes. */
  async function update(node, at, status, lit) {
    element.hidden = !node;
    if (!node) return;
    const key = JSON.stringify([node.id, status.branch, status.versions]);
    if (key !== asked) details = get("node", { id: node.id, branch: status.branch });
    asked = key;
    const answer = details;
    const tab = Object.hasOwn(TABS, at.tab) && !status.is_site ? at.tab : "about";
    element.classList.toggle("broad", tab === "checks" ? Boolean(at.check) : tab !== "about");
    head.show([key, at], async () => heading(await answer, tab, close, status));
    const inputs = {
      about: [key, at, status.settled, lit?.nodes.size, lit?.edges.size],
      checks: [key, at.check],
      profile: [node.id, status.branch, status.versions.refs],
    };
    await body.show([tab, inputs[tab] ?? key], async () =>
      TABS[tab][1]({ ...node, ...(await answer) }, at, status, lit),
    );
    const place = JSON.stringify([node.id, tab]);
    if (place === body.element.dataset.place || body.element.ariaBusy) return;
    body.element.dataset.place = place;
    body.element.scrollTop = 0;
    body.element.querySelector(".own")?.scrollIntoView({ block: "center", inline: "start" });
  }

  return { element, update };
}

function heading(node, tab, close, { is_site }) {
  const failed = node.checks.some(({ last }) => last?.status === "failed");
  const count = node.checks.length > 0 && badge(failed ? "failed" : "", node.checks.length);
  const titles = Object.entries(TABS)
    .filter(([name, [, , fits]]) => name === tab || !fits || fits(node))
    .map(([name, [title]]) => [name, [title, name === "checks" && count]]);
  return [
    h(
      "div.row",
      {},
      kindIcon(styleOf(node)),
      h("h2.grow", {}, node.name),
      node.state && badge(node.state.state),
      iconButton("close", "Close (Esc)", close),
    ),
    node.description && h("p.description", {}, node.description),
    !is_site && tabs("Parts of the node", Object.fromEntries(titles), tab),
  ];
}

const runLink = (id) => id && h("a.mono", { href: to("runs", { run: id }) }, id);
const isStored = ({ kind, target, materialization_type: how }) =>
  ["model", "seed", "source", "loader"].includes(kind) && target.schema && how !== "ephemeral";

const ADDRESSES = { export: "To", exposure: "Address" };
const PLANS = {
  build: "The next build runs it",
  reuse: "The next build publishes it without running it",
};

/** The columns of its table, for a node whose code does not tell them. */
async function builtColumns(node, { is_site, settled, branch }) {
  if (node.columns.length || is_site || !settled || !isStored(node)) return [];
  const table = await orRefusal(get("table", { table: node.target.qualified_name, ref: branch }));
  return table.columns ?? [];
}

async function about(node, at, status, lit) {
  const built = await builtColumns(node, status);
  const { state, reason, action, run_id, error } = node.state ?? {};
  const traced = lit?.nodes.get(node.id);
  const links = (ids) => [
    ids.slice(0, MOST_LINKS).map((id) => h("a.chip", { href: addressOf(id, lit) }, nameOf(id))),
    ids.length > MOST_LINKS && note(`and ${ids.length - MOST_LINKS} more`),
  ];
  const list = (title, ids) => ids.length > 0 && section(title, h("div.chips", {}, links(ids)));
  const canTrace = node.compiled && ["model", "seed", "source"].includes(node.kind);
  const column = ({ name, type, description, nullable }) => {
    const isOn = name === at.column && originOf(at) === node.id;
    const role = traced?.value.has(name) ? "lit" : traced?.rows.has(name) && "deciding";
    const link = {
      href: here({ ...UNTRACED, column: !isOn && name, rows: !isOn && at.rows }),
      class: role,
      "data-key": `column ${name}`,
      "aria-current": isOn && "true",
    };
    return h(
      canTrace ? "a.column.choice" : "div.column",
      canTrace ? link : {},
      h("span.mono", {}, name, role === "deciding" && [" ", badge("", "decides rows")]),
      h("span.type", {}, type ?? "unknown", nullable === false && " NOT NULL"),
      description && h("small", {}, description),
    );
  };
  const hint = canTrace && h("small", {}, "Choose one to trace it");
  const check = ({ name, attached_column_name: on }) => chip(name, on && ` on ${on}`);
  const columns = (title, all) =>
    all?.length > 0 && section(title, h("div.columns", {}, all.map(column)));
  return [
    error && message("failed", error),
    reason && message(error ? "stale" : state, `${PLANS[action]} (${reason}).`),
    [...new Map(traced?.stops.map((stop) => [stopText(stop), stop.is_gap]))].map(([text, isGap]) =>
      message(isGap ? "warning" : "", text),
    ),
    facts({
      Kind: KINDS[styleOf(node)],
      Materialized: node.materialization_type,
      Returns: node.return_kind,
      Table: isStored(node) && h("span.mono", {}, node.target.qualified_name),
      [ADDRESSES[node.kind] ?? "From"]: node.address && h("span.mono", {}, node.address),
      ...node.facts,
      "Last run": runLink(run_id),
      Tags:
        node.tags?.length > 0 &&
        h(
          "span.chips",
          {},
          node.tags.map((tag) => chip(tag)),
        ),
    }),
    columns("Arguments", node.arguments),
    columns(["Columns", hint], node.columns),
    columns(["Columns as last built", hint], built),
    !node.compiled && note(NOT_YET),
    canTrace &&
      node.columns.length + built.length === 0 &&
      section(
        "Columns",
        note(status.settled ? "They are not known until it is built." : "Compiling…"),
      ),
    status.is_site &&
      node.checks.length > 0 &&
      section("Checks", h("div.chips", {}, node.checks.map(check))),
    list("Reads", node.parents),
    list("Read by", node.children),
  ];
}

function code({ code }) {
  if (!code) return note("No file has its code.");
  return [
    h("p.note.mono", {}, code.path),
    listing(code),
    !code.complete && note("The file goes on."),
  ];
}

async function checks(node, at) {
  const rank = ({ last }) => ["warned", "failed"].indexOf(last?.status);
  const item = async ({ id, name, kind, attached_column_name: column, last }) =>
    h(
      "li",
      {},
      h(
        "div.row",
        {},
        mark(last?.status ?? "not run"),
        h("span.grow", {}, h("b", {}, name), " ", column && h("code", {}, column)),
        h("small", {}, kind.replace("sql_", "unit ").replace("_", " ")),
      ),
      h(
        "small.result",
        {},
        last?.status ?? "not run yet",
        last?.time && [
          " on ",
          h("a", { href: to("runs", { run: last.run_id }) }, moment(last.time)),
        ],
        last?.due && ", and runs again in the next build",
      ),
      last?.message && message(last.status, last.message),
      last?.has_rows && (await offenders(id, last.run_id, at)),
    );
  if (!node.compiled) return note(NOT_YET);
  if (!node.checks.length) return note("No audit, expectation or test is about this node.");
  const items = node.checks.toSorted((a, b) => rank(b) - rank(a)).map(item);
  return h("ul.checks", {}, await Promise.all(items));
}

async function rows(node, _, { branch }) {
  if (!isStored(node)) {
    if (node.kind !== "source" && (node.kind !== "model" || node.language !== "sql"))
      return note("It has no table in the lake.");
    if (!node.compiled) return note(NOT_YET);
    return grid(await get("sample", { id: node.id, branch, ref: branch }));
  }
  return ofTable(node, branch, async (table, ref) => grid(await get("rows", { table, ref })));
}

async function ofTable(node, branch, draw) {
  if (!isStored(node)) return note("It has no table in the lake.");
  try {
    return await draw(node.target.qualified_name, branch, node.id);
  } catch (error) {
    if (error.code !== 404) throw error;
    return note(
      `${branch} does not have its table yet. Run `,
      h("code", {}, "headrace build"),
      ".",
    );
  }
}

const isInProject = ({ kind }) => kind !== "export" && kind !== "exposure";

// Each has a title, what draws it, and which nodes have it.
const TABS = {
  about: ["Overview", about],
  code: ["Code", code, ({ kind }) => kind !== "export"],
  checks: ["Checks", checks, isInProject],
  rows: ["Rows", rows, isInProject],
  profile: ["Profile", (node, _, { branch }) => ofTable(node, branch, profileOf), isStored],
  history: ["History", (node, _, { branch }) => ofTable(node, branch, revisionsOf), isStored],
};
