// What the person can choose on a peer's question or task: its project, whether a question's answer is
// approved with it, and what a task starts with and sends back.

import { partPath } from "../other-computers/card-ids.js";
import { isReadableBy, takesTasksFrom } from "../projects/access.js";
import { get } from "../shared/api.js";
import { choice, el, field, renderOnChange, setChildren } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { inlineText } from "../shared/hidden-characters.js";
import { preventMisclicks } from "../shared/live-list.js";
import { NO_CHOICES } from "./card-choices.js";
import { runPlan } from "./run-plan.js";

/** @import { CardChoices, CardView, FolderStatus, Project, StateReply } from "../shared/types.js" */

/**
 * @param {CardView} card
 * @param {(isDefault: boolean) => void} onChange
 */
export function requestChoices(card, onChange) {
  const isTask = card.kind === "task";
  const select = el("select", { disabled: card.continues_copy });
  const projectField = field("Project", select);
  projectField.classList.add("card-project");
  const warnings = el("div", { class: "stack" });
  const plan = runPlan(card);
  const uncommitted = el("input", { type: "checkbox" });
  const uncommittedOption = choice(
    "Include my uncommitted work",
    uncommitted,
    `The task can then read it, and its patch may show parts of it to ${card.peer}.` +
      (card.base === null ? "" : " This applies only if the base is your current commit."),
  );
  const sendsPatch = el("input", { type: "checkbox", checked: true });
  const patchOption = choice(
    `Send the patch back to ${card.peer}`,
    sendsPatch,
    "It goes with no further touch, unless it is flagged.",
  );
  const outdated = el(
    "p",
    { class: "hint" },
    `${card.peer} must update Drawbridge to get patches with no further touch. You can still send this one from its card.`,
  );
  const element = el("div", { class: "stack request-choices" }, projectField, warnings, plan.element);
  if (isTask) element.append(uncommittedOption, patchOption, outdated);
  const sendsAnswer = el("input", { type: "checkbox" });
  const answerOption = choice(
    "Send the answer too",
    sendsAnswer,
    `It then goes to ${card.peer} with no further touch and before you see it, unless it is flagged.`,
  );
  const canSendAnswer = !isTask && card.flags.length === 0 && card.attachments.length === 0;
  answerOption.classList.add("full-width");
  answerOption.hidden = true;
  if (canSendAnswer) element.append(answerOption);

  /** @type {StateReply | null} */
  let latest = null;
  /** @type {string | null} The id of the project that the person picked. */
  let picked = null;
  /** @type {Project | null} */
  let project = null;
  /** @type {FolderStatus[]} */
  let folders = [];
  let checkedFolder = "";

  const showOptions = renderOnChange(select, (/** @type {[string, string][]} */ options) =>
    options.map(([value, label]) => el("option", { value }, label)),
  );

  function render() {
    if (!latest) return;
    const asker = latest.peers.find(({ name }) => name === card.peer);
    const key = asker?.key ?? "";
    // A card from another computer comes without its peer's rules.
    answerOption.hidden = !canSendAnswer || asker?.rules?.sending !== "ask";
    sendsAnswer.checked &&= !answerOption.hidden;
    const usable = latest.projects.filter((each) => (isTask ? takesTasksFrom : isReadableBy)(each, key));
    // The node's own choice can change while the card waits.
    const defaultId = latest.cards.find(({ id }) => id === card.id)?.project ?? null;
    const before = project?.folder;
    project = usable.find(({ id }) => id === picked) ?? usable.find(({ id }) => id === defaultId) ?? null;
    if (project?.folder !== before) uncommitted.checked = false;

    /** @type {[string, string][]} */
    const none = defaultId === null ? [["", isTask ? "None" : "Any that is shared"]] : [];
    showOptions([...none, ...usable.map(({ id, name }) => /** @type {[string, string]} */ ([id, name]))]);
    select.value = project?.id ?? "";
    // A question about a task is answered from that task's copy.
    projectField.hidden = usable.length === 0 || card.about_task !== null;
    onChange((project?.id ?? null) === defaultId && !sendsAnswer.checked);

    const status = folders.find((each) => each.project === project?.id);
    const isPlainFolder = status?.repository === null;
    plan.update(latest, project, isPlainFolder);
    showWarnings(status?.is_missing === true);
    const makesPatch = !!latest.wake?.wakes && !!project?.own_copy;
    uncommittedOption.hidden = !makesPatch || card.continues_copy || isPlainFolder;
    patchOption.hidden = !makesPatch || card.asker_is_outdated;
    outdated.hidden = !makesPatch || !card.asker_is_outdated;
    if (isTask && project && project.folder !== checkedFolder) checkFolder(project.folder);
  }

  /** @param {boolean} isMissing */
  function showWarnings(isMissing) {
    const asked = card.asked_project;
    setChildren(
      warnings,
      asked !== null &&
        asked !== project?.name &&
        el("p", { class: "hint" }, `${card.peer} asked for the project “`, inlineText(asked), "”."),
      isMissing &&
        project &&
        el(
          "p",
          { class: "risk-warning" },
          el("strong", {}, "Its folder is missing: "),
          fileName(project.folder),
        ),
    );
  }

  /** @param {string} folder */
  async function checkFolder(folder) {
    checkedFolder = folder;
    // Without an answer there is only no warning. The run itself reports a missing folder.
    folders = await get(partPath(card.id, "folders") ?? "/api/projects/folders").catch(() => []);
    preventMisclicks(render);
  }

  sendsAnswer.addEventListener("change", () => preventMisclicks(render));
  select.addEventListener("change", () => {
    picked = select.value || null;
    preventMisclicks(render);
  });

  return {
    element,

    /** @param {StateReply} state */
    update(state) {
      latest = state;
      render();
    },

    /**
     * An option that is not shown allows nothing.
     * @returns {CardChoices}
     */
    readForm: () => ({
      ...NO_CHOICES,
      project: projectField.hidden ? null : (project?.id ?? null),
      send_answer: sendsAnswer.checked,
      include_uncommitted: isTask && !uncommittedOption.hidden && uncommitted.checked,
      keep_patch: isTask && (!!patchOption.hidden || !sendsPatch.checked),
    }),
  };
}
