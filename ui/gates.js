// The screens that stand before the page proper: sign-in, passkey set-up, and a node that is down.

/** @import { Child } from "./dom.js" */
/** @import { Part, State } from "./types.js" */
import { signIn, signOut } from "./api.js";
import { attempts } from "./attempt.js";
import { button, el, field, form, viewHeading } from "./dom.js";
import { auditWarning } from "./integrity.js";
import { enrolPasskey } from "./passkey.js";

export function signInGate() {
  const { problem, run } = attempts();
  const passphrase = el("input", { type: "password", autocomplete: "current-password", required: true });
  const submit = () =>
    run(async () => {
      passphrase.select();
      await signIn(passphrase.value);
    });
  return gate(
    "Drawbridge",
    el("p", {}, "Decide what other people’s agents may ask of yours, and what yours sends back."),
    form(
      submit,
      field("Passphrase", passphrase, "The one you typed to start Drawbridge. Never give it to an agent."),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Sign in")),
      problem,
    ),
  );
}

/** @returns {Part<State>} */
export function passkeyGate() {
  const { problem, run } = attempts();
  const warning = auditWarning({ canRestart: false });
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
      button("Set up passkey", () => run(enrolPasskey), "primary"),
      button("Sign out", signOut, "quiet"),
    ),
    problem,
    warning.element,
  );
  return { element, update: warning.update };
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
