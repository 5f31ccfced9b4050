// The patch that a task produced in its copy of a project, as shown on its card and in History.

import { reviewBlock } from "../guard/code-review.js";
import { commandList, describeBase } from "../history/receipt.js";
import { otherComputerOf, partPath } from "../other-computers/card-ids.js";
import { actionRunner } from "../shared/action-runner.js";
import { get, post } from "../shared/api.js";
import { button, el, fact, field, fold, form, setChildren } from "../shared/dom.js";
import { fileList, fileName } from "../shared/file-list.js";
import { describeSize, plural } from "../shared/format.js";
import { inlineText } from "../shared/hidden-characters.js";
import { preventMisclicks } from "../shared/live-list.js";
import { markdownBlock } from "../shared/markdown.js";
import { testResult } from "../shared/test-result.js";
import { contextBlock, sourceList } from "../shared/text.js";
import { cardFrame } from "./card.js";
import { NO_CHOICES } from "./card-choices.js";
import { diffView } from "./diff.js";
import { ignoredList } from "./patch-ignored.js";

/** @import { ActionRunner } from "../shared/action-runner.js" */
/** @import { Action, CardView, HistoryDetail, HistoryRow, PatchReply, TaskPatch } from "../shared/types.js" */

const APPLYING_POLL_MS = 200;

/**
 * Why a task failed, by the fault in its receipt.
 * @type {Record<string, string>}
 */
const FAILURE_REASONS = {
  "": "Your agent reported that it could not do it.",
  crashed: "Your agent failed.",
  disk_full: "The disk was full.",
  interrupted: "It was interrupted when Drawbridge stopped.",
  login: "Your agent was no longer logged in.",
  no_answer: "Your agent stopped without reporting a result.",
  quota: "Your agent used up its quota.",
  settings_changed: "It was stopped, because its settings were changed.",
  time_limit: "It was stopped at its time limit.",
};

/**
 * @param {CardView} card
 * @param {TaskPatch} patch
 */
export function patchCard(card, patch) {
  const { id, digest, peer, flags } = card;
  const frame = cardFrame(card, "Patch", `Apply the changes from ${peer}’s task?`, "Discard");
  const approve = async (/** @type {Action} */ action) => {
    await frame.approve(action);
    if (element.dataset.leaving)
      await frame.run(async () => void frame.reviseResult(await outcomeOfApplying(id)));
  };
  const apply = button("Apply", () => approve({ type: "approve", id, digest }), "plain");
  const branch = branchControls(card, patch, approve);
  // Both stay disabled until the page has shown the changes.
  apply.disabled = true;
  branch.opener.disabled = true;
  const outcome = el("div", { class: "stack" });
  const commands = el("div", { class: "stack" });
  const facts = fold(
    "Task, commands and receipt",
    contextBlock("The task", card.question),
    commands,
    patchFacts(patch),
  );
  facts.open = !!patch.revision || patch.files === 0;
  const changes = changesView(id, patch, async () => {
    /** @type {HistoryDetail} */
    const task = await get(partPath(id, "task") ?? `/api/history/${encodeURIComponent(patch.task)}`);
    const isDone = task.receipt?.status === "done";
    preventMisclicks(() => setChildren(outcome, ...outcomeBlocks(task, patch)));
    const work = task.receipt?.untrusted_from_other_agent;
    setChildren(commands, work ? commandList(work) : null);
    element.classList.toggle("flagged", flags.length > 0 || !isDone);
    const failsTests = !!patch.tests && patch.tests.exit_status !== 0;
    apply.className = flags.length > 0 || !isDone || failsTests ? "danger" : "primary";
    apply.disabled = patch.files === 0;
    branch.opener.disabled = apply.disabled;
  });
  const include = (/** @type {string} */ path) =>
    frame.run(() => frame.whileReplacing(() => post("/api/patch/include", { id, path })));
  const element = frame.complete(
    typeof patch.apply_failure === "string" &&
      el(
        "p",
        { class: "risk-warning" },
        el("strong", {}, "Applying it failed. "),
        inlineText(patch.apply_failure),
      ),
    outcome,
    ...patchWarnings(patch, otherComputerOf(id) ? undefined : include),
    changes.element,
    facts,
    frame.actionRow(
      `If you apply it, this changes ${describeChanges(patch)} in ${patch.folder}.`,
      apply,
      !!patch.base && branch.opener,
      sendButton(id, patch, peer, frame.run),
    ),
    branch.element,
  );
  changes.load();
  return element;
}

