import { printable } from "../report/terminal-text.ts";

/** Where a command's text goes. Each call writes one or more whole lines. */
export interface Terminal {
  print(text: string): void;
  warn(text: string): void;
}

/** Text that can do nothing but be read: no control characters, and no line that a CI runner takes for a command. */
export const inert = (text: string): string =>
  printable(text)
    .replace(/^(\s*):(?=:)/gm, "$1: ")
    .replaceAll("##[", "## [");

export function createTerminal(stdout: NodeJS.WriteStream, stderr: NodeJS.WriteStream): Terminal {
  return {
    print: (text) => stdout.write(`${inert(text)}\n`),
    warn: (text) => stderr.write(`${inert(text)}\n`),
  };
}
