/**
 * Spells each name in backticks as the app's language does. Values in quotes stay as they are.
 *
 * A name may come in Go's spelling, since the checks are shared with the Go constructs.
 */
export function spell(message: string): string {
  // jsii sets this variable when it runs the library for another language.
  const inPython = process.env.JSII_AGENT?.startsWith("Python") ?? false;
  return message.replace(/`\w+`|"(?:[^"\\]|\\.)*"/g, (match) => {
    if (match.startsWith('"')) {
      return match;
    }
    const camelCase = match.slice(0, 2).toLowerCase() + match.slice(2);
    return inPython ? camelCase.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`).replace("`except`", "`except_`") : camelCase;
  });
}
