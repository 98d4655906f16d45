/** Calls of /api/v1/, which is all that the console uses. The login lives in this module's memory only. */

/** @typedef {Record<string, any>} Json An object of docs/api.md. */

// Without the user and password that the page's address may hold, which fetch() refuses.
const BASE = new URL("../api/v1/", location.origin + location.pathname);
const PATIENCE = 30_000;

export const NO_ANSWER = "The broker does not answer.";
const UNKNOWN_OUTCOME = "No answer came from the broker, so this may or may not have been done.";

let authorization = "";

/** Has an event "refused" when the broker no longer takes the login, or asks for one. */
export const session = new EventTarget();

export class ApiError extends Error {
  /** @param {number} status 0 when there was no answer. @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error @param {number[]} statuses */
export const hasStatus = (error, ...statuses) => error instanceof ApiError && statuses.includes(error.status);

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
 * @param {Json} [values] The arguments; those that are null or undefined are left out.
 * @param {AbortSignal} [signal]
 * @returns {Promise<Json>}
 */
export async function call(method, path, values = {}, signal = AbortSignal.timeout(PATIENCE)) {
  const url = new URL(path, BASE);
  const given = Object.entries(values).filter(([, value]) => value !== null && value !== undefined);
  const login = authorization;
  const headers = new Headers({ "X-Requested-With": "wsnd-console" });
  if (login) headers.set("Authorization", login);
  if (method === "POST") headers.set("Content-Type", "application/json");
  else url.search = new URLSearchParams(given).toString();

  const body = method === "POST" ? JSON.stringify(Object.fromEntries(given)) : undefined;
  const unanswered = () => Promise.reject(new ApiError(0, method === "GET" ? NO_ANSWER : UNKNOWN_OUTCOME));
  // A removal goes through even if the page is closing.
  const keepalive = method === "DELETE";
  const reply = await fetch(url, { method, headers, body, signal, keepalive }).catch(unanswered);
  if (reply.ok) return reply.status === 204 ? {} : reply.json().catch(unanswered);
  const refusal = await reply.json().catch(() => null);
  // These come from a proxy, in the broker's place.
  if (!refusal?.error && [502, 503, 504].includes(reply.status)) return unanswered();
  const error = new ApiError(
    reply.status,
    refusal?.error?.message ?? `The broker answered HTTP ${reply.status}.`,
  );
  if (reply.status === 401 && login === authorization) {
    logOut(); // each further try would count towards a lockout
    session.dispatchEvent(new CustomEvent("refused", { detail: login ? error.message : "" }));
  }
  throw error;
}

/** A GET that gives null for what does not exist. @param {string} path @param {Json} [values] */
export const lookUp = (path, values) =>
  call("GET", path, values).catch((error) => (hasStatus(error, 404) ? null : Promise.reject(error)));
