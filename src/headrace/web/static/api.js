// Asking the server.

import { Refusal } from "./refusal.js";
import { queryOf } from "./route.js";

/** How many requests got no answer. Each makes the views ask again for what they show. */
export let outages = 0;

/** The token is kept for this tab only, and is never part of an address. */
export function signIn(token) {
  sessionStorage.setItem("token", token);
}

async function ask(path, read, { headers, ...options } = {}) {
  const token = sessionStorage.getItem("token");
  const login = token && { Authorization: `Bearer ${token}` };
  try {
    const response = await fetch(`api/${path}`, { headers: { ...headers, ...login }, ...options });
    if (response.ok) return await response[read]();
    throw new Refusal((await response.json()).error); // A proxy's own error has no such shape.
  } catch (error) {
    if (error instanceof Refusal || error.name === "AbortError") throw error;
    outages += 1;
    throw new Error("The server is not answering.");
  }
}

export const get = (path, parameters = {}, signal) =>
  ask(path + queryOf(parameters), "json", { signal });

export const post = (path, body, signal, read = "json") =>
  ask(path, read, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
