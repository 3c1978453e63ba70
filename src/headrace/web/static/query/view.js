// The query page: SQL on any ref, with its rows as a table, a chart or a file.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, duration } from "../format.js";
import { grid } from "../grid.js";
import { mark, message, note, refField } from "../parts.js";
import { Refusal } from "../refusal.js";
import { here } from "../route.js";
import { editor, spelled } from "./editor.js";
import { plot } from "./plot.js";

const LOOKS = ["Table", "Bars", "Lines"];

export function queryView() {
  let names, namesKey, addressed, running, result, branch;
  let [look, chosen] = [LOOKS[0], {}];
  const box = editor(() => names);
  const ref = refField("ref");
  const button = h("button.primary", {}, "Run");
  const [progress, answer] = [h("span.row.note", { role: "status" }), h("div.answer")];
  const trouble = h("div", { role: "status" });
  const form = h(
    "form",
    {
      onsubmit: (event) => (event.preventDefault(), running ? running.abort() : run()),
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(),
      oninput: () => sessionStorage.setItem("draft", box.input.value),
    },
    box.element,
    h("div.row", {}, button, h("label.row.note", {}, "On", ref.input), ref.list, progress),
  );
  box.input.value = sessionStorage.getItem("draft") ?? "";
  ref.input.addEventListener("change", () => keep());

  /** Put the query in the address. Opening an address never runs one. */
  function keep() {
    const [sql, on] = [box.input.value, ref.input.value.trim()];
    history.replaceState(null, "", here({ sql, ref: on !== branch && on, table: null }));
    addressed = { sql, on };
    return { sql, ref: on };
  }

  /** The server's answer, or nothing if there is none. A new request stops the one before. */
  async function ask(asked, read) {
    running?.abort();
    const own = (running = new AbortController());
    fill(button, "Stop");
    fill(progress, mark("running"), "Running");
    try {
      return await post("query", asked, own.signal, read);
    } catch (error) {
      if (running !== own) return;
      const failure = own.signal.aborted ? note("Stopped.") : message("failed", error.message);
      if (!asked.download) fill(answer);
      answer.prepend(h("div", { role: "alert" }, failure));
    } finally {
      if (running === own) {
        running = null;
        fill(button, "Run");
        fill(progress);
      }
    }
  }

  async function run() {
    if (!box.input.value.trim()) return;
    const asked = keep();
    fill(trouble);
    const rows = await ask(asked);
    if (!rows) return;
    result = { ...rows, asked };
    draw();
  }

  async function download() {
    const { sql, ref: on } = result.asked;
    const file = await ask({ sql, ref: `@${result.commit}`, download: true }, "blob");
    if (!file) return;
    const href = URL.createObjectURL(file);
    h("a", { href, download: `query on ${on}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  function draw() {
    const { rows, complete, seconds, asked } = result;
    const choice = (name) =>
      h(
        "button",
        { "aria-pressed": `${name === look}`, onclick: () => ((look = name), draw()) },
        name,
      );
    const choose = (changes) => ((chosen = { ...chosen, ...changes }), draw());
    const count = `${complete ? "" : "Over "}${counted(rows.length, "row")}`;
    fill(
      answer,
      h(
        "div.chips",
        {},
        LOOKS.map(choice),
        h("span.grow.note", {}, `${count} on ${asked.ref}, in ${duration(seconds)}`),
        h("button", { onclick: download }, "Download CSV"),
      ),
      look === "Table" ? grid(result) : plot(result, look === "Lines", chosen, choose),
    );
  }

  async function update(at, status) {
    branch = status.branch;
    const on = at.ref ?? branch;
    ref.suggest(status);
    if (addressed?.on !== on) ref.input.value = on;
    if (at.sql && addressed?.sql !== at.sql) box.input.value = at.sql;
    addressed = { on, sql: at.sql };
    const key = JSON.stringify([on, status.versions.refs, at.table]);
    if (key === namesKey) return;
    namesKey = key;
    const found = await get("names", { ref: on }).catch((error) => error);
    if (key !== namesKey) return;
    const known = found instanceof Error ? null : found;
    fill(trouble, found instanceof Refusal && message("failed", found.message));
    names = known;
    if (!known || !at.table) return;
    box.input.value = `SELECT *\nFROM ${spelled(at.table, known.namespace)}`;
    keep();
  }

  fill(
    answer,
    note("Ctrl-Enter runs the query, and Tab completes a name. It can only read the lake."),
  );
  return { element: h("article.query", {}, form, trouble, answer), update };
}
