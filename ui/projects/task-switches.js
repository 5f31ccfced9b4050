// What a project's tasks may do.

import { button, choice, el, field, setChildren, setText } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";

/** @import { Internet, Project, SuggestionReply } from "../shared/types.js" */

const INTERNET_LABELS = { off: "Off", hosts: "Only named hosts", all: "All" };

/** @param {Project | null} saved */
export function taskSwitches(saved) {
  const checkbox = (checked = false) => el("input", { type: "checkbox", checked });
  const commands = checkbox(saved?.commands);
  const inPlace = checkbox(saved?.own_copy === false);
  const readsRepository = checkbox(saved?.reads_repository);
  const repositoryOption = choice("Tasks read the rest of its repository", readsRepository, "All of it.");
  repositoryOption.hidden = !readsRepository.checked;
  const internet = internetControls(saved?.internet ?? "off");
  const inPlaceWarning = el(
    "p",
    { class: "caution" },
    "Tasks will change this folder directly, with no patch to review.",
  );
  const element = el(
    "fieldset",
    { class: "stack" },
    el("legend", {}, "When your agent is woken for a task"),
    choice("Tasks may run commands", commands, "For example, builds and tests. They run in the sandbox."),
    ...internet.elements,
    repositoryOption,
    choice(
      "Tasks work in place",
      inPlace,
      "Otherwise each task gets its own copy, and you review its patch.",
    ),
    inPlaceWarning,
  );

  function refresh() {
    inPlaceWarning.hidden = !inPlace.checked;
  }
  element.addEventListener("input", refresh);
  refresh();

  return {
    element,

    readForm: () => ({
      commands: commands.checked,
      internet: internet.readForm(),
      own_copy: !inPlace.checked,
      reads_repository: readsRepository.checked,
    }),

    /** These two choices were made for one folder, so another folder starts with the safe ones. */
    forgetFolder() {
      inPlace.checked = false;
      readsRepository.checked = false;
      repositoryOption.hidden = true;
      internet.offerRegistries([]);
      refresh();
    },

    /** @param {SuggestionReply} found */
    showFolder({ folder, repository, registry_hosts }) {
      internet.offerRegistries(registry_hosts);
      const isSubfolder = repository !== null && repository !== folder;
      repositoryOption.hidden = !isSubfolder;
      readsRepository.checked &&= isSubfolder;
      const hint = repositoryOption.lastElementChild;
      if (isSubfolder && hint) setChildren(hint, "Their copy then has all of ", fileName(repository), ".");
    },
  };
}

/** @param {Internet} saved */
function internetControls(saved) {
  const savedMode = typeof saved === "object" ? "hosts" : saved;
  const options = Object.entries(INTERNET_LABELS).map(([value, label]) =>
    el("option", { value, selected: value === savedMode }, label),
  );
  const mode = el("select", {}, ...options);
  const hosts = el("textarea", {
    rows: "3",
    class: "monospace",
    spellcheck: "false",
    placeholder: "example.org",
  });
  hosts.value = typeof saved === "object" ? saved.hosts.join("\n") : "";
  const hostsField = field(
    "Hosts",
    hosts,
    "One per line, for HTTPS. *.example.org stands for every name below that domain.",
  );
  const warning = el("p", { class: "caution" }, "A task could send whatever it can read to any address.");
  const registriesNote = el("span", { class: "hint", "aria-live": "polite" });
  const addButton = button("Add package registries", addRegistries);
  hostsField.append(el("div", { class: "actions" }, addButton, registriesNote));
  /** @type {string[]} */
  let registries = [];

  function addRegistries() {
    const typed = hosts.value.split("\n").filter((line) => line.trim() !== "");
    hosts.value = [...new Set([...typed, ...registries])].join("\n");
    setText(
      registriesNote,
      registries.length > 0
        ? "These come from its lock files and your package managers. Check them."
        : "Its lock files and your package managers name none. Type them here.",
    );
  }

  const modeField = field("Internet", mode);
  modeField.classList.add("internet");

  function refresh() {
    hostsField.hidden = mode.value !== "hosts";
    warning.hidden = mode.value !== "all";
  }
  mode.addEventListener("input", refresh);
  refresh();

  return {
    elements: [modeField, hostsField, warning],

    /** @param {string[]} found */
    offerRegistries(found) {
      registries = found;
    },

    /** @returns {Internet} */
    readForm() {
      if (mode.value === "hosts") return { hosts: hosts.value.split("\n") };
      return mode.value === "all" ? "all" : "off";
    },
  };
}
