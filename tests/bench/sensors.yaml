# Twenty rules such as a project might have, for tests/bench/guard.
sensors:
  - name: no_publish
    action: block
    tools: [Bash]
    patterns: ['\b(npm|pnpm|yarn)\s+publish\b', '\bcargo\s+publish\b']
    unless: ['--dry-run']
    message: Releases go through CI.
  - name: no_skipped_hooks
    action: block
    tools: [Bash]
    patterns: ['git\s+(commit|push)\b.*--no-verify']
    message: Fix what the hooks report.
  - name: no_global_installs
    action: warn
    tools: [Bash]
    patterns: ['npm\s+(i|install)\b.*\s(-g|--global)\b']
    message: Add it to the project instead.
  - name: pip_in_venv
    action: warn
    tools: [Bash]
    patterns: ['(?<!uv )\bpip3?\s+install\b']
    unless: ['\.venv/']
    message: Use the project's environment.
  - name: no_piped_installers
    action: block
    tools: [Bash]
    patterns: ['\b(curl|wget)\b[^|]*\|\s*(ba|z)?sh\b']
    message: Download it and read it first.
  - name: production_profile
    action: hold
    tools: [Bash]
    patterns: ['--profile[= ]prod\w*', '\bAWS_PROFILE=prod']
    message: This reaches production.
  - name: migrations
    action: hold
    tools: [Bash]
    patterns: ['\balembic\s+(upgrade|downgrade)\b', 'manage\.py\s+migrate\b']
    unless: ['--sql', '--plan']
    message: A person runs migrations.
  - name: no_world_write
    action: block
    tools: [Bash]
    patterns: ['\bchmod\s+(-R\s+)?[0-7]?777\b']
    message: Give only the rights that are needed.
  - name: snapshot_updates
    action: warn
    tools: [Bash]
    patterns: ['\bnpm\s+test\b.*\s(-u|--updateSnapshot)\b']
    message: Check why the snapshots differ.
  - name: no_new_tags
    action: hold
    tools: [Bash]
    patterns: ['git\s+tag\s+(?!-l\b|--list\b)\S']
    message: Tags start a release.
  - name: no_volume_removal
    action: block
    tools: [Bash]
    patterns: ['docker\s+compose\s+down\b.*\s-v\b']
    message: The volumes hold test data.
  - name: no_remote_shells
    action: hold
    tools: [Bash]
    patterns: ['\bssh\s+\S*@']
    message: Ask before using a server.
  - name: env_files
    action: block
    tools: [Write, Edit, MultiEdit]
    patterns: ['(^|/)\.env(\.\w+)?$']
    unless: ['\.example$']
    message: Secrets are edited by a person.
  - name: lock_files
    action: block
    tools: [Write, Edit, MultiEdit]
    patterns: ['(package-lock\.json|Cargo\.lock|uv\.lock)$']
    message: Let the package manager write it.
  - name: generated_code
    action: block
    tools: [Write, Edit, MultiEdit]
    patterns: ['/generated/', '_pb2\.py$']
    message: Edit the schema instead.
  - name: no_debuggers
    action: block
    on_file_change: ['*.py']
    block_if_contains: ['^\s*breakpoint\(\)', '\bi?pdb\.set_trace\(']
    message: Remove the debugger.
  - name: module_docstring
    action: warn
    on_file_change: ['*.py']
    require_contains: ['^"""\w']
    message: Start a module with a docstring.
  - name: no_focused_tests
    action: block
    on_file_change: ['*.test.js', '*.test.ts']
    block_if_contains: ['\b(it|describe)\.only\(']
    message: It switches the other tests off.
  - name: strict_scripts
    action: warn
    on_file_change: ['*.sh']
    require_contains: ['^set -\w*e']
    message: Scripts stop at the first error.
  - name: reversible_migrations
    action: block
    on_file_change: ['*/migrations/*.py']
    require_contains: ['def downgrade\(']
    message: Every migration can be undone.
