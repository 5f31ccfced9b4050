// Acts as a signed-in person by calling the page's API directly. tests/browser covers the buttons.

import { until } from "../../support/until.js";

export class PageApi {
  #page;

  /** @param {import("../../support/person.js").Person} person */
  constructor(person) {
    this.#page = person.page;
  }

  /** @param {string} route */
  get(route) {
    return this.#call("api", "get", `/api/${route}`);
  }

  state() {
    return this.get("state");
  }

  /** @param {string} id */
  history(id) {
    return this.get(`history/${id}`);
  }

  /** Waits for a request's card. */
  card(id) {
    return until(`a card for ${id}`, async () => (await this.state()).cards.find((card) => card.id === id));
  }

  /** @param {object} action Takes one touch of the passkey. */
  touch(action) {
    return this.#call("passkey", "touch", action);
  }

  /** @param {string} id */
  async approve(id) {
    return this.touch({ type: "approve", id, digest: (await this.card(id)).digest });
  }

  pause() {
    return this.#call("api", "post", "/api/pause");
  }

  /** @param {string} id */
  deny(id) {
    return this.#call("api", "deny", id);
  }

  /**
   * @param {string} name
   * @param {{folders?: string[], access?: object}} changes
   */
  async changePeer(name, changes) {
    const { key, rules } = (await this.state()).peers.find((peer) => peer.name === name);
    return this.touch({ type: "set_rules", key, rules, ...changes });
  }

  #call(...call) {
    return this.#page.evaluate(
      async ([module, name, argument]) => (await import(`/ui/shared/${module}.js`))[name](argument),
      call,
    );
  }
}
