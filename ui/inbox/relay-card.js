// The card for a change of relay. Any local program can request one, so the card explains who would see what.

import { button, el } from "../shared/dom.js";
import { formatList } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { withInlineCode } from "../shared/inline-code.js";
import { hidesAddress, OPERATOR_NOTICE, relayFacts, splitAddress } from "../shared/relay.js";
import { cardFrame } from "./card.js";

/** @import { CardView, RelayChangeView, RelayChoice } from "../shared/types.js" */

/** @typedef {{title: string, effect: string, risk?: [headline: string, detail: string]}} Wording */

const WHO_ASKED =
  "Any program on this computer, including an agent, can ask for this change. Deny it unless you asked " +
  "for it.";

/**
 * @param {CardView} card
 * @param {RelayChangeView} change
 */
export function relayCard(card, change) {
  const { title, effect, risk } = wordingFor(change);
  const frame = cardFrame(card, "Relay", title);
  const approve = () => frame.approve({ type: "approve", id: card.id, digest: card.digest });
  return frame.complete(
    el("p", {}, WHO_ASKED),
    risk ? el("p", { class: "risk-warning" }, el("strong", {}, risk[0]), " ", inlineText(risk[1])) : null,
    choiceBlock("Now", change.from),
    choiceBlock("If you approve", change.to),
    change.to !== null && el("p", {}, OPERATOR_NOTICE),
    unawareWarning(change),
    // When the address would reach someone new, approving is not the suggested choice.
    frame.actionRow(effect, button("Approve", approve, risk ? "danger" : "primary")),
  );
}

/**
 * @param {RelayChangeView} change
 * @returns {Wording}
 */
function wordingFor({ from, to }) {
  const effect = effectOf(to);
  if (hidesAddress(from) && !hidesAddress(to)) {
    return {
      title: "Stop hiding this computer’s address?",
      effect,
      risk: [
        "This stops hiding your address.",
        "Paired computers, the DHT (the public directory where computers find each other) " +
          "and the local network will see this computer’s address.",
      ],
    };
  }
  if (to === null) return { title: "Stop using the relay?", effect };
  if (hidesAddress(from)) {
    return {
      title: "Hide behind a different relay?",
      effect,
      risk: [
        "This moves you to another relay.",
        `Whoever runs the one at ${splitAddress(to.address).host} will see this computer’s address.`,
      ],
    };
  }
  if (hidesAddress(to)) return { title: "Hide this computer’s address behind a relay?", effect };
  return { title: from ? "Use a different relay as the fallback?" : "Use a relay as a fallback?", effect };
}

/** @param {RelayChoice | null} to */
function effectOf(to) {
  if (to === null) return "Approving makes this computer connect directly, with no relay to fall back on.";
  return to.fallback
    ? "Approving makes this computer connect directly, and use this relay only when that fails."
    : "Approving sends everything through this relay. If the relay is down, this computer cannot " +
        "connect to anyone.";
}

/**
 * @param {string} caption
 * @param {RelayChoice | null} choice
 */
function choiceBlock(caption, choice) {
  return el(
    "figure",
    { class: "relay-choice" },
    el("figcaption", {}, caption),
    el("dl", { class: "facts" }, ...relayFacts(choice)),
  );
}

/** @param {RelayChangeView} change */
function unawareWarning({ to, unaware }) {
  if (to === null || !hidesAddress(to) || unaware.length === 0) return null;
  const names = formatList(unaware);
  const [is, they, use, have, their] =
    unaware.length === 1
      ? ["is", "It", "it uses", "has", "its"]
      : ["are", "They", "they use", "have", "their"];
  return el(
    "p",
    { class: "caution" },
    el(
      "strong",
      {},
      inlineText(`${names} ${is} offline or out of date, and will not be told about this change.`),
    ),
    ...withInlineCode(
      ` ${they} cannot reach this computer until ${use} the same relay ` +
        `(\`drawbridge use-relay ${to.address} --fallback\`), ` +
        `or ${have} one of ${their} own that this computer knows.`,
    ),
  );
}
