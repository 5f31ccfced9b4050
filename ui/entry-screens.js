// The screens that stand before the page proper: sign-in, passkey set-up, and a node that is away.

/** @import { Child } from "./shared/dom.js" */
/** @import { Part, State } from "./shared/types.js" */
import { passkeyChoices } from "./passkey-choices.js";
import { attempts } from "./shared/action-runner.js";
import { get, post, signIn, signOut } from "./shared/api.js";
import { button, el, field, form, viewHeading } from "./shared/dom.js";
import { enrol, hasOwnAuthenticator } from "./shared/passkey.js";
import { auditWarning } from "./tamper-warnings.js";

/** @param {AbortSignal} signal Ends when the screen goes. */
export function signInGate(signal) {
  const { problem, run } = attempts();
  const passphrase = el("input", { type: "password", autocomplete: "current-password", required: true });
  const submit = () =>
    run(async () => {
      passphrase.select();
      await signIn(passphrase.value);
    });
  const purpose = el(
    "p",
    {},
    "Decide what other people’s agents may ask of yours, and what yours sends back.",
  );
  const lockNote = el(
    "p",
    { class: "caution", hidden: true },
    "Drawbridge is locked. Nothing comes in or goes out until you sign in.",
  );

  async function showLock() {
    if (document.hidden) return;
    /** @type {{locked: boolean} | null} */
    const lock = await get("/api/lock", signal).catch(() => null);
    if (signal.aborted || !lock) return;
    lockNote.hidden = !lock.locked;
    purpose.hidden = lock.locked;
    document.title = `${lock.locked ? "Locked" : "Sign in"} · Drawbridge`;
  }
  // A tab may have lain here since before the computer restarted.
  document.addEventListener("visibilitychange", showLock, { signal });
  showLock();

  return gate(
    "Drawbridge",
    el("div", { "aria-live": "polite" }, purpose, lockNote),
    form(
      submit,
      field("Passphrase", passphrase, "The one you chose for Drawbridge. Never give it to an agent."),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Sign in")),
      problem,
    ),
  );
}

/** @returns {Part<State>} */
export function passkeyGate() {
  const { problem, run } = attempts();
  const warning = auditWarning({ canRestart: false });
  const choices = passkeyChoices();
  choices.hidden = true;
  hasOwnAuthenticator().then((has) => {
    if (!has) choices.hidden = false;
  });

  async function setUp() {
    const challenge = await post("/api/passkey/start");
    await enrol(challenge).catch((error) => {
      choices.hidden = false;
      throw error;
    });
  }

  const element = gate(
    "One more step",
    el(
      "p",
      {},
      "You approve things with a passkey: your fingerprint, face, device PIN or security key. " +
        "An agent on this computer can type and click, but it cannot do that for you.",
    ),
    el(
      "div",
      { class: "actions" },
      button("Set up passkey", () => run(setUp), "primary"),
      button("Sign out", signOut, "quiet"),
    ),
    problem,
    warning.element,
    choices,
  );
  return { element, update: warning.update };
}

export function restartingGate() {
  return gate(
    "Drawbridge is restarting",
    el(
      "p",
      { role: "alert" },
      "The new version is starting. You stay signed in, and this page comes back by itself.",
    ),
  );
}

export function notRunningGate() {
  return gate(
    "Drawbridge is not running",
    el("p", { role: "alert" }, "Nothing comes in or goes out while it is stopped. To start it, run:"),
    el("p", { class: "code" }, "drawbridge start"),
    el("p", { class: "hint" }, "Keep its window open. This page reconnects by itself."),
  );
}

/**
 * @param {string} title
 * @param {...Child} children
 */
function gate(title, ...children) {
  const logo = el("img", { src: "/ui/icon.svg", alt: "", width: "44", height: "44" });
  return el("main", { class: "gate panel" }, logo, viewHeading(title), ...children);
}
