// The "Updates" section of Settings: this version, and a newer one to read about and install.

import { attempts } from "../shared/action-runner.js";
/** @import { Part, UpdateStatus } from "../shared/types.js" */
import { post } from "../shared/api.js";
import { button, el, filler, idOf, setText } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { answer } from "../shared/passkey.js";
import { textBlock } from "../shared/text.js";
import { relativeTime } from "../shared/time.js";
import { expectRestart } from "../shared/version-watch.js";

/** @typedef {NonNullable<UpdateStatus["available"]>} Release */

/** @returns {Part<UpdateStatus>} */
export function updatePanel() {
  const heading = el("h2", {}, "Updates");
  const standing = el("div", { class: "stack" });
  const offer = el("div", { class: "stack part" });
  const element = el(
    "section",
    { class: "panel account-panel", "aria-labelledby": idOf(heading) },
    heading,
    standing,
    offer,
  );
  const showStanding = filler(standing, describe);
  const showOffer = filler(offer, (/** @type {Release | null} */ release) =>
    release ? offerOf(release) : [],
  );

  /** @param {UpdateStatus} status */
  function update(status) {
    showStanding(status);
    showOffer(status.available);
  }

  return { element, update };
}

/** @param {UpdateStatus} status */
function describe({ version, code, off, checked, available, problem }) {
  const isCurrent = !off && !problem && !available && checked !== null;
  return [
    el("p", {}, `This is version ${version}. `, codeLink("Its source", code)),
    !!off && el("p", { class: "hint" }, off),
    !!problem && el("p", { class: "caution" }, inlineText(problem)),
    isCurrent &&
      el("p", { class: "hint" }, "No newer one is known. Last checked ", relativeTime(checked), "."),
  ];
}

/** @param {Release} release */
function offerOf({ version, changes, code }) {
  const { problem, run } = attempts();
  const progress = el("span", { class: "hint", "aria-live": "polite" });

  async function install() {
    try {
      const { message } = await answer(await post("/api/update/start", { version }), () =>
        setText(progress, "Downloading and checking it. This can take a few minutes."),
      );
      expectRestart();
      return message;
    } finally {
      setText(progress, "");
    }
  }

  return [
    el("h3", {}, `Version ${version} is available`),
    textBlock("What changed", changes),
    el(
      "p",
      {},
      "Drawbridge checks it against the signed release, then restarts with you still signed in. ",
      codeLink("See the exact code", code),
    ),
    el(
      "div",
      { class: "actions" },
      button("Install update", () => run(install), "primary"),
      progress,
    ),
    problem,
  ];
}

/**
 * The address comes from outside the page, so only the web's own secure kind becomes a link.
 * @param {string} label
 * @param {string | null} address
 */
function codeLink(label, address) {
  if (!address?.startsWith("https://")) return null;
  return el("a", { href: address, target: "_blank", rel: "noreferrer" }, label);
}
