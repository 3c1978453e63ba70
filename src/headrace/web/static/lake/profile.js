// What a table's columns hold, and how the table has grown.

import { get } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { counted, duration, moment, number, short } from "../format.js";
import { value } from "../grid.js";
import { note, table } from "../parts.js";
import { to } from "../route.js";

export async function profileOf(name, ref) {
  const { rows, is_exact, columns } = await get("profile", { table: name, ref });
  const row = ({ name, type, nulls, distinct, lowest, highest, bins, common }) =>
    h(
      "tr",
      {},
      h("td.mono", {}, name, h("small.type", {}, type)),
      h("td.number", { class: !nulls && "faint" }, number(nulls), nulls > 0 && share(nulls, rows)),
      h("td.number", {}, !is_exact && "≈ ", number(distinct)),
      h("td", {}, bins.length ? histogram(bins) : frequent(common)),
      [lowest, highest].map((end) => h("td.cell", { title: end }, end !== null && value(end))),
    );
  const right = (title) => h("th.number", {}, title);
  const heads = ["Column", right("NULLs"), right("Distinct"), "Spread", "Lowest", "Highest"];
  return [
    h("div.profile", {}, table(heads, columns.map(row))),
    note(`Of all ${counted(rows, "row")}.`, !is_exact && " Distinct values are estimated."),
  ];
}

function share(part, whole) {
  const percent = Math.floor((1000 * part) / whole) / 10;
  return h("small", {}, ` (${percent || "<0.1"}%)`);
}

const bars = (kind, counts, titleOf) => {
  const bar = (count, i) => {
    const height = count ? `max(2px, ${(100 * count) / Math.max(...counts)}%)` : 0;
    return h("span", { title: titleOf(i) }, h("i", { style: { height } }));
  };
  const label = counts.map((_, i) => titleOf(i)).join(", ");
  return h(`span.spread.${kind}`, { role: "img", "aria-label": label }, counts.map(bar));
};

const histogram = (bins) => bars("bins", bins, (i) => counted(bins[i], "row"));

const frequent = (common) =>
  common.length > 0 &&
  h(
    "span.row",
    {},
    bars(
      "common",
      common.map(([, count]) => count),
      (i) => `${common[i][0]}: ${counted(common[i][1], "row")}`,
    ),
    h("small.cut", {}, value(common[0][0])),
    h("small", {}, `× ${number(common[0][1])}`),
  );

/** `node` is the id of the table's model, if that is known. */
export async function revisionsOf(name, ref, node) {
  const revisions = await get("revisions", { table: name, ref, node });
  const rising = revisions.toReversed();
  const plot = (title, key) =>
    rising.filter((each) => each[key] !== null).length > 1 &&
    chart({
      labels: rising.map(({ time }) => moment(time)),
      series: [[title, rising.map((each) => each[key])]],
      isLine: key === "rows",
      width: 440,
      height: 170,
    });
  const row = ({ commit, time, message, rows, run_id, seconds }) => {
    const after = `@${commit.slice(0, 12)}`;
    const changes = to("diff", { before: `${after}~1`, after, table: name });
    return h(
      "tr",
      {},
      h("td", {}, moment(time)),
      h("td.number", {}, rows !== null && number(rows)),
      h(
        "td.number",
        {},
        seconds !== null && h("a", { href: to("runs", { run: run_id }) }, duration(seconds)),
      ),
      h("td", {}, h("a.mono", { href: changes }, short(commit)), " ", message),
    );
  };
  const heads = ["When", h("th.number", {}, "Rows"), h("th.number", {}, "Build time"), "Commit"];
  return [
    h("div.charts", {}, plot("Rows", "rows"), plot("Seconds to build", "seconds")),
    table(heads, revisions.map(row)),
  ];
}
