// Following a column along a project's single links, as the server's tracer does.

const keyOf = (...point) => JSON.stringify(point);

/** A function that traces a column. The column "" stands for a node's rows. */
export function traceIn({ links, stops }) {
  const linksAt = {
    upstream: Map.groupBy(links, ([, , id, column]) => keyOf(id, column)),
    downstream: Map.groupBy(links, ([id, column]) => keyOf(id, column)),
  };
  const stopsAt = Map.groupBy(stops, (s) => keyOf(s.direction, s.after_id, s.after_column));

  return (id, column) => {
    const found = { links: [], stops: [], complete: true };

    /** Values do not flow through a node's rows. It gives the places where they would have to. */
    function walk(starts, direction, kind) {
      const [reached, turns] = [new Set(starts), []];
      const kindOf = (own) => (kind === "rows" ? kind : own);
      for (const key of reached) {
        for (const stop of stopsAt.get(keyOf(direction, ...JSON.parse(key))) ?? []) {
          found.stops.push({ ...stop, kind: kindOf(stop.kind) });
        }
        for (const link of linksAt[direction].get(key) ?? []) {
          const [from_id, from_column, to_id, to_column, own] = link;
          found.links.push({ from_id, from_column, to_id, to_column, kind: kindOf(own) });
          const next = keyOf(...(direction === "upstream" ? link.slice(0, 2) : link.slice(2, 4)));
          if (kindOf(own) === kind) reached.add(next);
          else turns.push(next);
        }
      }
      return turns;
    }

    for (const direction of ["upstream", "downstream"]) {
      const turns = walk([keyOf(id, column)], direction, "value");
      walk(direction === "upstream" ? [keyOf(id, ""), ...turns] : turns, direction, "rows");
    }
    return found;
  };
}
