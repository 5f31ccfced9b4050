const BROKEN =
  "The Drawbridge guard did not pass this. If it is broken or has moved, ask the person to run " +
  "drawbridge guard init again.";

export const DrawbridgeGuard = async ({ client, directory }) => {
  let config = {};
  const warnings = new Map();

  async function report(event, session, fields = {}) {
    const payload = { hook_event_name: event, session_id: session, cwd: directory, ...fields };
    const { status, stdout, stderr } = await drawbridge(payload);
    return status === 0 ? JSON.parse(stdout || "{}") : { deny: `${stderr}${BROKEN}` };
  }

  /** opencode joins the names of an MCP server and its tool with one underscore. */
  function describe({ tool, callID }, args) {
    const servers = Object.keys(config.mcp ?? {}).map((name) => name.replace(/[^\w-]/g, "_"));
    const [server] = servers.filter((name) => tool.startsWith(`${name}_`)).sort((a, b) => b.length - a.length);
    const isOwn = server === undefined || tool === "apply_patch";
    const name = isOwn ? tool : `mcp__${server}__${tool.slice(server.length + 1)}`;
    return { tool_name: name, tool_input: args, tool_use_id: callID };
  }

  return {
    async config(loaded) {
      config = loaded;
    },
    async "chat.message"({ sessionID }) {
      await report("chat.message", sessionID);
    },
    async "tool.execute.before"(call, { args }) {
      const { deny, note } = await report("tool.execute.before", call.sessionID, describe(call, args));
      if (deny !== undefined) throw new Error(deny);
      if (note) warnings.set(call.callID, note);
    },
    async "tool.execute.after"(call, result) {
      const tool_response = { exit: result.metadata?.exit, start: result.content?.[0]?.text?.slice(0, 40) };
      const fields = { ...describe(call, call.args), tool_response };
      const { note } = await report("tool.execute.after", call.sessionID, fields);
      for (const text of [warnings.get(call.callID), note]) if (text) addToResult(result, text);
      warnings.delete(call.callID);
    },
    async event({ event }) {
      if (event.type !== "session.idle") return;
      const { summary } = await report("session.idle", event.properties.sessionID);
      if (summary) await client.tui.showToast({ body: { message: summary, variant: "warning" } });
    },
  };
};
