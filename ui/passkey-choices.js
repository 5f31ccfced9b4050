// Where a passkey can live, for a computer that cannot make one itself.

import { el } from "./shared/dom.js";

const CHOICES = {
  "A phone.":
    "Choose it in the browser’s prompt and scan the QR code. Both need Bluetooth and the internet, and on " +
    "Linux a browser such as Chrome.",
  "A security key.": "Plug in a FIDO2 key, such as a YubiKey. It needs a PIN or a fingerprint.",
  "A password manager.":
    "Add its browser extension, such as Bitwarden’s or 1Password’s. Have it ask who you are each time: " +
    "an agent can click one that is unlocked.",
};

export function passkeyChoices() {
  return el(
    "section",
    { class: "stack passkey-choices" },
    el("h2", {}, "No passkey on this computer?"),
    el("p", {}, "Many Linux desktops cannot make one themselves. Any of these will do:"),
    el(
      "ul",
      {},
      ...Object.entries(CHOICES).map(([what, how]) => el("li", {}, el("strong", {}, what), ` ${how}`)),
    ),
  );
}
