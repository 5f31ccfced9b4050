// The two WebAuthn ceremonies. The node speaks base64url; the browser takes and gives bytes.

import { Problem, post } from "./api.js";
/** @import { Action } from "./types.js" */
import { showRecoveryCode } from "./recovery-code.js";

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
 * @typedef {{ceremony: string, options: {publicKey: Options}}} Challenge
 */

/** @typedef {Challenge<CreationOptions>} Enrolment */
/** @typedef {{message: string, enrol?: Enrolment, recovery_code?: string}} Outcome */

const NOT_CREATED = "No passkey was made, so nothing changed. Try again.";
const NOT_CONFIRMED =
  "The passkey did not confirm it was you, so nothing changed. Try again, or see “Lost your passkey?” in Settings.";

/**
 * Makes a passkey.
 * @param {Enrolment} challenge
 * @returns {Promise<string>} What happens next.
 */
export async function enrol({ ceremony, options }) {
  const { challenge, user, excludeCredentials = [] } = options.publicKey;
  const credential = await askBrowser(NOT_CREATED, () =>
    navigator.credentials.create({
      publicKey: {
        ...options.publicKey,
        challenge: decode(challenge),
        user: { ...user, id: decode(user.id) },
        excludeCredentials: excludeCredentials.map(decodeDescriptor),
      },
    }),
  );
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  const outcome = await finish("/api/passkey/finish", {
    ceremony,
    credential: encodeCredential(credential, { attestationObject: encode(response.attestationObject) }),
  });
  return outcome.message;
}

/**
 * Carries out one action with one touch. The node fixes the action before it issues the challenge.
 * @param {Action} action
 * @returns {Promise<string>} What happens next.
 */
export async function touch(action) {
  const { message } = await answer(await post("/api/touch/start", { action }));
  return message;
}

/**
 * The second half of a touch, for those that start elsewhere or give more than a message.
 * @param {Challenge<RequestOptions>} challenge
 * @param {() => void} [onTouched] Called before the node sets to work.
 */
export async function answer({ ceremony, options }, onTouched) {
  const { challenge, allowCredentials } = options.publicKey;
  const credential = await askBrowser(NOT_CONFIRMED, () =>
    navigator.credentials.get({
      publicKey: {
        ...options.publicKey,
        challenge: decode(challenge),
        allowCredentials: allowCredentials.map(decodeDescriptor),
      },
    }),
  );
  onTouched?.();
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return finish("/api/touch/finish", {
    ceremony,
    credential: encodeCredential(credential, {
      authenticatorData: encode(response.authenticatorData),
      signature: encode(response.signature),
      userHandle: response.userHandle && encode(response.userHandle),
    }),
  });
}

/** Whether this computer can make a passkey with no phone, security key or password manager. */
export async function hasOwnAuthenticator() {
  const asked = window.PublicKeyCredential?.isUserVerifyingPlatformAuthenticatorAvailable?.();
  return (await asked?.catch(() => false)) ?? false;
}

/**
 * A recovery code is given only once, so no caller is left to remember to show it.
 * @param {string} path
 * @param {object} body
 */
async function finish(path, body) {
  /** @type {Outcome} */
  const outcome = await post(path, body);
  if (outcome.recovery_code) showRecoveryCode(outcome.recovery_code);
  return outcome;
}

/**
 * @param {string} refusal What to say if the prompt ends with no passkey.
 * @param {() => Promise<Credential | null>} prompt
 */
async function askBrowser(refusal, prompt) {
  if (!window.PublicKeyCredential) {
    throw new Problem("no_passkeys", "This browser cannot use passkeys. Open this page in another browser.");
  }
  const credential = await prompt().catch((error) => {
    // Browsers give this one error for a cancel, a time-out and a failed check alike.
    if (error.name === "NotAllowedError") return null;
    if (error.name === "InvalidStateError") {
      throw new Problem("passkey_held", "That device already holds one of your passkeys. Choose another.");
    }
    throw new Problem("passkey_failed", `Your browser could not use the passkey: ${error.message}`);
  });
  if (!credential) throw new Problem("not_confirmed", refusal);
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
