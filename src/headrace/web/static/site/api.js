// In a static site, this stands for ../api.js. It answers from the files that `headrace docs` wrote.

import { Refusal } from "../refusal.js";
import { traceIn } from "./lineage.js";

export const outages = 0;
// A site has no token and no query page.
export const [signIn, post] = [];

globalThis.headraceSite = {};
const loading = new Map();

/** They are scripts, as a page at a `file://` address can fetch nothing else. */
function part(name) {
  const load = (resolve, reject) => {
    const src = `headrace-site/${name}.js`;
    const onload = () => resolve(headraceSite[name]);
    const onerror = () => reject(new Refusal({ message: `The site lacks ${src}.`, code: 404 }));
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  };
  if (!loading.has(name)) loading.set(name, new Promise(load));
  return loading.get(name);
}

const ANSWERS = {
  status: async () => ({
    name: (await part("graph")).name,
    is_site: true,
    has_project: true,
    settled: true,
    branches: [],
    versions: {},
  }),
  graph: async () => ({ graph: await part("graph"), states: {}, problems: [], settled: true }),
  node: async ({ id }) => ({ ...(await part("nodes"))[id], compiled: true }),
  async lineage({ id, column }) {
    const [nodes, lineage] = await Promise.all([part("nodes"), part("lineage")]);
    if (!Object.hasOwn(lineage.starts[id] ?? {}, column)) {
      throw new Refusal({ message: `${nodes[id].name} has no column "${column}".`, code: 404 });
    }
    return traceIn(lineage, lineage.starts[id][column]);
  },
  select() {
    throw new Refusal({ message: "Selectors need headrace serve.", code: 400 });
  },
};

export const get = async (path, parameters) => ANSWERS[path](parameters);
