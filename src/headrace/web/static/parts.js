// The pieces that several views are made of.

import { fill, h } from "./dom.js";
import { icon } from "./icons.js";
import { here } from "./route.js";

const TONES = {
  good: ["fresh", "built", "passed", "success", "added"],
  warn: ["stale", "warned", "interrupted", "changed", "warning"],
  bad: ["failed", "dropped", "error"],
  again: ["running", "always"],
};
const WORDS = { unbuilt: "not built", always: "always runs" };

export const toneOf = (status) =>
  Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "idle";
export const wordFor = (status) => WORDS[status] ?? status;

/** A status as a shape and a colour, so that it does not depend on colour alone. */
export function mark(status) {
  const about = { role: "img", "aria-label": wordFor(status), title: wordFor(status) };
  return h(
    `span.mark.${toneOf(status)}`,
    { ...about, "data-status": status },
    icon(toneOf(status)),
  );
}

export const badge = (status, text = wordFor(status)) =>
  h(`span.badge.${toneOf(status)}`, {}, text);
export const chip = (...children) => h("span.chip", {}, children);
export const note = (...children) => h("p.note", {}, children);
export const section = (title, ...children) => h("section", {}, h("h3", {}, title), children);
export const blank = (title, ...text) => h("div.blank", {}, h("h2", {}, title), note(text));

/** Its first line is a sentence. What follows, such as rows or a traceback, keeps its layout. */
export function message(status, text) {
  const [first, ...rest] = text.split("\n");
  const more = rest.length > 0 && h("pre", { tabindex: 0, "data-key": first }, rest.join("\n"));
  return h(`div.message.${toneOf(status)}`, {}, h("p", {}, first), more);
}

/** Printed lines, scrolled to the last. */
export const log = (key, lines, onscroll) =>
  h("div.log", { tabindex: 0, "data-key": `log ${key}`, onscroll }, h("pre", {}, lines.join("\n")));

export function iconButton(name, label, onclick) {
  const about = { type: "button", "aria-label": label, title: label, "data-key": label };
  return h("button.icon-button", { ...about, onclick }, icon(name));
}

/** Pairs of a name and a value, less those without one. */
export function facts(pairs) {
  const shown = Object.entries(pairs).filter(([, value]) => value || value === 0);
  const fact = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl.facts", {}, shown.map(fact));
}

export function table(heads, rows) {
  const head = heads.map((each) => (each instanceof Node ? each : h("th", {}, each)));
  const body = h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
  return h("div.grid", { tabindex: 0, "data-key": body.tHead.textContent }, body);
}

/** A box for any ref, and the `list` of branches and tags that it suggests. */
export function refField(name) {
  const list = h("datalist", { id: `${name}-refs` });
  const about = { name, list: list.id, required: true, spellcheck: "false", autocomplete: "off" };
  let version;
  function suggest({ branches, tags, versions }) {
    if (version === versions.refs) return;
    version = versions.refs;
    const options = [...branches, ...tags].map(({ name }) => h("option", { value: name }));
    fill(list, options);
  }
  return { input: h("input.mono", about), list, suggest };
}

/** Links to the parts of a page, from their titles by name. */
export function tabs(label, titles, chosen) {
  const link = ([name, title]) => {
    const about = { href: here({ tab: name }), "data-key": name };
    return h("a", { ...about, "aria-current": name === chosen && "page" }, title);
  };
  return h("nav.tabs", { "aria-label": label }, Object.entries(titles).map(link));
}

export function problemList(problems) {
  const item = ({ severity, place, message }) =>
    h(
      "li",
      {},
      mark(severity),
      h("span", {}, place && h("code", {}, `${place.path}:${place.line}`), " ", message),
    );
  return h("ul.problems", {}, problems.map(item));
}

/** A link in a list, of which one is the chosen. */
export const choice = (key, href, chosen, ...children) =>
  h("a.choice", { href, "data-key": key, "aria-current": chosen && "true" }, children);

// A click is lost if its element is replaced between the press and the release.
let released;
addEventListener("pointerdown", ({ button, target }) => {
  if (button || !target.closest("a, button, summary, .log")) return;
  released = new Promise((done) => {
    addEventListener("pointerup", () => setTimeout(done), { once: true });
    setTimeout(done, 1000);
  });
});

/** An element whose `show` draws only if its inputs changed. An overtaken answer is dropped. */
export function slot(spec, attributes) {
  const element = h(spec, attributes);
  let shown;
  let turns = 0;
  async function show(inputs, draw) {
    if (JSON.stringify(inputs) === shown) return;
    shown = JSON.stringify(inputs);
    const turn = ++turns;
    element.setAttribute("aria-busy", true);
    let content;
    try {
      content = await draw();
    } catch (error) {
      content = h("div.failure", { role: "alert" }, message("failed", error.message));
    }
    await released;
    if (turn !== turns) return;
    element.removeAttribute("aria-busy");
    fill(element, content);
  }
  return { element, show };
}
