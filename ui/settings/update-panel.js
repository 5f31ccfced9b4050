// The "Updates" section of Settings: this version, and a newer one to read about and install.

import { actionRunner } from "../shared/action-runner.js";
import { post } from "../shared/api.js";
import { button, el, idOf, renderOnChange, setText } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";
import { signChallenge } from "../shared/passkey.js";
import { textBlock } from "../shared/text.js";
import { relativeTime } from "../shared/time.js";
import { expectRestart } from "../shared/version-watch.js";

/** @import { Component, UpdateStatus } from "../shared/types.js" */

/** @typedef {NonNullable<UpdateStatus["available"]>} Release */

/** @returns {Component<UpdateStatus>} */
export function updatePanel() {
  const heading = el("h2", {}, "Updates");
  const versionInfo = el("div", { class: "stack" });
  const releaseInfo = el("div", { class: "stack subsection" });
  const element = el(
    "section",
    { class: "panel settings-panel", "aria-labelledby": idOf(heading) },
    heading,
    versionInfo,
    releaseInfo,
  );
  const showVersionInfo = renderOnChange(versionInfo, describeVersion);
  const showRelease = renderOnChange(releaseInfo, (/** @type {Release | null} */ release) =>
    release ? describeRelease(release) : [],
  );

  /** @param {UpdateStatus} status */
  function update(status) {
    showVersionInfo(status);
    showRelease(status.available);
  }

  return { element, update };
}

/** @param {UpdateStatus} status */
function describeVersion({ version, code, off, checked, available, problem }) {
  const isCurrent = !off && !problem && !available && checked !== null;
  return [
    el("p", {}, `This is version ${version}. `, codeLink("View its source code", code)),
    !!off && el("p", { class: "hint" }, off),
    !!problem && el("p", { class: "caution" }, inlineText(problem)),
    isCurrent &&
      el("p", { class: "hint" }, "No newer version was found. Last checked ", relativeTime(checked), "."),
  ];
}

/** @param {Release} release */
function describeRelease({ version, changes, code }) {
  const { problem, run } = actionRunner();
  const progress = el("span", { class: "hint", "aria-live": "polite" });

  async function install() {
    try {
      const { message } = await signChallenge(await post("/api/update/start", { version }), () =>
        setText(progress, "Downloading and verifying the update. This can take a few minutes."),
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
      "Drawbridge verifies the download against the signed release and then restarts. You will stay " +
        "signed in. ",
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
 * The URL comes from outside the page, so only an https URL becomes a link.
 * @param {string} label
 * @param {string | null} address
 */
function codeLink(label, address) {
  if (!address?.startsWith("https://")) return null;
  return el("a", { href: address, target: "_blank", rel: "noreferrer" }, label);
}
