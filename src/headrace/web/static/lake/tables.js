// The tables of any ref, each with its columns and first rows.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, number, size } from "../format.js";
import { grid } from "../grid.js";
import { icon } from "../icons.js";
import { blank, chip, choice, facts, note, slot, table, tabs } from "../parts.js";
import { here, to } from "../route.js";
import { profileOf, revisionsOf } from "./profile.js";

const MOST_LISTED = 300;
const TITLES = { rows: "Rows", profile: "Profile", history: "History" };
const PARTS = {
  rows: async (table, ref) => grid(await get("rows", { table, ref })),
  profile: profileOf,
  history: revisionsOf,
};

export function tablesView() {
  const [list, about, sample] = [
    slot("nav.list", { "aria-label": "Tables" }),
    slot("div"),
    slot("div"),
  ];
  const filter = h("input", {
    placeholder: "Find a table",
    "aria-label": "Find a table",
    "data-search": "",
    oninput: () => update(...latest),
  });
  const element = h(
    "div.split",
    {},
    h("aside", {}, h("div.field", {}, icon("search"), filter, h("kbd", {}, "/")), list.element),
    h("article", {}, about.element, sample.element),
  );
  let latest, asked, tables;

  function update(at, status) {
    latest = [at, status];
    const ref = at.ref ?? status.branch;
    const key = JSON.stringify([ref, status.versions.refs]);
    if (key !== asked) tables = get("tables", { ref });
    asked = key;
    const all = tables;
    const chosen = async () => at.table ?? (await all)[0]?.name;
    const tab = Object.hasOwn(PARTS, at.tab) ? at.tab : "rows";
    list.show([key, at, filter.value], () =>
      all.then(
        async (found) => listed(found, await chosen(), filter.value),
        () => null,
      ),
    );
    about.show([key, at], async () => {
      const name = await chosen();
      if (!name) return blank(`${ref} has no tables`, "Build the project, or import a file.");
      const info = await get("table", { table: name, ref });
      return [described(info, ref), tabs("Parts of the table", TITLES, tab)];
    });
    sample.show([key, at.table, tab], async () => {
      const name = await chosen().catch(() => null); // What is wrong is said once, above.
      return (
        name &&
        PARTS[tab](name, ref).catch((error) => (error.code === 404 ? null : Promise.reject(error)))
      );
    });
  }

  return { element, update };
}

function listed(tables, chosen, text) {
  const found = tables.filter(({ name }) => name.toLowerCase().includes(text.trim().toLowerCase()));
  const spaces = Map.groupBy(found.slice(0, MOST_LISTED), ({ name }) => name.split(".")[0]);
  const link = ({ name, kind, rows }) =>
    choice(
      name,
      here({ table: name }),
      name === chosen,
      h("span.grow", {}, name.split(".")[1]),
      h("small", {}, rows === null ? kind : number(rows)),
    );
  return [
    [...spaces].map(([space, each]) => [h("h3", {}, space), each.map(link)]),
    found.length > MOST_LISTED &&
      note(`${counted(found.length - MOST_LISTED, "more table")}. Type to find one.`),
    text && !found.length && note("No table has that in its name."),
  ];
}

function described(info, ref) {
  const isView = info.rows === null;
  const column = ({ name, type, doc }) =>
    h("tr", {}, h("td.mono", {}, name), h("td.type", {}, type), h("td.prose", {}, doc));
  return [
    h(
      "div.row",
      {},
      h("h1", {}, `${info.namespace}.${info.name}`),
      chip(icon("branch"), ref.slice(0, 40)),
      h("span.grow"),
      h(
        "a.button",
        { href: to("query", { ref, table: `${info.namespace}.${info.name}` }) },
        "Query",
      ),
    ),
    info.description && h("p.description", {}, info.description),
    facts({
      Kind: info.kind,
      Rows: !isView && number(info.rows),
      Size: !isView && `${size(info.bytes)} in ${counted(info.files, "file")}`,
      "Partitioned by": info.partitioned_by.join(", "),
      "Built by": info.owner,
    }),
    h(
      "details",
      { open: info.columns.some(({ doc }) => doc), "data-key": info.name, "data-kept": "" },
      h("summary.fold", { "data-key": "columns" }, counted(info.columns.length, "column")),
      table(["Name", "Type", "Description"], info.columns.map(column)),
    ),
  ];
}
