// The runs, and one of them as it goes on or as it ended.

import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, number, short } from "../format.js";
import { icon } from "../icons.js";
import { offenders } from "../offenders.js";
import {
  badge,
  blank,
  chip,
  choice,
  facts,
  log,
  mark,
  message,
  problemList,
  section,
  slot,
} from "../parts.js";
import { here, to } from "../route.js";
import { stepsOf } from "./steps.js";
import { isNode, timeline } from "./timeline.js";

const PAGE = 50;

export function runsView() {
  const [list, detail] = [slot("nav.list", { "aria-label": "Runs" }), slot("article")];
  let asked, page, followed;
  let ticks = 0;

  async function load(id) {
    if (followed?.id !== id)
      followed = { id, journal: [], opened: new Map(), held: new Map(), isLive: true };
    const run = followed;
    const skip = run.journal.length;
    run.isLoading = true;
    const answer = await get("run", { id, skip }).finally(() => (run.isLoading = false));
    run.journal = run.journal.slice(0, skip).concat(answer.journal);
    run.isLive = answer.run.status === "running";
    return { ...answer, journal: run.journal, opened: run.opened, held: run.held };
  }

  function update(at, status) {
    const limit = Number(at.limit) || PAGE;
    const key = JSON.stringify([limit, status.versions.runs]);
    if (key !== asked) page = get("runs", { limit });
    asked = key;
    const all = page;
    const chosen = async () => at.run ?? (await all).runs[0]?.id;
    list.show([key, at], async () => listed(await all, await chosen(), limit));
    const isReading = !getSelection().isCollapsed; // Drawing again would drop the selection.
    if (followed?.isLive && !followed.isLoading && !isReading) ticks += 1;
    detail.show([key, at, ticks], async () => {
      const id = await chosen();
      if (!id)
        return blank("No runs yet", "Run ", h("code", {}, "headrace build"), " and watch it here.");
      return described(await load(id), at);
    });
  }

  return { element: h("div.split", {}, h("aside", {}, list.element), detail.element), update };
}

function listed({ runs, more }, chosen, limit) {
  const link = ({ id, status, command, branch, started, seconds }) =>
    choice(
      id,
      here({ run: id, all: null, check: null }),
      id === chosen,
      mark(status),
      h("span.grow", {}, `${command} on ${branch}`, h("small", {}, moment(started))),
      h("small", {}, seconds === null ? status : duration(seconds)),
    );
  return [
    h("h3", {}, "Runs"),
    runs.map(link),
    more && choice("more", here({ limit: limit + PAGE }), false, "Older runs"),
  ];
}

async function described(details, at) {
  const { run, problems, journal, opened, held } = details;
  const isLive = run.status === "running";
  const end = run.seconds ?? (isLive ? details.age : (journal.at(-1)?.[0] ?? 0));
  const steps = stepsOf(details, end);
  const failures = steps.filter(({ status }) => status === "failed" || status === "warned");
  const remarks = journal.filter(([, id]) => !id).map(([, , , text]) => text);
  const counts = (all) =>
    [...Map.groupBy(all, ({ status }) => status)]
      .map(([status, each]) => `${number(each.length)} ${status}`)
      .join(", ");
  const tally = (mode, words) => {
    const count = steps.filter((step) => step.mode === mode).length;
    return count > 0 && `${number(count)} ${words}`;
  };
  const hasLeftTables = run.status === "failed" && run.tables && !run.commit;
  const failure = async ({ id, status, error, hasRows }) => [
    message(status, error ?? status),
    hasRows && (await offenders(id, run.id, at)),
  ];
  return [
    h(
      "div.row",
      {},
      h("h1", {}, run.command, " ", h("span.mono.faint", {}, run.id)),
      chip(icon("branch"), run.branch),
      badge(run.status),
      h("span.grow"),
      hasLeftTables &&
        h("a.button", { href: to("tables", { ref: `run:${run.id}` }) }, "Its unpublished tables"),
    ),
    facts({
      Started: moment(run.started),
      Took: duration(Math.max(0, end)),
      By: run.author,
      Target: run.target,
      Nodes: counts(steps.filter(isNode)),
      Tables: [tally("partial", "in part"), tally("whole", "whole")].filter(Boolean).join(", "),
      Checks: counts(steps.filter((step) => !isNode(step))),
      Commit:
        run.commit &&
        h(
          "a.mono",
          { href: to("history", { ref: `@${run.commit.slice(0, 12)}` }) },
          short(run.commit),
        ),
      Parameters: Object.entries(run.parameters)
        .map((pair) => pair.join("="))
        .join(", "),
    }),
    problems.length > 0 && problemList(problems),
    failures.length > 0 &&
      section("What went wrong", await Promise.all(failures.slice(0, 20).map(failure))),
    section("Timeline", timeline(steps, end, { opened, held, isLive, showsAll: at.all })),
    remarks.length > 0 && section("Remarks", log("", remarks)),
  ];
}
