// Calls to the node, and the sign-in token that they carry.

import { otherComputerOf } from "../other-computers/card-ids.js";

/** @import { Confirmation, SignInReply } from "./types.js" */

// Local storage is scoped to this port, whereas a cookie would be sent to every other program on localhost.
const TOKEN_KEY = "drawbridge-token";

/** An error whose message can be shown to the person as it is. */
export class PageError extends Error {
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

let hasExpired = false;
let isSigningOut = false;

/** Whether the node ended the last sign-in, and not the person. */
export function hasSignInExpired() {
  return hasExpired;
}

export function isSignedIn() {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string} passphrase */
export async function signIn(passphrase) {
  startSession(await post("/api/sign-in", { passphrase }));
}

/** @param {SignInReply} reply */
export function startSession({ token }) {
  hasExpired = false;
  localStorage.setItem(TOKEN_KEY, token);
  session.dispatchEvent(new Event("change"));
}

/** `drawbridge demo` opens the page already signed in. A token that is not a demo's changes nothing. */
export async function takeDemoSignIn() {
  const [, token] = /^#demo=(\w+)$/.exec(location.hash) ?? [];
  if (!token) return;
  history.replaceState(null, "", "#/inbox");
  const headers = { Authorization: `Bearer ${token}` };
  const state = await fetch("/api/state?brief=true", { headers, cache: "no-store", credentials: "omit" })
    .then((response) => response.json())
    .catch(() => null);
  if (state?.demo) localStorage.setItem(TOKEN_KEY, token);
}

export async function signOut() {
  // The browser forgets the token even when the node cannot be told.
  isSigningOut = true;
  await post("/api/sign-out").catch(() => {});
  isSigningOut = false;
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
 * @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export function post(path, body = {}, signal = undefined) {
  return request(path, { method: "POST", body: JSON.stringify(body), signal });
}

/**
 * Denies or cancels a request. This needs no touch.
 * @param {string} id
 * @returns {Promise<string>} A message that says what happens next.
 */
export function deny(id) {
  const other = otherComputerOf(id);
  return postForMessage(`${other?.api ?? "/api"}/deny`, { id: other?.id ?? id });
}

/**
 * Posts a call that only removes access, and so needs no touch.
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<string>} A message that says what happens next.
 */
export async function postForMessage(path, body) {
  /** @type {Confirmation} */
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
      throw new PageError(
        "not_running",
        "Drawbridge is not running. Run “drawbridge start”, then try again.",
      );
    },
  );
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;

  // A late rejection of an old token must not end a newer session.
  if (body?.error?.code === "signed_out" && token !== null && token === localStorage.getItem(TOKEN_KEY)) {
    hasExpired = !isSigningOut;
    forgetToken();
  }
  throw new PageError(
    body?.error?.code ?? "unreadable",
    body?.error?.message ??
      `Drawbridge sent a response that this page cannot read (status ${response.status}).`,
  );
}

function forgetToken() {
  if (!isSignedIn()) return;
  localStorage.removeItem(TOKEN_KEY);
  session.dispatchEvent(new Event("change"));
}
