// The rules for props are not written in this library. It runs the function's own
// parser and the Go constructs' checks: internal/spec/synthesis, as WebAssembly.
import { type Stack, Token } from "aws-cdk-lib";

import { assetPath } from "./assets";
import { WasiLibrary } from "./wasi";

/** Values by their CloudFormation names. One that is undefined was left out. */
export type Values = Record<string, unknown>;

let library: WasiLibrary | undefined;

/** The faults in a custom resource's properties. Tokens are left for the deploy to check. */
export function checkResource(resourceType: string, properties: Values, stack: Stack): string[] {
  library ??= new WasiLibrary(assetPath("rules.wasm"));
  const request = {
    ResourceType: resourceType,
    Stack: { Account: known(stack.account), Region: known(stack.region) },
    Values: known(properties),
  };
  return JSON.parse(library.check(JSON.stringify(request))) as string[];
}

/** The faults in a Provider's props. */
export function checkProvider(settings: Values, stack: Stack): string[] {
  return checkResource("", settings, stack);
}

/** The value with null in place of each token. */
function known(value: unknown): unknown {
  if (Token.isUnresolved(value)) {
    return null;
  }
  if (Array.isArray(value)) {
    return value.map((item: unknown) => known(item ?? ""));
  }
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, known(item ?? undefined)]));
  }
  // JSON would write NaN as null, and so pass it off as a token.
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}
