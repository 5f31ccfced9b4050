import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, afterEach, before, describe, it } from "node:test";
import { writeFolder } from "../support/files.js";
import { until } from "../support/until.js";
import { Provider } from "./support/provider.js";
import { Team } from "./support/team.js";
import { wokenClaude, wokenCodex } from "./support/woken.js";

const LOGINS = [
  {
    client: wokenClaude,
    file: ".claude/.credentials.json",
    content: ({ access, refresh, expiry }) => ({
      claudeAiOauth: {
        accessToken: access,
        refreshToken: refresh,
        expiresAt: expiry * 1000,
        scopes: ["user:inference", "user:profile"],
        subscriptionType: "max",
      },
    }),
  },
  {
    client: wokenCodex,
    file: ".codex/auth.json",
    content: ({ access, refresh }) => ({
      auth_mode: "chatgpt",
      tokens: { id_token: access, access_token: access, refresh_token: refresh, account_id: "account" },
      last_refresh: new Date().toISOString(),
    }),
  },
];

describe("a woken agent with a subscription's login", () => {
  const team = new Team();
  let provider;

  function prepare(node) {
    provider = new Provider(node.userHome);
    team.model.provider = provider;
    const model = `{name="scripted",base_url="${team.model.url}/v1",wire_api="responses",requires_openai_auth=true}`;
    node.writeConfig(wokenCodex, `model_provider="scripted"\nmodel_providers.scripted=${model}\n`);
    delete node.env.ANTHROPIC_API_KEY;
    const env = { NODE_EXTRA_CA_CERTS: provider.certificate };
    writeFolder(node, ".claude", { "settings.json": JSON.stringify({ env }) });
    node.env.SSL_CERT_FILE = provider.certificate;
  }

  before(() => team.start({ prepare }));
  afterEach(() => team.reset());
  after(() => team.close());

  for (const { client, file, content } of LOGINS) {
    const logIn = (seconds) => {
      const tokens = provider.issue(seconds);
      writeFileSync(team.path(file), JSON.stringify(content(tokens)));
      provider.presented.length = 0;
      return tokens;
    };
    const loginOfRun = ({ id }) => team.file(`.drawbridge/runs/${id}/agent/client/${file.split("/")[1]}`);
    const answer = async (run) => {
      run.answer(client.say("Here."));
      await team.alice.agent.replyIn(run.id, "done");
    };

    it(`three runs of ${client.title} at once across an expiry leave Bob logged in`, async () => {
      await team.wake(client);
      const expired = logIn(-60);
      const ask = (question) => team.alice.agent.call("ask_peer", { question, wait_seconds: 0 });
      const questions = await Promise.all(["One?", "Two?", "Three?"].map(ask));
      const turns = [];
      for (const _ of questions) turns.push(await team.model.nextTurn(() => false));
      assert.deepEqual(provider.presented, [expired.refresh]);
      for (const question of questions) assert.doesNotMatch(loginOfRun(question), /refresh-/);
      for (const turn of turns) {
        assert.equal(turn.headers.authorization, `Bearer ${provider.accessToken}`);
        turn.answer(client.say("Here."));
      }
      for (const { id } of questions) await team.alice.agent.replyIn(id, "done");
      assert.ok(team.file(file).includes(`"${provider.refreshToken}"`));
    });

    it(`a token that Bob renews, or that expires, is replaced in a run of ${client.title}`, async () => {
      await team.wake(client);
      logIn();
      const run = await team.ask("Is it a long one?");
      for (const seconds of [3600, 60]) {
        const { refresh } = logIn(seconds);
        const renewals = seconds === 60 ? [refresh] : [];
        await until("the new token", () => {
          return (
            provider.presented.length === renewals.length && loginOfRun(run).includes(provider.accessToken)
          );
        });
        await run.refuse(client.refusals.login);
        assert.equal(run.headers.authorization, `Bearer ${provider.accessToken}`);
        assert.deepEqual(provider.presented, renewals);
        await run.read(team.path("shared/deploy.txt"));
      }
      await answer(run);
      assert.ok(team.file(file).includes(`"${provider.refreshToken}"`));
    });

    it(`a run of ${client.title} that is refused does not touch Bob's login`, async () => {
      await team.wake(client);
      logIn();
      const before = team.file(file);
      const run = await team.ask("Are you logged in?");
      await run.respondUntilDone((turn) => turn.refuse(client.refusals.login));
      assert.match((await team.alice.agent.replyIn(run.id, "failed")).message, /is not logged in/);
      assert.deepEqual([provider.presented, team.file(file)], [[], before]);
    });
  }
});
