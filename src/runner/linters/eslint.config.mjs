// The configuration that the code gate gives ESLint: the gate's rules, which the project's own may override.

import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

/** @type {{own: string | null, homes: string[], tsconfig: string, certain: string[]}} */
const { own, homes, tsconfig, certain } = JSON.parse(process.env.DRAWBRIDGE_ESLINT ?? "");
const SCRIPTS = ["**/*.{js,jsx,mjs,cjs}"];
const TYPED = ["**/*.{ts,tsx,mts,cts}"];
const PLUGIN = "@typescript-eslint";

/**
 * From the first of the homes that has it.
 * @param {string} name
 */
function installed(name) {
  for (const require of homes.map((home) => createRequire(home))) {
    try {
      require.resolve(name);
    } catch {
      continue;
    }
    return require(name);
  }
}

/** @param {string} file */
async function load(file) {
  const jiti = /\.[cm]?ts$/.test(file) && installed("jiti")?.createJiti(file);
  const module = await (jiti ? jiti.import(file) : import(pathToFileURL(file).href));
  return [await module.default].flat(Number.POSITIVE_INFINITY);
}

const projects = own ? await load(own) : [];
const bundle = installed("typescript-eslint");
const parser = bundle?.parser ?? installed(`${PLUGIN}/parser`);
// ESLint refuses two plugins under one name.
const plugin =
  projects.find((entry) => entry.plugins?.[PLUGIN])?.plugins[PLUGIN] ??
  bundle?.plugin ??
  installed(`${PLUGIN}/eslint-plugin`);
const isTyped = Boolean(parser && plugin);
const files = isTyped ? [...SCRIPTS, ...TYPED] : SCRIPTS;

// The test runner awaits these itself.
const TESTS = { from: "package", package: "node:test", name: ["describe", "it", "suite", "test"] };
const promises = {
  files,
  plugins: { [PLUGIN]: plugin },
  rules: {
    [`${PLUGIN}/no-floating-promises`]: ["error", { allowForKnownSafeCalls: [TESTS] }],
    [`${PLUGIN}/no-misused-promises`]: ["error", { checksVoidReturn: { attributes: false } }],
  },
};
const types = {
  files,
  languageOptions: { parser, parserOptions: { project: [tsconfig], projectService: false } },
};

export default [
  { files: SCRIPTS, languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } } },
  { files, rules: Object.fromEntries(certain.map((rule) => [rule, "error"])) },
  ...(isTyped ? [promises, ...projects, types] : projects),
];
