// The patch that a task left in its own copy of the wake folder: its card, and its place in History.

/** @import { Attempts } from "./attempt.js" */
/** @import { Card, Patch, Review } from "./types.js" */
import { describeSize, plural } from "./amounts.js";
import { get, post } from "./api.js";
import { attempts } from "./attempt.js";
import { cardFrame, contextBlock } from "./card.js";
import { diffView } from "./diff.js";
import { button, el, fact, fill } from "./dom.js";
import { fileList, fileName } from "./file-list.js";
import { steadily } from "./list.js";
import { reviewBlock } from "./review.js";
import { sourceList } from "./text.js";

/**
 * @param {Card} card
 * @param {Patch} patch
 */
export function patchCard(card, patch) {
  const { id, digest, peer, flags } = card;
  const frame = cardFrame(card, "Patch", `Apply the changes from ${peer}’s task?`, "Discard");
  const apply = button(
    "Apply",
    () => frame.approve({ type: "approve", id, digest }),
    flags.length > 0 ? "danger" : "primary",
  );
  // Nothing is applied that the page could not show.
  apply.disabled = true;
  const changes = changesView(patch, () => {
    apply.disabled = false;
  });
  changes.load();
  return frame.complete(
    contextBlock("The task", card.question),
    ...patchFacts(patch),
    changes.element,
    frame.decision("Your folder is untouched until you apply.", apply, sendButton(patch, peer, frame.run)),
  );
}

/**
 * For History, where the diff is fetched only on request.
 * @param {Patch} patch
 * @param {string} peer
 */
export function patchSection(patch, peer) {
  const { problem, run } = attempts();
  const changes = changesView(patch);
  const show = button("Show the changes", () => {
    changes.element.focus({ preventScroll: true });
    show.remove();
    changes.load();
  });
  return el(
    "section",
    { class: "stack part" },
    el("h2", {}, "Patch"),
    ...patchFacts(patch),
    changes.element,
    el("div", { class: "actions" }, show, sendButton(patch, peer, run)),
    problem,
  );
}

/** @param {Patch} patch */
function patchFacts({ folder, sha256, bytes, files, added, removed, configuration, refused }) {
  const configurationList =
    configuration.length > 0 &&
    fileList("Configuration that it changes", configuration, (path, name) => [name(path)]);
  if (configurationList) configurationList.classList.add("flagged-files");
  return [
    el(
      "dl",
      { class: "facts" },
      ...fact("Folder", fileName(folder)),
      ...fact(
        "Changes",
        `${plural(files, "file")}, ${plural(added, "line")} added, ${removed.toLocaleString("en")} removed (${describeSize(bytes)})`,
      ),
      ...fact("SHA-256", el("span", { class: "key" }, sha256)),
    ),
    configurationList,
    sourceList(refused, [], ["Left out of the patch", "line"]),
  ];
}

/**
 * @param {Patch} patch
 * @param {() => void} [onShown]
 */
function changesView({ task, configuration }, onShown) {
  const { problem, run } = attempts();
  const element = el("div", { class: "stack changes", tabindex: "-1" });
  const retry = button("Try again", load);

  function load() {
    fill(element, el("p", { class: "hint" }, "Loading the changes…"), problem);
    run(async () => {
      /** @type {{diff: string, review: Review | null}} */
      const { diff, review } = await get(`/api/patch/${encodeURIComponent(task)}`).catch((error) => {
        steadily(() => fill(element, problem, el("div", { class: "actions" }, retry)));
        throw error;
      });
      const { list, unplaced } = diffView(diff, configuration, review?.findings ?? []);
      steadily(() => fill(element, review && reviewBlock(review, { listed: unplaced }), list));
      onShown?.();
    });
  }

  return { element, load };
}

/**
 * @param {Patch} patch
 * @param {string} peer
 * @param {Attempts["run"]} run
 */
function sendButton({ task }, peer, run) {
  const send = async () => {
    await post("/api/patch/send", { id: task });
    return `A card in the Inbox will show the patch file. Approve it to send the file to ${peer}.`;
  };
  return button(`Send to ${peer}`, () => run(send));
}
