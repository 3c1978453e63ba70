// The rows that failed an audit, as its run recorded them.

import { get } from "./api.js";
import { h } from "./dom.js";
import { grid } from "./grid.js";
import { message } from "./parts.js";
import { here } from "./route.js";

/** A link, and the rows if the address asks for them. */
export async function offenders(id, run, at) {
  const isOpen = at.check === id;
  const link = { href: here({ check: !isOpen && id }), "data-key": `rows of ${id}` };
  const failure = (error) => message("failed", error.message);
  return [
    h("a.offenders", link, isOpen ? "Hide the rows" : "Show the rows"),
    isOpen && (await get("offenders", { id, run }).then(grid, failure)),
  ];
}
