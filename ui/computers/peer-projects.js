// The projects that this computer and a peer share with each other.

import { ACCESS_LABELS, accessOf } from "../projects/access.js";
import { el, fact, renderOnChange } from "../shared/dom.js";
import { inlineText } from "../shared/hidden-characters.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { Component, OfferedProject, PeerView, Project } from "../shared/types.js" */

/**
 * @typedef {object} Sharing
 * @property {string} name
 * @property {boolean} outdated
 * @property {OfferedProject[]} theirs
 * @property {{name: string, access: string}[]} mine
 */

/** @returns {Component<{peer: PeerView, projects: Project[]}>} */
export function peerProjects() {
  const element = el("div", { class: "stack" });
  const show = renderOnChange(element, describe);
  return {
    element,
    update({ peer, projects }) {
      const mine = projects.flatMap((project) => {
        const access = accessOf(project, peer.key);
        return access === "not_shared" ? [] : { name: project.name, access: ACCESS_LABELS[access] };
      });
      show({ name: peer.name, outdated: !!peer.outdated, theirs: peer.projects, mine });
    },
  };
}

/** @param {Sharing} sharing */
function describe({ name, outdated, theirs, mine }) {
  const offered = theirs.map(({ name, description, tasks }) =>
    projectLine(name, ACCESS_LABELS[tasks ? "read_and_tasks" : "read"], description),
  );
  return [
    outdated &&
      el(
        "p",
        { class: "caution" },
        `${name} must update Drawbridge for projects, attachments and follow-ups. Plain questions, files ` +
          "and tasks still work.",
      ),
    el(
      "dl",
      { class: "facts peer-projects" },
      ...fact(
        "You share",
        listOr(
          "Nothing yet. ",
          mine.map(({ name, access }) => projectLine(name, access)),
        ),
        el("a", { href: "#/projects" }, "Change what you share"),
      ),
      ...(outdated ? [] : fact("They share", listOr("Nothing yet", offered))),
    ),
  ];
}

/**
 * @param {string} name
 * @param {string} access
 */
function projectLine(name, access, description = "") {
  return el(
    "li",
    {},
    inlineText(name),
    " ",
    el("span", { class: "tag" }, access),
    description !== "" && el("span", { class: "hint" }, inlineText(description)),
  );
}

/**
 * @param {string} fallback
 * @param {Child[]} lines
 */
function listOr(fallback, lines) {
  return lines.length > 0 ? el("ul", {}, ...lines) : fallback;
}
