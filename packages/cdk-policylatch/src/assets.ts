import { join } from "node:path";

/** The path of a file that `make packages` builds from the Go source and template.yaml. */
export function assetPath(name: "function.zip" | "rules.wasm" | "template.json"): string {
  return join(__dirname, "..", "assets", name);
}
