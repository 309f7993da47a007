import { allowManyListeners } from "../base/signals.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Runs `body` with a signal that Ctrl-C aborts. A second Ctrl-C is ignored, so that the pages still get written. */
export async function interruptible<T>(body: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  allowManyListeners(controller.signal);
  const abort = (): void => controller.abort();
  for (const name of SIGNALS) process.on(name, abort);
  try {
    return await body(controller.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, abort);
  }
}
