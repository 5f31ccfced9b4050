// Explains where else to store a passkey, for a computer that cannot create one itself.

import { el } from "./shared/dom.js";

const CHOICES = {
  "A phone.":
    "Choose the phone option in the browser’s prompt and scan the QR code. Both devices need Bluetooth " +
    "and an internet connection. On Linux, use a browser such as Chrome.",
  "A security key.": "Plug in a FIDO2 key, such as a YubiKey. It needs a PIN or a fingerprint.",
  "A password manager.":
    "Install its browser extension, such as Bitwarden’s or 1Password’s. Set it to verify you every " +
    "time, because an agent can click through an unlocked password manager.",
};

export function passkeyChoices() {
  return el(
    "section",
    { class: "stack passkey-choices" },
    el("h2", {}, "No passkey on this computer?"),
    el("p", {}, "Many Linux desktops cannot create a passkey themselves. You can use any of these instead:"),
    el(
      "ul",
      {},
      ...Object.entries(CHOICES).map(([what, how]) => el("li", {}, el("strong", {}, what), ` ${how}`)),
    ),
  );
}
