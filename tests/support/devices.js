// Several virtual passkey devices. Only one at a time is connected to the browser.

export class Devices {
  #devtools;
  /** The passkeys on each disconnected device, by its name. */
  #stored = new Map();
  /** @type {{name: string, authenticatorId: string} | null} */
  #present = null;

  constructor(devtools) {
    this.#devtools = devtools;
  }

  /**
   * Replaces a page's own authenticator, and starts with no device connected.
   * @param {import("playwright-core").Page} page
   */
  static async of(page) {
    const devtools = await page.context().newCDPSession(page);
    // Disabling drops the authenticators that any session has added.
    for (const step of ["enable", "disable", "enable"]) await devtools.send(`WebAuthn.${step}`);
    return new Devices(devtools);
  }

  /**
   * Disconnects the current device and connects the named one, which has no passkeys the first time.
   * @param {string} name
   * @param {"internal" | "usb"} [transport]
   */
  async use(name, transport = "internal") {
    if (this.#present) {
      const { authenticatorId } = this.#present;
      const { credentials } = await this.#devtools.send("WebAuthn.getCredentials", { authenticatorId });
      this.#stored.set(this.#present.name, credentials);
      await this.#devtools.send("WebAuthn.removeVirtualAuthenticator", { authenticatorId });
    }
    const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
    const { authenticatorId } = await this.#devtools.send("WebAuthn.addVirtualAuthenticator", {
      options: { protocol: "ctap2", transport, ...abilities },
    });
    for (const credential of this.#stored.get(name) ?? []) {
      await this.#devtools.send("WebAuthn.addCredential", { authenticatorId, credential });
    }
    this.#present = { name, authenticatorId };
  }

  /** @param {boolean} isUserVerified Whether the connected device recognises the person from now on. */
  setVerified(isUserVerified) {
    const { authenticatorId } = this.#present;
    return this.#devtools.send("WebAuthn.setUserVerified", { authenticatorId, isUserVerified });
  }
}
