// The installed Chromium, headless.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { ScratchHome } from "./node.js";

const PROGRAM_NAMES = ["chromium", "chromium-browser", "google-chrome"];

export async function launchBrowser() {
  const executablePath = process.env.CHROMIUM ?? findOnPath();
  const scratch = new ScratchHome();
  process.once("exit", () => scratch.remove());
  return chromium.launch({
    executablePath,
    // Distributions start Chromium through a shell script, which needs PATH.
    env: { ...scratch.env, PATH: process.env.PATH },
    // No name but localhost resolves, so the browser's own background calls go nowhere.
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"],
  });
}

function findOnPath() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const found = PROGRAM_NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (!found) throw new Error("Chromium is not on PATH. Install it, or set CHROMIUM to its path.");
  return found;
}
