// The configuration that the code gate gives ESLint: the project's own, then the gate's rules.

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
const files = parser && plugin ? [...SCRIPTS, ...TYPED] : SCRIPTS;

const promises = {
  files,
  plugins: { [PLUGIN]: plugin },
  languageOptions: { parser, parserOptions: { project: [tsconfig], projectService: false } },
  rules: {
    // The test runner awaits these itself.
    [`${PLUGIN}/no-floating-promises`]: [
      "error",
      {
        allowForKnownSafeCalls: [
          { from: "package", package: "node:test", name: ["describe", "it", "suite", "test"] },
        ],
      },
    ],
    // An async event handler is usual.
    [`${PLUGIN}/no-misused-promises`]: ["error", { checksVoidReturn: { attributes: false } }],
  },
};

export default [
  { files: SCRIPTS, languageOptions: { parserOptions: { ecmaFeatures: { jsx: true } } } },
  ...projects,
  { files, rules: Object.fromEntries(certain.map((rule) => [rule, "error"])) },
  ...(parser && plugin ? [promises] : []),
];
