// Line drawings on a grid of 16.

import { svg } from "./dom.js";

const PATHS = {
  source: "M3 4c0-2.7 10-2.7 10 0s-10 2.7-10 0v8c0 2.7 10 2.7 10 0V4M3 8c0 2.7 10 2.7 10 0",
  seed: "M4 2h5l3.5 3.5V14H4zM9 2v3.5h3.5M6.5 8.5H10M6.5 11H10",
  model: "M2.5 3h11v10h-11zM2.5 6.5h11M6.5 6.5V13",
  python: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  function: "M12 2.7C9 1.5 8.4 4 8 8s-1 6.5-4 5.3M5 7h6.5",
  loader: "M8 2v8M4.8 7 8 10.2 11.2 7M2.5 10.5v3h11v-3",
  task: "M4.5 2.8v10.4L13 8z",
  asset: "M8 1.8 13.5 5v6L8 14.2 2.5 11V5zM2.5 5 8 8.2 13.5 5M8 8.2v6",
  export: "M8 10.5v-8M4.8 5.5 8 2.3l3.2 3.2M2.5 10.5v3h11v-3",
  exposure: "M2 2.5h12v8.5H2zM5.5 13.5h5M5.5 8.5v-2M8 8.5V5M10.5 8.5v-1",
  branch: "M4.5 2v12M12 3.5V5c0 4-7.5 2-7.5 6.5",
  tag: "M2.5 2.5h5l6 6-5 5-6-6zM5.5 5.5h.1",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.3 10.3 14 14",
  filter: "M2 4h12M4.5 8h7M6.5 12h3",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5h5M8 8h6M8 11h5",
  swap: "M3 5.5h10L10.5 3M13 10.5H3L5.5 13",
  chevron: "M6 4l4 4-4 4",
  good: "M4 8.4 6.8 11 12 5.2",
  bad: "M5 5l6 6M11 5l-6 6",
  warn: "M8 4v4.8M8 11.8v.1",
  idle: "M5 8h6",
  again: "M12 8a4 4 0 1 1-1.4-3M11.3 3v2.5H8.8",
};

export function icon(name, place = {}) {
  const box = { viewBox: "0 0 16 16", width: 16, height: 16, "aria-hidden": true };
  return svg("svg", { class: "icon", ...box, ...place }, svg("path", { d: PATHS[name] }));
}
