// The two WebAuthn ceremonies. The node uses base64url, and the browser's API uses bytes.

import { actionForOtherComputer } from "../other-computers/card-ids.js";
import { get, PageError, post, startSession } from "./api.js";
import { showRecoveryCode } from "./recovery-code.js";

/** @import { Action, LockReply } from "./types.js" */

/** @typedef {{type: "public-key", id: string}} Descriptor */

/**
 * @typedef {Omit<PublicKeyCredentialCreationOptions, "challenge" | "user" | "excludeCredentials"> & {
 *   challenge: string, user: {id: string, name: string, displayName: string},
 *   excludeCredentials?: Descriptor[]}} CreationOptions
 */

/**
 * @typedef {Omit<PublicKeyCredentialRequestOptions, "challenge" | "allowCredentials"> & {
 *   challenge: string, allowCredentials: Descriptor[]}} RequestOptions
 */

/**
 * @template Options
 * @typedef {{ceremony: string, options: {publicKey: Options}, wants_secret?: boolean}} Challenge
 */

/** @typedef {Challenge<CreationOptions>} Enrolment */
/** @typedef {{message: string, enrol?: Enrolment, recovery_code?: string}} PasskeyResult */

/** @typedef {{id: string, bytes: string}} PrfInput The node learns only the id. */

const PRF_INPUT_KEY = "drawbridge-prf-input";

const NOT_SIGNED_IN = "The passkey did not sign you in. Try again, or use the passphrase.";
const NOT_CREATED = "No passkey was made, so nothing changed. Try again.";
const NOT_CONFIRMED =
  "The passkey did not confirm it was you, so nothing changed. Try again, or see “Lost your passkey?” " +
  "in Settings.";

/**
 * Makes a passkey.
 * @param {Enrolment} challenge
 * @returns {Promise<string>} A message that says what happens next.
 */
