// Lints all the TypeScript and JavaScript in the repository, so it is run from the root.
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: [".tools", ".aws-sam", "build", "**/dist", "**/cdk.out", "packages/*/lib"] },
  js.configs.recommended,
  { languageOptions: { globals: { console: "readonly", process: "readonly" } } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
  {
    files: ["internal/cli/access/page.js"],
    languageOptions: { sourceType: "script", globals: { addEventListener: "readonly", document: "readonly", location: "readonly" } },
  },
  {
    files: ["**/*.ts", "**/*.mts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      // node:test awaits its tests itself.
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
);
