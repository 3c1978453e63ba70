// A run's journal and results, joined into one step for each node and check.

/** In the order in which they began. Those that never began, such as the reused, come last. */
export function stepsOf({ run, journal, nodes, extents, checks }, now) {
  const steps = new Map();
  const step = (id) => steps.get(id) ?? steps.set(id, { id, status: "running", lines: [] }).get(id);
  for (const [seconds, id, event, text] of journal.filter(([, id]) => id)) {
    if (event === "printed") {
      step(id).lines.push(text);
    } else if (event === "started") {
      const status = run.status === "running" ? "running" : "interrupted";
      Object.assign(step(id), { start: seconds, end: Math.max(now, seconds), status });
    } else {
      const told = event === "failed" || event === "warned" ? { error: text } : { reason: text };
      Object.assign(step(id), { end: seconds, status: event, ...told });
    }
  }
  for (const { id, status, reason, rows, error, extent } of nodes) {
    Object.assign(step(id), { status, reason, rows, error, mode: extent?.mode, how: extents[id] });
  }
  for (const [id, status, hasRows] of checks) Object.assign(step(id), { status, hasRows });
  const start = (each) => each.start ?? (each.error ? each.end : Number.MAX_VALUE);
  return [...steps.values()].sort((a, b) => start(a) - start(b));
}
