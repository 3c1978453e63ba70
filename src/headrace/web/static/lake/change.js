// How one table differs between two commits: its columns, its SQL and its rows.

import { get } from "../api.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { grid } from "../grid.js";
import { badge, chip, message, note, section, table } from "../parts.js";
import { Refusal, orRefusal } from "../refusal.js";
import { go, here } from "../route.js";

/** `key` is null for the table's own, and empty to compare whole rows. */
export async function described(change, sides, key) {
  const counts = [change.rows_before, change.rows_after].filter((count) => count !== null);
  const column = ({ name, before, after, renamed_from: was }) =>
    h(
      "tr",
      {},
      h("td.mono", {}, was ? `${was} → ${name}` : name),
      h("td", {}, badge(before && after ? "changed" : after ? "added" : "dropped")),
      h("td.type", {}, before),
      h("td.type", {}, after),
    );
  return [
    h("div.row", {}, h("h1", {}, change.table), badge(change.status)),
    note(change.kind, counts.length > 0 && ` · ${counts.map(number).join(" → ")} rows`),
    change.renamed_from && note(`Renamed from ${change.renamed_from}.`),
    change.columns.length > 0 &&
      section("Columns", table(["Name", "Change", "Before", "After"], change.columns.map(column))),
    change.inputs.length > 0 &&
      h("div.chips", {}, note("It reads what changed:"), change.inputs.map(input)),
    change.sql.length > 0 &&
      section("SQL", h("pre.code.patch", { tabindex: 0, "data-key": "sql" }, change.sql.map(line))),
    change.kind !== "function" && (await rowsOf(change, sides, key).catch(refused)),
  ];
}

const input = (name) => h("a.chip", { href: here({ table: name, key: null }) }, name);
const line = (text) =>
  h("span.line", { class: { "+": "come", "-": "gone", "@": "faint" }[text[0]] }, text, "\n");

function refused(error) {
  if (!(error instanceof Refusal)) throw error;
  return message("failed", error.message);
}

async function rowsOf({ table, status, columns: changed }, sides, key) {
  if (status !== "changed") {
    const [ref, look] = status === "added" ? [sides.after, "come"] : [sides.before, "gone"];
    return section(
      "Rows",
      grid(await get("rows", { table, ref }), () => look),
    );
  }
  const [answer, info] = await Promise.all([
    orRefusal(get("diff", { ...sides, table, key, whole: key?.length === 0 && 1, rows: 1 })),
    get("table", { table, ref: sides.after }),
  ]);
  const isShared = (name) => !changed.some((each) => each.name === name && !each.before);
  const shared = info.columns.map(({ name }) => name).filter(isShared);
  // A key that repeats is a step on the way to a longer one.
  if (answer instanceof Refusal) return [keyPicker(shared, key ?? []), refused(answer)];
  const rows = answer.tables[0]?.rows;
  if (!rows) return note("The sides share no column, so their rows cannot be compared.");
  const part = (title, sample, total, look) =>
    total > 0 &&
    section(
      title,
      grid({ ...sample, total }, () => look),
    );
  const cells = rows.changed_cells;
  const columns = Object.entries(rows.changed_columns);
  return [
    h(
      "div.counts",
      {},
      [
        ["added", "good"],
        ["removed", "bad"],
        ["changed", "warn"],
      ].map(
        ([name, tone]) =>
          (name !== "changed" || rows.key.length > 0) &&
          h("div", { class: rows[name] > 0 && tone }, h("b", {}, number(rows[name])), ` ${name}`),
      ),
    ),
    keyPicker(shared, rows.key),
    rows.excluded.length > 0 && note(`The model's options leave out ${rows.excluded.join(", ")}.`),
    rows.tolerated.length > 0 &&
      note(`The model's options let ${rows.tolerated.join(", ")} differ a little.`),
    cells &&
      section(
        [
          "Changed cells",
          h(
            "span.chips",
            {},
            columns.map(([name, count]) => chip(`${name}: ${number(count)}`)),
          ),
        ],
        grid(cells, (i) => ["gone", "come"][i - rows.key.length - 1] ?? ""),
      ),
    part("Added rows", rows.added_rows, rows.added, "come"),
    part("Removed rows", rows.removed_rows, rows.removed, "gone"),
  ];
}

/** With a key, a row on both sides is one changed row, and not one removed and one added. */
function keyPicker(columns, chosen) {
  const toggle = (name) => {
    const isOn = chosen.includes(name);
    const key = isOn ? chosen.filter((each) => each !== name) : [...chosen, name];
    const onclick = () => go(here({ key: JSON.stringify(key) }));
    return h("button.chip", { "aria-pressed": `${isOn}`, onclick }, name);
  };
  const all = [...new Set([...columns, ...chosen])];
  return h("div.chips", {}, h("span.note", {}, "Pair rows by"), all.map(toggle));
}
