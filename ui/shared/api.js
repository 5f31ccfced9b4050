// Calls to the node, and the sign-in token that they carry.

// Storage is scoped to this port. A cookie would reach every other program on localhost.
const TOKEN_KEY = "drawbridge-token";

/** A failure whose message is ready to show. */
export class Problem extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** Fires "change" when this tab or another one signs in or out. */
export const session = new EventTarget();

addEventListener("storage", (event) => {
  if (event.key === TOKEN_KEY || event.key === null) session.dispatchEvent(new Event("change"));
});

export function isSignedIn() {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string} passphrase */
export async function signIn(passphrase) {
  /** @type {{token: string}} */
  const { token } = await post("/api/sign-in", { passphrase });
  localStorage.setItem(TOKEN_KEY, token);
  session.dispatchEvent(new Event("change"));
}

export async function signOut() {
  // The browser forgets the token even when the node cannot be told.
  await post("/api/sign-out").catch(() => {});
  forgetToken();
}

/**
 * @template T
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function get(path, signal) {
  return request(path, { signal });
}

/**
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export function post(path, body = {}) {
  return request(path, { method: "POST", body: JSON.stringify(body) });
}

/**
 * Stops a request, which needs no touch.
 * @param {string} id
 * @returns {Promise<string>} What happens next.
 */
export function deny(id) {
  return postForMessage("/api/deny", { id });
}

/**
 * For the calls that take power away, and so need no touch.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<string>} What happens next.
 */
export async function postForMessage(path, body) {
  /** @type {{message: string}} */
  const { message } = await post(path, body);
  return message;
}

/**
 * @template T
 * @param {string} path
 * @param {RequestInit} init
 * @returns {Promise<T>}
 */
async function request(path, init) {
  const token = localStorage.getItem(TOKEN_KEY);
  const headers = new Headers();
  if (token) headers.set("Authorization", `Bearer ${token}`);
  if (init.body) headers.set("Content-Type", "application/json");

  const response = await fetch(path, { ...init, headers, cache: "no-store", credentials: "omit" }).catch(
    () => {
      throw new Problem("not_running", "Drawbridge is not running. Run “drawbridge start”, then try again.");
    },
  );
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;

  // A late refusal of an old token must not end a newer sign-in.
  if (body?.error?.code === "signed_out" && token === localStorage.getItem(TOKEN_KEY)) forgetToken();
  throw new Problem(
    body?.error?.code ?? "unreadable",
    body?.error?.message ??
      `Drawbridge sent an answer that this page cannot read (status ${response.status}).`,
  );
}

function forgetToken() {
  if (!isSignedIn()) return;
  localStorage.removeItem(TOKEN_KEY);
  session.dispatchEvent(new Event("change"));
}