/**
 * @param {CardView} card
 * @param {TaskPatch} patch
 * @param {(action: Action) => void} approve
 */
function branchControls({ id, digest, peer }, { task }, approve) {
  const name = el("input", { type: "text", required: true, autocomplete: "off", spellcheck: "false" });
  name.value = `${peer}/task-${task.slice(0, 6)}`;
  const create = () => {
    const choices = {
      ...NO_CHOICES,
      branch: name.value.trim(),
    };
    approve({ type: "approve_with_choices", id, digest, choices });
  };
  const element = el(
    "div",
    { class: "card-option", hidden: true },
    form(
      create,
      field(
        "Branch",
        name,
        "The changes are committed there. Your files and your current branch stay as they are.",
      ),
      el("div", { class: "actions" }, el("button", { class: "primary" }, "Create branch")),
    ),
  );
  const opener = button("Apply as a new branch", () =>
    preventMisclicks(() => {
      element.hidden = !element.hidden;
      opener.ariaExpanded = String(!element.hidden);
      name.focus();
    }),
  );
  opener.ariaExpanded = "false";
  return { opener, element };
}

/**
 * Polls for the result, because the touch only starts applying the patch.
 * @param {string} id
 * @returns {Promise<string>}
 */
async function outcomeOfApplying(id) {
  for (;;) {
    /** @type {HistoryRow & HistoryDetail} */
    const { state, message, patch } = await get(
      partPath(id, "outcome") ?? `/api/history/${encodeURIComponent(id)}`,
    );
    if (state === "waiting_for_you") return `The patch was not applied. ${patch?.apply_failure ?? ""}`;
    if (state !== "working") return message;
    await new Promise((resolve) => setTimeout(resolve, APPLYING_POLL_MS));
  }
}

/**
 * @param {HistoryDetail} task
 * @param {TaskPatch} patch
 */
function outcomeBlocks({ receipt, thread }, { tests, revision }) {
  const work = receipt?.untrusted_from_other_agent;
  const summary = thread.findLast(({ kind }) => kind === "summary");
  const reason =
    receipt?.status === "cancelled"
      ? "It was stopped."
      : (FAILURE_REASONS[receipt?.fault ?? ""] ?? "It failed.");
  return [
    receipt?.status !== "done" &&
      el(
        "p",
        { class: "risk-warning" },
        el("strong", {}, "This task did not finish. "),
        `${reason} The changes may be incomplete.`,
      ),
    tests ? testResult(tests, "Drawbridge") : el("p", { class: "hint" }, "Drawbridge ran no tests on it."),
    !!tests && !!revision && el("p", { class: "hint" }, "The tests ran before you included more files."),
    !!work?.had_uncommitted_work && el("p", {}, "The task started with your uncommitted work."),
    summary !== undefined &&
      markdownBlock(
        receipt?.status === "done" ? "Your agent reported the task as done" : "Your agent’s summary",
        summary.text,
      ),
  ];
}

/**
 * For History, where the diff is fetched only on request.
 * @param {string} id Of the task, or of its patch.
 * @param {TaskPatch} patch
 * @param {string} peer
 */
