// The Guard view: the conversations that the guard has judged, newest first. #/guard/ID is one's timeline.

import { coalescedLoader } from "../shared/action-runner.js";
import { get } from "../shared/api.js";
import { CLIENTS } from "../shared/clients.js";
import { el, renderOnChange, setChildren, viewHeading } from "../shared/dom.js";
import { fileName } from "../shared/file-list.js";
import { inlineText } from "../shared/hidden-characters.js";
import { command, withInlineCode } from "../shared/inline-code.js";
import { liveList } from "../shared/live-list.js";
import { pager } from "../shared/pager.js";
import { relativeTime } from "../shared/time.js";
import { timeline, timelineUrl } from "./timeline.js";

/** @import { Child } from "../shared/dom.js" */
/** @import { HoldCard } from "./timeline.js" */
/** @import { Component, Conversation, ConversationsReply, StateReply } from "../shared/types.js" */

/** @typedef {{element: HTMLElement, load: (holds: HoldCard[]) => Promise<void>}} Screen */
/** @typedef {Conversation & {waiting: boolean}} ListedConversation */

const [EXAMPLE_CLIENT, ...MORE_CLIENTS] = CLIENTS.flatMap(({ guard_name }) => guard_name ?? []);
const OTHER_CLIENTS = new Intl.ListFormat("en-GB", { type: "disjunction" }).format(
  MORE_CLIENTS.map((name) => `\`${name}\``),
);

/**
 * Agents that the person starts write their ledgers without the node, so this view has to poll for changes.
 */
const REFRESH_MS = 3000;

const UNPROTECTED_RECORD =
  "This record is an unprotected file on this computer, so an agent could have changed it.";

/**
 * @param {AbortSignal} signal Aborts at sign-out.
 * @returns {Component<StateReply>}
 */
export function guardView(signal) {
  const heading = viewHeading("Guard");
  const problem = el("p", { class: "problem", role: "alert" });
  const outlet = el("div");
  const intro = el("p", { class: "hint" }, "What agents tried to do, and what the guard allowed or stopped.");
  const element = el("div", { class: "view" }, heading, intro, problem, outlet);
  const load = coalescedLoader(problem, () => screen.load(holds));
  const list = conversationList(heading, load);

  let screen = list;
  /** @type {string | null} */
  let shownId = null;
  /** @type {HoldCard[]} */
  let holds = [];

  const timer = setInterval(() => element.isConnected && !document.hidden && load(), REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));

  /** @param {StateReply} state */
  function update({ cards }) {
    holds = /** @type {HoldCard[]} */ (cards.filter(({ kind }) => kind === "action"));
    const id = linkedId();
    if (id !== shownId) {
      shownId = id;
      screen = id === "" ? list : conversationScreen(id, load);
      setChildren(outlet, screen.element);
    }
    load();
  }

  return { element, update };
}

function linkedId() {
  const [, , id = ""] = location.hash.split("/");
  try {
    return decodeURIComponent(id);
  } catch {
    return id;
  }
}

/**
 * @param {HTMLElement} heading
 * @param {() => void} reload
 * @returns {Screen}
 */
function conversationList(heading, reload) {
  const rows = liveList(el("ul", { class: "history conversations" }), {
    key: (/** @type {ListedConversation} */ { id }) => id,
    create: conversationRow,
  });
  const empty = el(
    "div",
    { class: "empty", hidden: true },
    el("h2", {}, "The guard has not checked any actions yet"),
    el(
      "p",
      {},
      "The guard checks each action of an agent before the action runs. It is always on when Drawbridge " +
        "wakes your agent. To use it with an agent that you start yourself, run this in your project’s " +
        "folder:",
    ),
    el("p", {}, command(`drawbridge guard init ${EXAMPLE_CLIENT}`)),
    el(
      "p",
      {},
      ...withInlineCode(
        `For another agent client, use ${OTHER_CLIENTS}. Add \`--global\` to cover every project.`,
      ),
    ),
  );
  const pages = pager(heading, reload);

  /** @type {Screen["load"]} */
  async function load(holds) {
    /** @type {ConversationsReply | null} */
    const page = await pages.fetch("/api/guard");
    if (!page) return;
    // A conversation whose first action is still held has no entry yet.
    const unlisted = pages.isFirst() ? holds.map(conversationOf) : [];
    const byId = new Map(page.items.map((item) => [item.id, item]));
    const extra = new Map(unlisted.filter(({ id }) => !byId.has(id)).map((item) => [item.id, item]));
    const items = [...extra.values(), ...byId.values()];
    rows.update(items.map((item) => ({ ...item, waiting: holdsOf(item.id, holds).length > 0 })));
    pages.show(page);
    empty.hidden = items.length > 0 || !pages.isFirst();
  }

  return { element: el("div", { class: "stack" }, rows.element, empty, pages.element), load };
}

