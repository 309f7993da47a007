import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Terminal } from "./terminal.ts";

export async function openPage(file: string, terminal: Terminal): Promise<void> {
  const url = pathToFileURL(resolve(file)).href;
  const failed = (): void => terminal.warn(`No browser could be started. Open ${url} yourself.`);
  const { default: open } = await import("open");
  await open(url).then((child) => child.on("error", failed), failed);
}
