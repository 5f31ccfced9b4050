// A person at the approval page, with a virtual passkey. Finds things by their accessible names.

/** @import { Browser, Locator, Page } from "playwright-core" */
import { join } from "node:path";
import { TIMEOUT_MS } from "./until.js";

export class Person {
  /**
   * Script errors, console errors and CSP violations seen so far.
   * @type {string[]}
   */
  problems = [];
  /** How many times the passkey has been touched. */
  touches = 0;
  /** How many passkeys have been made, each of which takes a touch too. */
  enrolments = 0;
  #devtools;
  #authenticatorId;

  /** @param {Page} page */
  constructor(page, devtools, authenticatorId) {
    this.page = page;
    this.#devtools = devtools;
    this.#authenticatorId = authenticatorId;
    devtools.on("WebAuthn.credentialAsserted", () => {
      this.touches += 1;
    });
    devtools.on("WebAuthn.credentialAdded", () => {
      this.enrolments += 1;
    });
    page.on("pageerror", (error) => this.problems.push(String(error)));
    page.on("console", (message) => {
      // Chromium logs every refused API call, such as a wrong passphrase, though the page handles it.
      const refusedCall = message.location().url.includes("/api/") && /^Failed to load/.test(message.text());
      if (message.type() === "error" && !refusedCall) this.problems.push(message.text());
    });
  }

  /** @param {string} passphrase */
  async signIn(passphrase) {
    await this.page.getByLabel("Passphrase").fill(passphrase);
    await this.button("Sign in").click();
  }

  async setUpPasskey() {
    await this.button("Set up passkey").click();
    await this.link("Inbox").waitFor();
  }

  /**
   * Whether the passkey recognises the person from now on.
   * @param {boolean} isUserVerified
   */
  setVerified(isUserVerified) {
    const authenticatorId = this.#authenticatorId;
    return this.#devtools.send("WebAuthn.setUserVerified", { authenticatorId, isUserVerified });
  }

  /** @param {"Inbox" | "Projects" | "Computers" | "History" | "Brain" | "Guard" | "Settings"} view */
  async goTo(view) {
    await this.link(view).click();
    await this.page.getByRole("heading", { name: view, exact: true }).waitFor();
  }

  /** @param {string} name */
  link(name) {
    return this.page.getByRole("link", { name, exact: true });
  }

  /**
   * @param {string} name
   * @param {Locator | Page} [within]
   */
  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  /**
   * The card, or under Computers the computer, that shows some text.
   * @param {string | RegExp} [hasText]
   */
  card(hasText) {
    return this.page.getByRole("article").filter({ hasText });
  }

  /**
   * Presses a button that ends in a status message, and returns the message.
   * @param {string} name
   * @param {Locator} [within]
   */
  async press(name, within) {
    const status = this.page.getByRole("status");
    await status.evaluate((element) => element.firstElementChild?.setAttribute("data-earlier", ""));
    await this.button(name, within).click();
    const failure = this.page.locator(".problem[role=alert]").filter({ hasText: /./ });
    const result = status.locator("> :not([data-earlier])");
    await result.or(failure).first().waitFor();
    const [message] = await result.allTextContents();
    if (!message) throw new Error(`"${name}" failed: ${await failure.first().textContent()}`);
    return message;
  }

  /**
   * Decides the card that shows some text, and returns what the page says happens next.
   * @param {string} choice The button, such as "Approve" or "Deny".
   * @param {string | RegExp} [text]
   */
  async decide(choice, text) {
    await this.goTo("Inbox");
    const card = await this.card(text).elementHandle();
    const message = await this.press(choice, this.card(text));
    await card.waitForElementState("hidden");
    return message;
  }

  /**
   * Makes a grant from the question's card that shows some text.
   * @param {string} text
   * @param {{time?: string, count?: number}} [terms] The form's defaults apply to what is left out.
   */
  async grant(text, { time, count } = {}) {
    await this.goTo("Inbox");
    const card = this.card(text);
    await this.button("Allow more like this…", card).click();
    if (time) await card.getByLabel("For how long").selectOption({ label: time });
    if (count) await card.getByLabel("How many at most").fill(String(count));
    return this.decide("Allow", text);
  }

  /**
   * @param {string} text On the card.
   * @param {string} note
   */
  async denyWithNote(text, note) {
    await this.goTo("Inbox");
    await this.button("Say no with a note…", this.card(text)).click();
    await this.card(text).getByRole("textbox").fill(note);
    return this.decide("Deny with this note", text);
  }

  /**
   * Fills in the pairing card, and presses Join or Pair. A joiner then confirms the safety number.
   * @param {"Join" | "Pair"} choice
   * @param {{trusted?: boolean, name?: string}} [options]
   */
  async acceptPairing(choice, { trusted = false, name } = {}) {
    await this.goTo("Inbox");
    const card = this.card("Safety number");
    if (choice === "Pair") await card.getByRole("checkbox").check();
    if (name) await card.getByLabel("Name for that computer").fill(name);
    if (trusted) await card.getByRole("radio", { name: "Trusted teammate" }).check();
    const message = await this.decide(choice, "Safety number");
    if (choice === "Join") await this.press("The numbers match");
    return message;
  }

