// Two refs compared: their tables, then one table's columns and rows.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted } from "../format.js";
import { badge, blank, choice, iconButton, note, refField, slot } from "../parts.js";
import { go, here } from "../route.js";
import { described } from "./change.js";

const MOST_LISTED = 500;

export function diffView() {
  const [list, detail] = [slot("nav.list", { "aria-label": "Changed tables" }), slot("article")];
  const fields = ["before", "after"].map(refField);
  const [before, after] = fields.map(({ input }) => input);
  const compare = (a, b) =>
    go(here({ before: a.value.trim(), after: b.value.trim(), table: null, key: null }));
  const onsubmit = (event) => {
    event.preventDefault();
    compare(before, after);
  };
  const parted = h("input", {
    type: "checkbox",
    onchange: () => go(here({ parted: parted.checked && 1, table: null, key: null })),
  });
  const form = h(
    "form.toolbar",
    { onsubmit },
    h("label.row", {}, "From", before),
    iconButton("swap", "Swap the sides", () => compare(after, before)),
    h("label.row", {}, "To", after),
    h("button.primary", {}, "Compare"),
    h(
      "label.row",
      { title: "Leave out what only the first has changed" },
      parted,
      "Since they parted",
    ),
    note("A branch, a tag, @hash, branch~N or run:ID"),
    fields.map(({ list }) => list),
  );
  const element = h(
    "div.stack",
    {},
    form,
    h("div.split", {}, h("aside", {}, list.element), detail.element),
  );
  let asked, typed, difference;

  function update(at, status) {
    const sides = {
      before: at.before ?? (status.branch === "main" ? "main~1" : "main"),
      after: at.after ?? status.branch,
    };
    if (typed !== JSON.stringify(sides)) [before.value, after.value] = [sides.before, sides.after];
    typed = JSON.stringify(sides);
    parted.checked = Boolean(at.parted);
    const key = typed + at.parted + status.versions.refs;
    for (const field of fields) field.suggest(status);
    const range = { before: `${sides.before}...${sides.after}` };
    if (key !== asked) difference = get("diff", at.parted ? range : sides);
    asked = key;
    const found = difference;
    const chosen = ({ tables }) => tables.find((each) => !at.table || each.table === at.table);
    list.show([key, at], () =>
      found.then(
        (all) => listed(all.tables, chosen(all)),
        () => null,
      ),
    );
    detail.show([key, at.table, at.key], async () => {
      const all = await found;
      const pinned = { before: `@${all.before}`, after: `@${all.after}` };
      // The server knows all spellings of a table's name, and refuses one that neither side has.
      const named = at.table && (await get("diff", { ...pinned, table: at.table }));
      const [change] = (named || all).tables;
      if (change) return described(change, pinned, JSON.parse(at.key ?? "null"));
      const what = at.table ? `rows of ${at.table}` : "tables";
      const start = at.parted ? "The commit where they parted" : sides.before;
      return blank("No difference", `${start} and ${sides.after} hold the same ${what}.`);
    });
  }

  return { element, update };
}

function listed(tables, chosen) {
  const link = (each) =>
    choice(
      each.table,
      here({ table: each.table, key: null }),
      each === chosen,
      h("span.grow", {}, each.table),
      badge(each.status),
    );
  return [
    h("h3", {}, `${counted(tables.length, "table")} differ${tables.length === 1 ? "s" : ""}`),
    tables.slice(0, MOST_LISTED).map(link),
    tables.length > MOST_LISTED && note("Run headrace diff for the rest."),
  ];
}
