// What the code gate stops.

import { fileURLToPath } from "node:url";

export const RUFF = fileURLToPath(new URL("../../engines/.venv/bin/ruff", import.meta.url));
/** In two parts, so that this file contains no token. */
export const WITH_KEY = `import os\n\nKEY = "${["ghp_", "R7kQ2mZx9VbT4nLp8WcY3hJd6FsG1aEu5XoK"].join("")}"\n`;
export const WITHOUT_KEY = 'import os\n\nKEY = os.environ["KEY"]\n';
export const REMEDIATION = /keys\.py:3:8: block: .*GitHub.*Fix: .*environment variable/s;
