// A box for SQL that completes the names of tables and columns, and keywords.

import { fill, h } from "../dom.js";

const MOST = 8;
const KEYWORDS =
  "SELECT FROM WHERE GROUP ORDER BY HAVING QUALIFY LIMIT WITH AS ON USING JOIN LEFT RIGHT FULL INNER CROSS UNION INTERSECT EXCEPT ALL DISTINCT CASE WHEN THEN ELSE END AND OR NOT IN IS NULL LIKE ILIKE BETWEEN EXISTS OVER PARTITION FILTER WINDOW ASC DESC CAST INTERVAL TRUE FALSE PIVOT UNPIVOT TABLE COLUMN DEFAULT CHECK OFFSET TO".split(
    " ",
  );
const TYPED = /(?:([\p{L}\d_]+)\.)?([\p{L}\d_]*)$/u;

const quoted = (name) =>
  /^[a-z_]\w*$/i.test(name) && !KEYWORDS.includes(name.toUpperCase())
    ? name
    : `"${name.replaceAll('"', '""')}"`;

/** A table as a query names it. `namespace` is that of bare names. */
export function spelled(table, namespace) {
  const [space, name] = table.split(/\.(.*)/s);
  return space === namespace ? quoted(name) : `${quoted(space)}.${quoted(name)}`;
}

/** What could stand at the caret, as triples of what is matched, what is put in, and a remark. */
function candidates({ namespace, tables }, sql, before, qualifier) {
  const all = Object.keys(tables).map((table) => [table, ...table.toLowerCase().split(/\.(.*)/s)]);
  const inSpace = all.filter(([, space]) => space === qualifier);
  if (inSpace.length)
    return inSpace.map(([table, , name]) => [name, spelled(table, table.split(".")[0]), "table"]);
  const words = new Set(sql.toLowerCase().match(/[\p{L}\d_]+/gu));
  const named = all.filter(([, , name]) => words.has(name));
  const columnsOf = (some) =>
    some.flatMap(([table]) => tables[table].map(([name, type]) => [name, quoted(name), type]));
  if (qualifier) {
    const aliased = sql
      .toLowerCase()
      .matchAll(new RegExp(`(\\w+)"?\\s+(?:as\\s+)?${qualifier}\\b(?!\\.)`, "g"));
    const meant = [qualifier, ...[...aliased].map((match) => match[1])];
    return columnsOf(named.filter(([, , name]) => meant.includes(name)));
  }
  const names = all.flatMap(([table, , name]) =>
    [name, table].map((text) => [text, spelled(table, namespace), "table"]),
  );
  if (/\b(from|join)\s+$/i.test(before)) return names;
  return [...columnsOf(named), ...KEYWORDS.map((word) => [word, word, ""]), ...names];
}

/** `namesNow` gives the lake's tables and columns, once they are known. */
export function editor(namesNow) {
  let [found, active, isChosen, typed] = [[], 0, false, ""];
  const list = h("ul.results", { id: "completions", role: "listbox", hidden: true });
  const input = h("textarea", {
    "aria-label": "SQL",
    "aria-autocomplete": "list",
    "aria-controls": "completions",
    placeholder: "SELECT …",
    spellcheck: "false",
    autocapitalize: "off",
    wrap: "off",
    oninput: look,
    onblur: () => show([]),
    onpointerdown: () => show([]),
    onkeydown,
  });

  function look() {
    const before = input.value.slice(0, input.selectionStart);
    const [whole, qualifier, start] = before.slice(-200).match(TYPED);
    if (!whole || !namesNow()) return show([]);
    const rest = before.slice(0, -whole.length);
    const fitting = candidates(namesNow(), input.value, rest, qualifier?.toLowerCase()).filter(
      ([text]) => text.toLowerCase().startsWith(start.toLowerCase()),
    );
    const unique = [...new Map(fitting.map((each) => [each[1], each])).values()];
    const lines = before.split("\n");
    [typed, active, isChosen] = [start, 0, false];
    list.style.left = `min(${lines.at(-1).length - start.length}ch - ${input.scrollLeft}px, 100% - 360px)`;
    list.style.top = `calc(${lines.length}lh + ${14 - input.scrollTop}px)`;
    show(unique.filter(([, text]) => text.toLowerCase() !== start.toLowerCase()).slice(0, MOST));
  }

  function show(options) {
    found = options;
    const option = ([, text, remark], i) => {
      const onpointerdown = (event) => (event.preventDefault(), take(text));
      const about = { id: `completion-${i}`, role: "option", "aria-selected": `${i === active}` };
      return h("li", { ...about, onpointerdown }, h("span.grow", {}, text), h("small", {}, remark));
    };
    fill(list, found.map(option));
    list.hidden = !found.length;
    input.setAttribute("aria-activedescendant", found.length ? `completion-${active}` : "");
  }

  function take(text) {
    input.selectionStart -= typed.length;
    document.execCommand("insertText", false, text); // No other way keeps the box's undo.
    show([]);
  }

  function onkeydown(event) {
    if (!found.length) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      [active, isChosen] = [(active + step + found.length) % found.length, true];
      show(found);
    } else if (event.key === "Tab" || (event.key === "Enter" && isChosen)) {
      take(found[active][1]);
    } else {
      return event.key === "Shift" || show([]);
    }
    event.preventDefault();
  }

  return { element: h("div.editor", {}, input, list), input };
}