/**
 * @param {ListedConversation} first
 * @returns {Component<ListedConversation>}
 */
function conversationRow({ id }) {
  const link = el("a", { href: timelineUrl(id) });
  const update = renderOnChange(link, (/** @type {ListedConversation} */ item) => [
    el("span", { class: "history-title" }, ...nameOf(item)),
    relativeTime(item.updated),
    el("span", { class: "history-preview" }, subjectOf(item)),
    el(
      "span",
      { class: "tally" },
      item.waiting && el("span", { class: "tag waiting" }, "Waiting for you"),
      ...tallyTags(item.tally),
      !item.woken && el("span", { class: "hint", title: UNPROTECTED_RECORD }, "Unprotected record"),
    ),
  ]);
  return { element: el("li", {}, link), update };
}

/**
 * @param {string} id
 * @param {() => void} reload
 * @returns {Screen}
 */
function conversationScreen(id, reload) {
  const header = el("header");
  const actions = timeline(id, reload);
  const panel = el("section", { class: "panel conversation", hidden: true }, header, actions.element);
  const gone = el("p", { class: "empty", hidden: true }, "The guard has no record of this conversation.");
  const showHeader = renderOnChange(header, (/** @type {Conversation} */ item) => [
    el("h2", {}, ...nameOf(item)),
    el("p", { class: "subject" }, subjectOf(item)),
    el("p", { class: "tally" }, ...tallyTags(item.tally)),
    el(
      "p",
      { class: "hint" },
      item.woken
        ? "Drawbridge checked these actions and recorded them where the agent cannot change them. "
        : UNPROTECTED_RECORD,
      !!item.request && el("a", { href: `#/history/${item.request}` }, "See the request in History"),
    ),
  ]);

  /** @type {Screen["load"]} */
  async function load(holds) {
    const own = holdsOf(id, holds);
    const recorded = await findConversation(id);
    const item = recorded ?? (own[0] && conversationOf(own[0]));
    if (recorded) await actions.load(recorded);
    if (item) showHeader(item);
    actions.showWaiting(own);
    panel.hidden = !item;
    gone.hidden = !!item;
  }

  const back = el("a", { class: "back", href: "#/guard" }, "All conversations");
  return { element: el("div", { class: "stack" }, back, panel, gone), load };
}

/** @param {string} id */
async function findConversation(id) {
  /** @type {number | null} */
  let offset = 0;
  while (offset !== null) {
    /** @type {ConversationsReply} */
    const page = await get(`/api/guard?offset=${offset}`);
    const found = page.items.find((item) => item.id === id);
    if (found) return found;
    offset = page.next_offset;
  }
  return null;
}

/**
 * @param {string} id
 * @param {HoldCard[]} holds
 */
function holdsOf(id, holds) {
  return holds.filter(({ action }) => action.conversation === id);
}

/**
 * @param {HoldCard} card
 * @returns {Conversation}
 */
function conversationOf({ peer, question, created, action: { conversation, woken, client, cwd } }) {
  const tally = { allowed: 0, warned: 0, held: 0, denied: 0 };
  return {
    id: conversation,
    woken,
    client,
    peer,
    request: null,
    title: (woken && question) || cwd,
    updated: created,
    tally,
  };
}

/**
 * @param {Conversation} conversation
 * @returns {Child[]}
 */
function nameOf({ woken, client, peer }) {
  const name = inlineText(client.charAt(0).toUpperCase() + client.slice(1));
  return woken ? [name, ", woken for ", inlineText(peer ?? "a peer")] : [name, ", on this computer"];
}

/** @param {Conversation} conversation */
function subjectOf({ woken, title = "" }) {
  return woken ? inlineText(title) : fileName(title);
}

/** @param {Conversation["tally"]} tally */
function tallyTags(tally) {
  const { allowed, warned, held, denied, released = 0, refused = 0 } = tally;
  const tags = /** @type {const} */ ([
    [denied + refused, "denied", "tag bad"],
    [held - released - refused, "held", "tag waiting"],
    [released, "approved", "tag good"],
    [warned, "warned", "tag"],
    [allowed, "allowed", "tag good"],
  ]);
  return tags.map(
    ([count, word, variant]) =>
      count > 0 && el("span", { class: variant }, `${count.toLocaleString("en")} ${word}`),
  );
}
