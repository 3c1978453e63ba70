// The only way that anything gets into the page. A string is always a text node.

function built(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on") && value) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element from `tag.class.class`. Children that are false, null or "" are left out. */
export function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = built(document.createElement(tag), attributes, children);
  if (classes.length) element.classList.add(...classes);
  return element;
}

export function svg(tag, attributes, ...children) {
  return built(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const STATEFUL = "a, button, select, summary, details, [tabindex], [data-key]";

/** An element's parts that can have focus or be scrolled, each under a key that it keeps. */
function partsOf(element) {
  const parts = new Map();
  const counts = new Map();
  for (const part of element.querySelectorAll(STATEFUL)) {
    const key =
      part.dataset.key ?? part.tagName + (part.matches("details") ? "" : part.textContent);
    counts.set(key, (counts.get(key) ?? 0) + 1);
    parts.set(`${counts.get(key)} ${key}`, part);
  }
  return parts;
}

/** Replace an element's children. Focus, scrolling and `data-kept` folds carry over. */
export function fill(element, ...children) {
  const before = [...partsOf(element)];
  const focused = before.findIndex(([, part]) => part === document.activeElement);
  const kept = before
    .filter(([, part]) => part.scrollLeft || part.scrollTop || "kept" in part.dataset)
    .map(([key, part]) => [key, part.scrollLeft, part.scrollTop, part.scrollHeight, part.open]);
  element.replaceChildren(...present(children));
  if (focused < 0 && !kept.length) return;
  const after = partsOf(element);
  for (const [key, left, top, height, isOpen] of kept.filter(([key]) => after.has(key))) {
    const heir = after.get(key);
    if ("kept" in heir.dataset) heir.open = isOpen;
    // A log counts from its end, so its place moves by all that it has gained.
    heir.scrollTo(left, top < 0 ? top - (heir.scrollHeight - height) : top);
  }
  if (focused < 0) return;
  // If that part is gone, one near its place will do, but none that would take what is typed.
  const near = [...after.values()]
    .slice(0, focused + 1)
    .findLast((part) => part.matches("a, button, summary"));
  (after.get(before[focused][0]) ?? near)?.focus({ preventScroll: true });
}
