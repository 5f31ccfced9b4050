// The two WebAuthn ceremonies. The node speaks base64url; the browser takes and gives bytes.

/** @import { Action } from "./types.js" */
import { Problem, post } from "./api.js";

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

export async function enrolPasskey() {
  /** @type {{ceremony: string, options: {publicKey: CreationOptions}}} */
  const { ceremony, options } = await post("/api/passkey/start");
  const { challenge, user, excludeCredentials = [] } = options.publicKey;
  const credential = await askBrowser(() =>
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
  await post("/api/passkey/finish", {
    ceremony,
    credential: encodeCredential(credential, { attestationObject: encode(response.attestationObject) }),
  });
}

/**
 * Carries out one action with one touch. The node fixes the action before it issues the challenge.
 * @param {Action} action
 * @returns {Promise<string>} What happens next.
 */
export async function touch(action) {
  /** @type {{ceremony: string, options: {publicKey: RequestOptions}}} */
  const { ceremony, options } = await post("/api/touch/start", { action });
  const { challenge, allowCredentials } = options.publicKey;
  const credential = await askBrowser(() =>
    navigator.credentials.get({
      publicKey: {
        ...options.publicKey,
        challenge: decode(challenge),
        allowCredentials: allowCredentials.map(decodeDescriptor),
      },
    }),
  );
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  /** @type {{message: string}} */
  const { message } = await post("/api/touch/finish", {
    ceremony,
    credential: encodeCredential(credential, {
      authenticatorData: encode(response.authenticatorData),
      signature: encode(response.signature),
      userHandle: response.userHandle && encode(response.userHandle),
    }),
  });
  return message;
}

/** @param {() => Promise<Credential | null>} prompt */
async function askBrowser(prompt) {
  if (!window.PublicKeyCredential) {
    throw new Problem("no_passkeys", "This browser cannot use passkeys. Open this page in another browser.");
  }
  const credential = await prompt().catch((error) => {
    // Browsers give this one error for a cancel, a time-out and a failed check alike.
    if (error.name === "NotAllowedError") return null;
    throw new Problem("passkey_failed", `Your browser could not use the passkey: ${error.message}`);
  });
  if (!credential) {
    throw new Problem(
      "not_confirmed",
      "The passkey did not confirm it was you, so nothing changed. Try again.",
    );
  }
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
