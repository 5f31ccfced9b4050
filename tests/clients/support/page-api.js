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
   * @param {{access?: object}} changes
   */
  async changePeer(name, changes) {
    const { key, rules } = (await this.state()).peers.find((peer) => peer.name === name);
    return this.touch({ type: "set_rules", key, rules, ...changes });
  }

  /**
   * Adds a project, or replaces the one of that name. What is left out has its default.
   * @param {string} name
   * @param {string} folder
   * @param {Record<string, string>} access By the peer's name.
   */
  async saveProject(name, folder, access, switches = {}) {
    const { peers, projects } = await this.state();
    const keyOf = (peerName) => peers.find((peer) => peer.name === peerName).key;
    const project = {
      id: projects.find((saved) => saved.name === name)?.id,
      name,
      folder,
      description: "",
      test_command: null,
      own_copy: true,
      commands: false,
      internet: "off",
      reads_repository: false,
      peers: Object.fromEntries(Object.entries(access).map(([peer, level]) => [keyOf(peer), level])),
      ...switches,
    };
    return this.touch({ type: "save_project", project });
  }

  #call(...call) {
    return this.#page.evaluate(
      async ([module, name, argument]) => (await import(`/ui/shared/${module}.js`))[name](argument),
      call,
    );
  }
}
