// Every request to a provider goes through the test's own proxy, which forwards nothing.

import assert from "node:assert/strict";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { run as runDrawbridge } from "../support/node.js";
import { installSystemctl, serviceOf } from "../support/service.js";
import { until } from "../support/until.js";
import { wokenGemini } from "./support/gemini.js";
import { CLIENT_TIMEOUT_MS } from "./support/model.js";
import { wokenOpencode } from "./support/opencode.js";
import { Provider } from "./support/provider.js";
import { installOtherClients, Team } from "./support/team.js";
import { CLAUDE_PROGRAM, wokenClaude, wokenCodex } from "./support/woken.js";

/** They keep the clouds' libraries from looking for a cloud computer's own credentials. */
const NO_METADATA = { AWS_EC2_METADATA_DISABLED: "true", METADATA_SERVER_DETECTION: "none" };
const GOOGLE_USER = { type: "authorized_user", client_id: "a", client_secret: "b", refresh_token: "c" };
/** Runs the program that it is given, but reports a newer version. */
const NEWER = 'case "$*" in *--version) exec echo 999.0.0 ;; esac\nexec "$@"\n';

describe("which provider a woken agent uses, and whether it is confined", () => {
  const team = new Team();
  let provider;
  const write = (files) => writeFolder(team.bob.node, "", files);
  const withAgent = (client, agent) => ({ agent: { ...client.agent, ...agent } });

  function prepare(node) {
    installOtherClients(node, team.model);
    provider = new Provider(node.userHome);
    team.model.provider = provider;
    Object.assign(node.env, NO_METADATA);
    // Only the clients' own settings name the proxy and its certificate.
    for (const name of ["HTTPS_PROXY", "ALL_PROXY"]) delete node.env[name];
  }

  before(() => team.start({ prepare }));
  afterEach(async () => {
    write({ ".claude/settings.json": "{}" });
    await team.reset();
  });
  after(() => team.close());

  async function reaches(client, expected) {
    await team.wake(client, withAgent(client, { variables: Object.keys(NO_METADATA) }));
    const { id } = await team.alice.agent.call("ask_peer", {
      question: `Is ${expected.source.length} a lot?`,
    });
    const awaited = () => `${expected} among ${provider.refused}`;
    const failure = async () => (await team.pageApi.history(id).catch(() => null))?.runs[0]?.failure;
    const hasReached = () => provider.refused.some((line) => expected.test(line));
    await until(awaited, async () => hasReached() || (await failure()), CLIENT_TIMEOUT_MS);
    assert.ok(hasReached(), `${awaited()}: ${JSON.stringify(await failure())}`);
    assert.equal(await team.model.nextTurn(() => true), undefined, "the usual provider is not asked");
  }

  const proxy = () => ({ HTTPS_PROXY: team.model.url, NODE_EXTRA_CA_CERTS: provider.certificate });
  const setClaude = (env) =>
    write({ ".claude/settings.json": JSON.stringify({ env: { ...proxy(), ...env } }) });

  it("Claude Code reaches Bedrock with a profile, once that has keys", async () => {
    setClaude({ CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "work" });
    await assert.rejects(team.wake(wokenClaude), /the profile work has no keys/);
    write({
      ".aws/config": "[profile work]\nregion = eu-west-1\n",
      ".aws/credentials": "[work]\naws_access_key_id = MADEUP\naws_secret_access_key = made-up\n",
    });
    await reaches(wokenClaude, /^bedrock-runtime\.eu-west-1.*invoke.* Credential=MADEUP\//);
  });

  it("Claude Code reaches Vertex AI with gcloud's credentials", async () => {
    const project = { ANTHROPIC_VERTEX_PROJECT_ID: "shop", GOOGLE_CLOUD_PROJECT: "shop" };
    setClaude({ CLAUDE_CODE_USE_VERTEX: "1", CLOUD_ML_REGION: "us-east5", ...project });
    write({ ".config/gcloud/application_default_credentials.json": JSON.stringify(GOOGLE_USER) });
    await reaches(wokenClaude, /^us-east5-aiplatform.*projects\/shop.* Bearer google-access/);
  });

  it("Gemini CLI renews its copy of a Google login, and leaves Bob's alone", async () => {
    const login = JSON.stringify({ access_token: "old", refresh_token: "lasting", expiry_date: 1 });
    write({
      ".gemini/oauth_creds.json": login,
      ".gemini/settings.json": JSON.stringify({ security: { auth: { selectedType: "oauth-personal" } } }),
      ".gemini/.env": Object.entries(proxy())
        .map((pair) => pair.join("="))
        .join("\n"),
    });
    await reaches(wokenGemini, /^cloudcode-pa.* Bearer google-access/);
    assert.equal(team.file(".gemini/oauth_creds.json"), login);
    write(wokenGemini.home(team.model.url));
  });

  it("doctor asks the model a question in the sandbox, and says when the login is refused", async () => {
    await team.wake(wokenClaude);
    assert.ok((await team.pageApi.state()).wake.agent.variables.includes("ANTHROPIC_API_KEY"));
    for (const isAccepted of [true, false]) {
      let report;
      runDrawbridge(["doctor", "--json"], team.bob.node.env).then(({ stdout }) => {
        report = JSON.parse(stdout);
      });
      for (;;) {
        const turn = await team.model.nextTurn(() => report !== undefined);
        if (!turn) break;
        if (isAccepted) turn.answer(wokenClaude.verdict({ ok: true }));
        else turn.refuse(wokenClaude.refusals.login);
      }
      const check = report.checks.find(({ name }) => name === "login");
      assert.deepEqual([check.ok, /not logged in/.test(check.fix)], [isAccepted, !isAccepted]);
    }
  });

  for (const client of [wokenClaude, wokenCodex, wokenGemini, wokenOpencode]) {
    it(`a newer ${client.title} passes the probe`, async () => {
      write({ "bin/newer.sh": NEWER });
      const program = client === wokenClaude ? CLAUDE_PROGRAM : client.launcher;
      await team.wake(client, {
        commands: true,
        ...withAgent(client, { command: `sh ~/bin/newer.sh ${program}` }),
      });
      // The others' commands run in Drawbridge's own sandbox.
      if (client.workspace) return;
      await (await team.assign(`Do nothing, ${client.title}.`)).end();
    });
  }

  it("a newer client that ignores its hook or its command sandbox is refused", async () => {
    const ignoring = (change) =>
      NEWER.replace("\n", `\nsed -i '${change}' "$CLAUDE_CONFIG_DIR/run-settings.json"\n`);
    write({
      "bin/no-hook.sh": ignoring("s/PreToolUse/Notification/"),
      "bin/no-sandbox.sh": ignoring('s/"enabled":true/"enabled":false/'),
    });
    const wake = (script) =>
      team.wake(wokenClaude, {
        commands: true,
        ...withAgent(wokenClaude, { command: `sh ~/bin/${script} ${CLAUDE_PROGRAM}` }),
      });
    await assert.rejects(wake("no-hook.sh"), /999.0.0 is newer.*an action that the guard had denied/);
    await wake("no-sandbox.sh");
    await assert.rejects(team.assign("Run something."), /failed a check.*could read its key/);
  });

  it("under the service, Claude Code reaches Bedrock through the proxy of the shell that installed it", async () => {
    const { node, person } = team.bob;
    write({
      ".aws/config": "[profile service]\nregion = eu-west-1\n",
      ".aws/credentials": "[service]\naws_access_key_id = SERVICE\naws_secret_access_key = made-up\n",
    });
    installSystemctl(node);
    await node.stop();
    const shell = { ...node.env, ...proxy(), CLAUDE_CODE_USE_BEDROCK: "1", AWS_PROFILE: "service" };
    const install = ["--home", node.home, "service", "install", "--loopback"];
    const installed = await runDrawbridge(install, shell);
    assert.equal(installed.code, 0, installed.stderr);
    const { command, env } = serviceOf(node);
    assert.equal(env.HTTPS_PROXY, team.model.url);
    await node.startAs(command.slice(1), { env: { ...env, ...NO_METADATA } });
    await person.signIn(node.passphrase);
    await person.link("Inbox").waitFor();
    await reaches(wokenClaude, /^bedrock-runtime\.eu-west-1.*invoke.* Credential=SERVICE\//);
  });
});
