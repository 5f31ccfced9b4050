//! Runs a project's test command in the sandbox: after a task, and when the person tries it.
