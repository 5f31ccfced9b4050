// The tools through which a woken Gemini CLI or opencode reaches files and runs commands.

/** @param {string} prefix What the client puts before the names of MCP tools. */
export function workspaceTools(use, prefix) {
  const call = (run, tool, args) => use(run, `${prefix}drawbridge-workspace_${tool}`, args);
  return {
    workspace: call,
    read: (run, file_path) => call(run, "read_file", { file_path }),
    write: (run, file_path, content) => call(run, "write_file", { file_path, content }),
    shell: (run, command) => call(run, "run_command", { command }),
  };
}
