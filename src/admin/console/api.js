/** Calls of /api/v1/, which is all that the console uses. The login lives in this module's memory only. */

/** @typedef {Record<string, any>} Json An object of docs/api.md. */

// Without the user and password that the page's address may hold, which fetch() refuses.
const BASE = new URL("../api/v1/", location.origin + location.pathname);

let authorization = "";

export class ApiError extends Error {
  /** @param {number} status 0 when there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} user @param {string} password */
export function logIn(user, password) {
  const bytes = new TextEncoder().encode(`${user}:${password}`);
  authorization = `Basic ${btoa(String.fromCharCode(...bytes))}`;
}

export function logOut() {
  authorization = "";
}

export function isLoggedIn() {
  return authorization !== "";
}

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} path
 * @param {Json} [values] The arguments.
 * @param {AbortSignal} [signal]
 * @returns {Promise<Json>}
 */
export async function call(method, path, values = {}, signal = AbortSignal.timeout(30_000)) {
  const url = new URL(path, BASE);
  const headers = new Headers({ "X-Requested-With": "wsnd-console" });
  if (authorization) headers.set("Authorization", authorization);
  if (method === "POST") headers.set("Content-Type", "application/json");
  else url.search = new URLSearchParams(values).toString();

  const body = method === "POST" ? JSON.stringify(values) : undefined;
  const reply = await fetch(url, { method, headers, body, signal }).catch(() => {
    throw new ApiError(0, "The broker does not answer.");
  });
  if (reply.ok) return reply.status === 204 ? {} : reply.json();
  const refusal = await reply.json().catch(() => null);
  throw new ApiError(reply.status, refusal?.error?.message ?? `The broker answered HTTP ${reply.status}.`);
}
