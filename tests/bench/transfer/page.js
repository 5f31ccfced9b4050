// What the person does on the page. The tab is blank between clicks, so that drawing the progress bar takes
// no CPU from a transfer.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** @import { Computer } from "../../support/harness.js" */

const TOUCH_FINISH = "**/api/touch/finish";
const LARGEST_FILE_MB = "50000";
/** Chromium takes a moment to unload a page. */
const LEAVING_MS = 500;

/** @param {Computer} computer */
export async function allowLargestFiles({ person }) {
  await person.goTo("Settings");
  await person.page.getByLabel("Largest file (MB)").fill(LARGEST_FILE_MB);
  await person.press("Save largest file");
}

/**
 * @param {Computer} computer
 * @param {string} peer
 * @param {string} folder
 */
export async function share({ person }, peer, folder) {
  await person.saveProject(folder, { [peer]: "Read" });
}

/** @param {Computer} computer */
export async function leavePage({ person }) {
  await person.page.goto("about:blank");
  await sleep(LEAVING_MS);
}

/**
 * Clicks Approve on the only card and touches the passkey, but intercepts the page's final request.
 * @param {Computer} computer
 * @returns {Promise<() => Promise<void>>} Sends that request as the page made it.
 */
export async function signApproval(computer) {
  const { person, node } = computer;
  await person.page.goto(node.url);
  await person.page.route(TOUCH_FINISH, (route) => route.abort());
  const [request] = await Promise.all([
    person.page.waitForRequest(TOUCH_FINISH),
    person.button("Approve", person.card()).click(),
  ]);
  const { authorization, "content-type": type } = request.headers();
  const headers = { authorization, "content-type": type, origin: new URL(node.url).origin };
  const finish = new Request(request.url(), { method: "POST", headers, body: request.postData() });
  await leavePage(computer);
  await person.page.unroute(TOUCH_FINISH);
  return async () => {
    const response = await fetch(finish);
    assert.ok(response.ok, await response.text());
  };
}
