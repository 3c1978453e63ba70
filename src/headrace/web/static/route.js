// What the page shows is in its address, as in #/graph?node=model:orders.

/** A list gives its parameter once for each item, and what is empty is left out. */
export function queryOf(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value].flat().map((each) => [name, each]),
  );
  const text = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { view: path, at: Object.fromEntries(new URLSearchParams(query)) };
}

/** The address of a view, on the same branch. */
export const to = (view, at = {}) => `#/${view}${queryOf({ branch: route().at.branch, ...at })}`;

/** The present address, with some changes. */
export const here = (changes) => to(route().view, { ...route().at, ...changes });

export function go(address) {
  location.hash = address;
}
