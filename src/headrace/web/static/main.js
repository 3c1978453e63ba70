// The frame: it asks for the status every second, and hands it to the view in the address.

import { get, outages, signIn } from "./api.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { graphView } from "./graph/view.js";
import { icon } from "./icons.js";
import { diffView } from "./lake/diff.js";
import { historyView } from "./lake/history.js";
import { tablesView } from "./lake/tables.js";
import { badge, blank, mark, message, note } from "./parts.js";
import { queryView } from "./query/view.js";
import { go, here, route, to } from "./route.js";
import { runsView } from "./runs/view.js";

// Each gives an `element`, and an `update(at, status)` that is called again and again.
const VIEWS = {
  graph: ["Graph", graphView],
  tables: ["Tables", tablesView],
  query: ["Query", queryView],
  history: ["History", historyView],
  diff: ["Compare", diffView],
  runs: ["Runs", runsView],
};
const part = (id) => document.getElementById(id);

let status;
let asked; // The branch that the status was asked for.
let framed;
let open = {};
let timer;

function mount(key, make) {
  if (open.key !== key) {
    open = { key, ...make() };
    fill(part("main"), open.element);
  }
  return open;
}

function draw() {
  if (!status) return;
  const { view, at } = route();
  const isKnown = Object.hasOwn(VIEWS, view) && !status.is_site;
  const name = isKnown ? view : status.has_project ? "graph" : "tables";
  if (name !== view) history.replaceState(null, "", to(name, at));
  const frame = JSON.stringify([name, at.branch, status]);
  if (frame !== framed) drawFrame(name);
  framed = frame;
  if (status.lake_error && name !== "graph") {
    mount(status.lake_error, () => ({ element: blank("No lake to show", status.lake_error) }));
  } else if (status.gone && status.gone === at.branch) {
    mount(`${status.gone} ${location.hash}`, () => ({ element: goneBranch(status) }));
  } else if (asked === at.branch) {
    mount(name, VIEWS[name][1]).update(at, status);
  }
}

function goneBranch({ gone, branch, lake_error }) {
  const why = lake_error ?? "It was deleted or renamed, or belongs to another lake.";
  const link = h("a", { href: here({ branch: null }) }, `Show this page on ${branch}`);
  return blank(`The branch ${gone} is gone`, why, " ", link);
}

function drawFrame(view) {
  const link = ([name, [title]]) =>
    h("a", { href: to(name), "aria-current": name === view && "page" }, title);
  const names = status.branches.map(({ name }) => name);
  const picker = part("branch");
  document.title = `${VIEWS[view][0]} · ${status.name} · Headrace`;
  fill(part("project"), status.name);
  fill(part("views"), !status.is_site && Object.entries(VIEWS).map(link));
  fill(
    part("activity"),
    status.running > 0 &&
      h("a", { href: to("runs") }, mark("running"), `${counted(status.running, "run")} going on`),
  );
  if (names.join() !== [...picker.options].map(({ value }) => value).join()) {
    fill(
      picker,
      names.map((name) => h("option", { value: name }, name)),
    );
  }
  picker.value = status.gone ? "" : status.branch;
  picker.hidden = !names.length;
}

function askForToken() {
  const input = h("input", {
    type: "password",
    "aria-label": "Token",
    autocomplete: "current-password",
    pattern: "[!-~]+",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(input.value);
    poll();
  };
  const form = h(
    "form.blank",
    { onsubmit },
    h("h2", {}, "This server needs its token"),
    note("It is the value of ", h("code", {}, "HEADRACE_SERVE_TOKEN"), " where the server runs."),
    h("div.row", {}, input, h("button.primary", {}, "Open")),
    sessionStorage.getItem("token") && message("failed", "That is not the token."),
  );
  status = undefined;
  mount(Symbol(), () => ({ element: form }));
  input.focus();
}

async function poll() {
  const { branch } = route().at;
  let wait = 1000;
  try {
    const answer = await get("status", { branch }, AbortSignal.timeout(20_000));
    for (const name in answer.versions) answer.versions[name] += ` ${outages}`;
    if (branch === route().at.branch) [status, asked] = [answer, branch];
    if (answer.running) wait = 400;
    if (!answer.settled) wait = 200;
  } catch (error) {
    if (error.code === 401) return askForToken();
    fill(part("activity"), badge("failed", error.message));
    framed = wait = undefined;
  }
  clearTimeout(timer);
  if (!status?.is_site) timer = setTimeout(() => document.hidden || poll(), wait ?? 2000);
  if (wait) draw();
}

function setTheme(theme) {
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
}

/** `/` goes to the view's search box, and the arrows move along any list of choices. */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const search = document.querySelector("[data-search]");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    search.select();
  } else if (step && event.target.matches(".choice, aside [data-search]")) {
    event.preventDefault();
    const all = [...event.target.closest("aside").querySelectorAll("[data-search], .choice")];
    all[all.indexOf(event.target) + step]?.focus();
  }
}

if (localStorage.getItem("theme")) setTheme(localStorage.getItem("theme"));
part("theme").append(icon("theme"));
part("theme").addEventListener("click", () => {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((document.documentElement.dataset.theme ?? preferred) === "dark" ? "light" : "dark");
});
part("branch").addEventListener("change", ({ target }) =>
  go(here({ branch: target.value, ref: null })),
);
addEventListener("keydown", onKey);
addEventListener("hashchange", () => {
  draw();
  poll();
});
document.addEventListener("visibilitychange", () => document.hidden || poll());
poll();
