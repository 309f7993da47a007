import { setMaxListeners } from "node:events";

/** Keeps Node from warning of a leak when a signal has many listeners. */
export function allowManyListeners(signal: AbortSignal): void {
  try {
    setMaxListeners(0, signal);
  } catch {
    // Under a test runner's happy-dom, the signal is not Node's, and has no limit.
  }
}
