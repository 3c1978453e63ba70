// How each kind of node is told apart.

import { h } from "../dom.js";
import { icon } from "../icons.js";

export const KINDS = {
  source: "Source",
  seed: "Seed",
  model: "SQL model",
  python: "Python model",
  function: "Function",
  loader: "Loader",
  task: "Task",
  asset: "Asset",
  export: "Export",
  exposure: "Exposure",
};

export const styleOf = ({ kind, language }) =>
  kind === "model" && language === "python" ? "python" : kind;

export const kindIcon = (style) => h("span.kind", { "data-kind": style }, icon(style));