  /**
   * @param {string} peer
   * @param {Record<string, string>} rules By label, such as `{Questions: "Ask me", Reach: "Whole computer"}`.
   */
  async setRules(peer, rules) {
    await this.goTo("Computers");
    const computer = this.computer(peer);
    await this.fill(computer, rules);
    return this.press("Save", computer);
  }

  /**
   * Adds a folder as a project, or edits the project that has it.
   * @param {string} folder
   * @param {Record<string, string | boolean>} [fields] By label, such as `{bob: "Read", Name: "shop"}`.
   */
  async saveProject(folder, fields = {}) {
    await this.openProject(folder);
    await this.fill(this.page, fields);
    return this.press("Save project");
  }

  /**
   * Opens the form for a folder's project, and waits for what the node says about the folder.
   * @param {string} folder
   */
  async openProject(folder) {
    await this.goTo("Projects");
    if (await this.button("Cancel").count()) await this.button("Cancel").click();
    const saved = this.card().filter({ has: this.page.getByText(folder, { exact: true }) });
    if (await saved.count()) {
      await this.button("Edit", saved).click();
    } else {
      await this.button("Add project").click();
      await this.fill(this.page, { Folder: folder });
    }
    await this.page
      .locator(".project-editor[data-inspected], .with-button .hint:not(:empty)")
      .first()
      .waitFor();
  }

  /**
   * @param {Locator | Page} within
   * @param {Record<string, string | boolean>} fields The text, option or tick of each, by its label.
   */
  async fill(within, fields) {
    for (const [label, value] of Object.entries(fields)) {
      const control = within.getByLabel(label, { exact: true });
      if (typeof value === "boolean") await control.setChecked(value);
      else if (await control.evaluate((element) => element.matches("select")))
        await control.selectOption({ label: value });
      else await control.fill(value);
    }
  }

  /** @param {number} megabytes */
  async setLargestFile(megabytes) {
    await this.goTo("Settings");
    await this.page.getByLabel("Largest file (MB)").fill(String(megabytes));
    return this.press("Save largest file");
  }

  /**
   * Fills in "Wake your agent" and saves it.
   * @param {{label: string, command: string, needs: string}} agent
   * @param {Record<string, string | boolean>} [fields] By label, such as "Second check".
   */
  async setWaking({ label, command, needs }, fields = {}) {
    await this.goTo("Settings");
    const panel = this.waking();
    await panel.getByRole("radio", { name: label }).check();
    if ((await panel.locator("details").getAttribute("open")) === null)
      await panel.locator("summary").click();
    await this.fill(panel, { Command: command, "Extra readable paths": needs, ...fields });
    return this.press((await this.button("Turn on").count()) ? "Turn on" : "Save wake settings");
  }

  waking() {
    return this.page.getByRole("region", { name: "Wake your agent" });
  }

  /**
   * The transfer in the Inbox that shows some text.
   * @param {string | RegExp} [hasText]
   */
  transfer(hasText) {
    return this.page.locator(".transfer").filter({ hasText });
  }

  /**
   * Opens the newest row of History whose summary shows some text, and returns it.
   * @param {string | RegExp} hasText
   */
  async openHistory(hasText) {
    await this.goTo("History");
    const summary = this.page.locator("summary").filter({ hasText });
    const row = this.page.getByRole("group").filter({ has: summary }).first();
    if ((await row.getAttribute("open")) === null) await row.locator("summary").first().click();
    return row;
  }

  /** @param {string} name */
  computer(name) {
    return this.page.getByRole("article", { name, exact: true });
  }

  close() {
    return this.page.context().close();
  }
}

/**
 * Opens a page in a browser profile of its own, not yet signed in.
 * @param {Browser} browser
 * @param {string} url
 * @param {import("playwright-core").BrowserContextOptions & {hasPrf?: boolean}} [options]
 */
export async function openPage(browser, url, { hasPrf = false, ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1000, height: 900 }, ...options });
  context.setDefaultTimeout(TIMEOUT_MS);
  await serveFromDisk(context, process.env.DRAWBRIDGE_UI);
  const page = await context.newPage();
  const devtools = await context.newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const { authenticatorId } = await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      protocol: "ctap2",
      transport: "internal",
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
      hasPrf,
    },
  });
  await page.addInitScript(() => {
    addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`));
  });
  const person = new Person(page, devtools, authenticatorId);
  await page.goto(url);
  return person;
}

/**
 * Serves the page's files from a folder instead of from the binary, so a change to them needs no rebuild.
 * @param {import("playwright-core").BrowserContext} context
 * @param {string | undefined} folder
 */
async function serveFromDisk(context, folder) {
  if (!folder) return;
  await context.route(/\/ui(\/[\w.-]+)*$/, async (route) => {
    const { origin, pathname } = new URL(route.request().url());
    // The node makes this one.
    if (pathname === "/ui/clients.json") return route.continue();
    const real = await route.fetch({ url: `${origin}/ui` }).catch(() => null);
    if (!real?.ok()) return route.continue();
    const { "content-type": _type, "content-length": _length, ...headers } = real.headers();
    await route.fulfill({ headers, path: join(folder, pathname.slice("/ui".length) || "index.html") });
  });
}
