// Turns template.yaml into the template of one install, with no parameters and no
// conditions. They cannot be left for the deploy: a prop may be a token that
// CloudFormation does not allow in a condition, such as another stack's export.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Fn, Stack, Token } from "aws-cdk-lib";
import { CfnInclude } from "aws-cdk-lib/cloudformation-include";
import type { Construct } from "constructs";

import { assetPath } from "./assets";
import type { Values } from "./rules";

interface Template {
  readonly Parameters: Record<string, { readonly Type: string; readonly Default?: string | number }>;
  readonly Conditions: Values;
  readonly Resources: Record<string, { readonly Type: string; readonly Condition?: string; readonly Properties: Values }>;
  readonly Outputs: Values;
}

/** A parameter's value that leaves out the property in which it stands. */
export const NO_VALUE = Symbol("AWS::NoValue");

export interface Install {
  /** One that is undefined has the template's default. */
  readonly parameters: Values;
  /** The conditions that the caller decides, because they would have to look inside a token. */
  readonly decided: Record<string, boolean>;
  /** The Code property of each function. */
  readonly code: Values;
}

/** Adds the resources and outputs of one install to the scope. */
export function includeTemplate(scope: Construct, install: Install): CfnInclude {
  const template = JSON.parse(readFileSync(assetPath("template.json"), "utf8")) as Template;
  const resolved = new Resolver(template, install, Stack.of(scope)).resolveTemplate();
  // CfnInclude reads only files. Tokens are text, so they survive the trip.
  const folder = mkdtempSync(join(tmpdir(), "policylatch-"));
  try {
    const templateFile = join(folder, "template.json");
    writeFileSync(templateFile, JSON.stringify(resolved));
    // The id Default adds nothing to logical ids, so they are the scope's and the template's.
    return new CfnInclude(scope, "Default", { templateFile, preserveLogicalIds: false });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

class Resolver {
  private readonly parameters = new Map<string, unknown>();

  constructor(
    private readonly template: Template,
    private readonly install: Install,
    private readonly stack: Stack,
  ) {
    for (const [name, { Type, Default }] of Object.entries(template.Parameters)) {
      this.parameters.set(name, install.parameters[name] ?? (Type === "CommaDelimitedList" ? [Default] : Default));
    }
  }

  public resolveTemplate(): Values {
    const resources: Values = {};
    for (const [id, { Condition, ...resource }] of Object.entries(this.template.Resources)) {
      if (Condition === undefined || this.holds(Condition)) {
        const code = resource.Type === "AWS::Lambda::Function" ? { Code: this.install.code } : {};
        resources[id] = this.resolve({ ...resource, Properties: { ...resource.Properties, ...code } });
      }
    }
    return { Resources: resources, Outputs: this.resolve(this.template.Outputs) };
  }

  /** The value with each parameter filled in and each Fn::If decided. Other functions are left for the deploy. */
  private resolve(value: unknown): unknown {
    if (Array.isArray(value)) {
      return value.map((item) => this.resolve(item)).filter((item) => item !== NO_VALUE);
    }
    if (!isMap(value)) {
      return value;
    }
    if (value.Ref === "AWS::NoValue") {
      return NO_VALUE;
    }
    if (typeof value.Ref === "string") {
      return this.parameters.get(value.Ref) ?? value;
    }
    if ("Fn::If" in value) {
      const [condition, whenTrue, whenFalse] = value["Fn::If"] as [string, unknown, unknown];
      return this.resolve(this.holds(condition) ? whenTrue : whenFalse);
    }
    if ("Fn::Join" in value) {
      // Joined now where that can be done, so that cdk diff shows an allow-list as one line.
      const [separator, items] = this.resolve(value["Fn::Join"]) as [string, unknown];
      const isText = Array.isArray(items) && items.every((item) => typeof item === "string");
      return isText ? Fn.join(separator, items) : { "Fn::Join": [separator, items] };
    }
    if ("Fn::Sub" in value) {
      // A parameter becomes a variable, because the text of Fn::Sub cannot hold a token.
      const [text, own] = [value["Fn::Sub"]].flat() as [string, Values?];
      const named = [...this.parameters].filter(([name]) => text.includes("${" + name + "}"));
      const variables = { ...Object.fromEntries(named), ...(this.resolve(own) as Values | undefined) };
      return { "Fn::Sub": Object.keys(variables).length > 0 ? [text, variables] : text };
    }
    const entries = Object.entries(value).map(([key, item]) => {
      const resolved = this.resolve(item);
      return [key, key === "ArnLike" ? withStarsAsArns(resolved as Values) : resolved] as const;
    });
    return Object.fromEntries(entries.filter(([, item]) => item !== NO_VALUE));
  }

  private holds(condition: string): boolean {
    return this.install.decided[condition] ?? this.evaluate(this.template.Conditions[condition]) === true;
  }

  /** The value of a part of a condition. A token equals only itself, so a setting that is a token is never `none`. */
  private evaluate(value: unknown): unknown {
    if (Array.isArray(value)) {
      return value.map((item) => this.evaluate(item));
    }
    if (!isMap(value)) {
      return value;
    }
    if (typeof value.Condition === "string") {
      return this.holds(value.Condition);
    }
    if (value.Ref === "AWS::Region") {
      return this.stack.region;
    }
    if (typeof value.Ref === "string" && this.parameters.has(value.Ref)) {
      return this.parameters.get(value.Ref);
    }
    const args = this.evaluate(Object.values(value)[0]) as unknown[];
    switch (Object.keys(value)[0]) {
      case "Fn::Not":
        return !args[0];
      case "Fn::And":
        return args.every(Boolean);
      case "Fn::Or":
        return args.some(Boolean);
      case "Fn::Equals":
        return args[0] === args[1];
      case "Fn::Join":
        return (args[1] as string[]).join(args[0] as string);
      case "Fn::Select":
        return (args[1] as string[])[args[0] as number];
      default:
        throw new Error(`policylatch cannot decide ${JSON.stringify(value)} at synthesis.`);
    }
  }
}

/**
 * ArnLike does not match a bare "*", so the template's conditions write it out as an ARN.
 * This does the same at deploy time for a list that holds a token. A pattern holds no
 * space, so a space can mark the start of the list.
 */
function withStarsAsArns(arnLike: Values): Values {
  const entries = Object.entries(arnLike).map(([key, list]) => {
    if (!Array.isArray(list) || !(Token.isUnresolved(list) || list.some((item) => Token.isUnresolved(item)))) {
      return [key, list] as const;
    }
    const replaced = Fn.join(" arn:*:iam::*:policy/*", Fn.split(" *", " " + Fn.join(",", list as string[])));
    return [key, Fn.split(",", Fn.select(1, Fn.split(" ", replaced)))] as const;
  });
  return Object.fromEntries(entries);
}

function isMap(value: unknown): value is Values {
  return typeof value === "object" && value !== null;
}
