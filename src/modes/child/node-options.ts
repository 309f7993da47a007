import { fileURLToPath } from "node:url";

/** `NODE_OPTIONS` with agentlab's preload added. */
export function withPreload(nodeOptions = ""): string {
  const option = `--require ${JSON.stringify(fileURLToPath(new URL("preload.cjs", import.meta.url)))}`;
  return nodeOptions.includes(option) ? nodeOptions : `${option} ${nodeOptions}`.trim();
}
