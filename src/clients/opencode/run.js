export const DrawbridgeAction = async () => ({
  // The servers are off in the settings, so a run whose plugin fails to load has no tools.
  async config({ mcp }) {
    for (const server of Object.values(mcp)) server.enabled = true;
  },
  // opencode itself reports a call only once it has ended.
  async "tool.execute.before"({ tool, callID }, { args }) {
    process.stdout.write(`${JSON.stringify({ type: "tool_start", part: { tool, callID, args } })}\n`);
  },
});
