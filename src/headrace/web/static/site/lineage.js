// Reading one trace out of all that `headrace docs` wrote. The tracer has decided each step.

export function traceIn({ positions }, starts) {
  const found = { links: [], stops: [], complete: true };
  const reached = new Set(starts);
  for (const index of reached) {
    const [id, column, isUpstream, , onward, stops] = positions[index];
    found.stops.push(...stops);
    for (const next of onward) {
      const [nextId, nextColumn, , kind] = positions[next];
      const [from_id, from_column, to_id, to_column] = isUpstream
        ? [nextId, nextColumn, id, column]
        : [id, column, nextId, nextColumn];
      if (id !== nextId) found.links.push({ from_id, from_column, to_id, to_column, kind });
      reached.add(next);
    }
  }
  return found;
}