export async function enrol({ ceremony, options }) {
  const { challenge, user, excludeCredentials = [], extensions } = options.publicKey;
  const input = prfInput();
  const credential = await promptForPasskey(NOT_CREATED, () =>
    navigator.credentials.create({
      publicKey: {
        ...options.publicKey,
        challenge: decode(challenge),
        user: { ...user, id: decode(user.id) },
        excludeCredentials: excludeCredentials.map(decodeDescriptor),
        extensions: { ...extensions, ...askForSecret(input) },
      },
    }),
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  const outcome = await finish("/api/passkey/finish", {
    ceremony,
    credential: encodeCredential(credential, { attestationObject: encode(response.attestationObject) }),
    secret: secretOf(credential, input),
  });
  return outcome.message;
}

/**
 * Carries out one action with one touch. The node binds the challenge to this exact action.
 * @param {Action} action
 * @returns {Promise<string>} A message that says what happens next.
 */
export async function touch(action) {
  return (
    touchForOtherComputer(action) ?? (await signChallenge(await post("/api/touch/start", { action }))).message
  );
}

/**
 * Null unless the action decides cards of another of the person's computers.
 * @param {Action | {type: "reply", id: string, text: string}} action
 */
export function touchForOtherComputer(action) {
  const other = actionForOtherComputer(action);
  if (!other) return null;
  return post(`${other.api}/touch/start`, other.action)
    .then((challenge) => signChallenge(challenge, undefined, other.api))
    .then(({ message }) => message);
}

/**
 * Signs a challenge with the passkey and sends the result. Use this instead of `touch` if the challenge comes
 * from another endpoint, or if you need more of the response than its message.
 * @param {Challenge<RequestOptions>} challenge
 * @param {() => void} [onTouched] Called after the touch, before the node performs the action.
 */
export async function signChallenge(challenge, onTouched, api = "/api") {
  const signed = await sign(challenge, NOT_CONFIRMED);
  onTouched?.();
  return finish(`${api}/touch/finish`, signed);
}

/**
 * Whether the node is locked, and whether a passkey can sign in from this browser.
 * @param {AbortSignal} signal
 * @returns {Promise<LockReply>}
 */
export function readLock(signal) {
  return get(`/api/lock?input_id=${prfInput().id}`, signal);
}

/** One touch signs in, and unlocks the node if it is locked. */
export async function signInWithPasskey() {
  const signed = await sign(await post(`/api/sign-in/start?input_id=${prfInput().id}`), NOT_SIGNED_IN);
  const reply = await post("/api/sign-in/finish", signed).catch((error) => {
    throw error.code === "touch_rejected" ? new PageError(error.code, NOT_SIGNED_IN) : error;
  });
  startSession(reply);
}

/**
 * @param {Challenge<RequestOptions>} challenge
 * @param {string} failureMessage
 */
async function sign({ ceremony, options, wants_secret }, failureMessage) {
  const { challenge, allowCredentials } = options.publicKey;
  const input = prfInput();
  const credential = await promptForPasskey(failureMessage, () =>
    navigator.credentials.get({
      publicKey: {
        ...options.publicKey,
        challenge: decode(challenge),
        allowCredentials: allowCredentials.map(decodeDescriptor),
        extensions: wants_secret ? askForSecret(input) : {},
      },
    }),
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return {
    ceremony,
    credential: encodeCredential(credential, {
      authenticatorData: encode(response.authenticatorData),
      signature: encode(response.signature),
      userHandle: response.userHandle && encode(response.userHandle),
    }),
    secret: wants_secret ? secretOf(credential, input) : undefined,
  };
}

/**
 * A page on any port of localhost can ask the passkey for its secret. The input is therefore random, and kept
 * in storage that only this origin, port included, can read.
 * @returns {PrfInput}
 */
function prfInput() {
  const [storedId, storedBytes] = localStorage.getItem(PRF_INPUT_KEY)?.split(" ") ?? [];
  if (storedId && storedBytes) return { id: storedId, bytes: storedBytes };
  const id = hex(crypto.getRandomValues(new Uint8Array(16)));
  const bytes = encode(crypto.getRandomValues(new Uint8Array(32)).buffer);
  localStorage.setItem(PRF_INPUT_KEY, `${id} ${bytes}`);
  return { id, bytes };
}

/** @param {PrfInput} input */
function askForSecret({ bytes }) {
  return { prf: { eval: { first: decode(bytes) } } };
}

/**
 * What the PRF extension gave, in hexadecimal. It opens the vault, so it must never be stored.
 * @param {PublicKeyCredential} credential
 * @param {PrfInput} input
 */
function secretOf(credential, input) {
  const output = credential.getClientExtensionResults?.().prf?.results?.first;
  const bytes = new Uint8Array(/** @type {ArrayBuffer} */ (output ?? new ArrayBuffer(0)));
  return bytes.length === 32 ? { output: hex(bytes), input_id: input.id } : undefined;
}

/** @param {Uint8Array} bytes */
export function hex(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Whether this computer can make a passkey with no phone, security key or password manager. */
export async function hasOwnAuthenticator() {
  const asked = window.PublicKeyCredential?.isUserVerifyingPlatformAuthenticatorAvailable?.();
  return (await asked?.catch(() => false)) ?? false;
}

/**
 * The node sends a recovery code only once, so it is shown here instead of relying on each caller.
 * @param {string} path
 * @param {object} body
 */
async function finish(path, body) {
  /** @type {PasskeyResult} */
  const outcome = await post(path, body);
  if (outcome.recovery_code) showRecoveryCode(outcome.recovery_code);
  return outcome;
}

/**
 * @param {string} failureMessage The error message if the prompt returns no passkey.
 * @param {() => Promise<Credential | null>} prompt
 */
async function promptForPasskey(failureMessage, prompt) {
  if (!window.PublicKeyCredential) {
    throw new PageError(
      "no_passkeys",
      "This browser cannot use passkeys. Open this page in another browser.",
    );
  }
  const credential = await prompt().catch((error) => {
    // Browsers give this one error for a cancel, a time-out and a failed check alike.
    if (error.name === "NotAllowedError") return null;
    if (error.name === "InvalidStateError") {
      throw new PageError(
        "passkey_held",
        "That device already has one of your passkeys. Choose another device.",
      );
    }
    throw new PageError("passkey_failed", `Your browser could not use the passkey: ${error.message}`);
  });
  if (!credential) throw new PageError("not_confirmed", failureMessage);
  return /** @type {PublicKeyCredential} */ (credential);
}

/**
 * @param {PublicKeyCredential} credential
 * @param {Record<string, string | null>} response
 */
function encodeCredential(credential, response) {
  return {
    id: credential.id,
    rawId: encode(credential.rawId),
    type: credential.type,
    response: { ...response, clientDataJSON: encode(credential.response.clientDataJSON) },
    extensions: {},
  };
}

/** @param {Descriptor} descriptor */
function decodeDescriptor(descriptor) {
  return { ...descriptor, id: decode(descriptor.id) };
}

/** @param {string} base64url */
function decode(base64url) {
  const binary = atob(base64url.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(binary, (character) => character.charCodeAt(0));
}

/** @param {ArrayBuffer} bytes */
function encode(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
