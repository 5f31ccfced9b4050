/** With this status, the command asks for a turn. */
const START_TURN = 75;

export const DrawbridgeNews = async ({ client, directory }) => {
  // A script's conversation ends with its turn.
  if (process.argv[2] === "run") return {};
  const subagents = new Set();
  /** The latest prompt. A new turn has the same session, agent and model. */
  let latest;
  let isWaiting = false;

  function report(event, session, prompt, options = "") {
    const payload = { hook_event_name: event, session_id: session, cwd: directory, prompt };
    return drawbridge(payload, `--process ${process.pid} ${options}`);
  }

  async function news(event, session, prompt) {
    if (subagents.has(session)) return undefined;
    const { status, stdout } = await report(event, session, prompt);
    return status === 0 && stdout ? JSON.parse(stdout).hookSpecificOutput.additionalContext : undefined;
  }

  async function waitForNews() {
    if (isWaiting) return;
    isWaiting = true;
    const { status, stderr } = await report("Stop", latest.sessionID, undefined, "--wait");
    isWaiting = false;
    if (status !== START_TURN) return;
    const { sessionID, agent, model } = latest;
    const body = { agent, model, parts: [{ type: "text", text: stderr.trim() }] };
    await client.session.promptAsync({ path: { id: sessionID }, body }).catch(() => {});
  }

  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      if (subagents.has(sessionID)) return;
      latest = message;
      const prompt = parts.map((part) => part.text ?? "").join("");
      const text = await news("UserPromptSubmit", sessionID, prompt);
      const id = `${parts.at(-1)?.id ?? "prt"}0`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
      waitForNews();
    },
    async "tool.execute.after"({ sessionID }, result) {
      const text = await news("PostToolUse", sessionID);
      if (text) addToResult(result, text);
    },
    async event({ event: { type, properties } }) {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id);
      if (type !== "session.idle" || properties.sessionID !== latest?.sessionID) return;
      await news("Stop", latest.sessionID);
      waitForNews();
    },
  };
};