export function patchSection(id, patch, peer) {
  const { problem, run } = actionRunner();
  const changes = changesView(id, patch);
  const show = button("Show the changes", () => {
    changes.element.focus({ preventScroll: true });
    show.remove();
    changes.load();
  });
  return el(
    "section",
    { class: "stack subsection" },
    el("h2", {}, "Patch"),
    patchFacts(patch),
    ...patchWarnings(patch),
    changes.element,
    el("div", { class: "actions" }, show, sendButton(id, patch, peer, run)),
    problem,
  );
}

/**
 * @param {TaskPatch} patch
 * @param {(path: string) => void} [include]
 */
function patchWarnings({ configuration, refused, ignored = [] }, include) {
  const configurationList =
    configuration.length > 0 &&
    fileList("Configuration that it changes", configuration, (path, name) => [name(path)]);
  if (configurationList) configurationList.classList.add("flagged-files");
  return [
    configurationList,
    sourceList(refused, [], ["Left out of the patch", "line"]),
    ignoredList(ignored, include),
  ];
}

/** @param {TaskPatch} patch */
function patchFacts(patch) {
  return el(
    "dl",
    { class: "facts" },
    ...fact("Folder", fileName(patch.folder)),
    ...(patch.base ? fact("Base", describeBase(patch.base)) : []),
    ...fact("Changes", `${describeChanges(patch)}, ${describeSize(patch.bytes)}`),
    ...fact("SHA-256", el("span", { class: "key" }, patch.sha256)),
    ...revisionFacts(patch),
  );
}

/** @param {TaskPatch} patch */
function describeChanges({ files, added, removed }) {
  return `${plural(files, "file")} (${plural(added, "line")} added, ${removed.toLocaleString("en")} removed)`;
}

/** @param {TaskPatch} patch */
function revisionFacts({ files, revision }) {
  if (!revision) return fact("Receipt", files > 0 ? "Refers to this patch" : "Does not refer to a patch");
  const { included, receipt_sha256 } = revision;
  return [
    ...fact("You included", inlineText(included.join(", "))),
    ...(receipt_sha256 === null
      ? fact("Receipt", "Does not refer to a patch, because it was signed before you included these files")
      : fact(
          "Receipt",
          "Refers to the original patch, without the files that you included: ",
          el("span", { class: "key" }, receipt_sha256),
        )),
  ];
}

/**
 * @param {string} id
 * @param {TaskPatch} patch
 * @param {() => Promise<void>} [onLoaded] If it fails, the person can try again.
 */
function changesView(id, { configuration }, onLoaded) {
  const { problem, run } = actionRunner();
  const element = el("div", { class: "stack changes", tabindex: "-1" });
  const retry = button("Try again", load);

  function load() {
    setChildren(element, el("p", { class: "hint" }, "Loading the changes…"), problem);
    run(() =>
      show().catch((error) => {
        preventMisclicks(() => setChildren(element, problem, el("div", { class: "actions" }, retry)));
        throw error;
      }),
    );
  }

  async function show() {
    /** @type {PatchReply} */
    const { diff, review } = await get(partPath(id, "patch") ?? `/api/patch/${encodeURIComponent(id)}`);
    // A finding with no id cannot be suppressed. That would change this computer's settings.
    if (review && otherComputerOf(id))
      review.findings = [...review.findings].map((finding) => ({ ...finding, id: "" }));
    const { list, unplaced } = diffView(diff, configuration, review?.findings ?? []);
    await onLoaded?.();
    preventMisclicks(() => setChildren(element, review && reviewBlock(review, { listed: unplaced }), list));
  }

  return { element, load };
}

/**
 * @param {string} id
 * @param {TaskPatch} patch
 * @param {string} peer
 * @param {ActionRunner["run"]} run
 */
function sendButton(id, { files }, peer, run) {
  const send = async () => {
    await post("/api/patch/send", { id });
    return `A card in the Inbox will show the patch file. Approve it to send the file to ${peer}.`;
  };
  return files > 0 && !otherComputerOf(id) && button(`Send to ${peer}`, () => run(send));
}
