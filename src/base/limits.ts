/** What one result may not exceed. Each is far above real use, and there to turn a runaway into a quick error. */
export const LIMITS = {
  bodyBytes: 64 * 1024 * 1024,
  traceBytes: 200 * 1024 * 1024,
  /** The size of a tool's request or response that is being recorded. */
  recordedBodyBytes: 10 * 1024 * 1024,
  spanDepth: 200,
  spans: 100_000,
  notes: 100_000,
  modelCalls: 10_000,
  timeoutSeconds: 86_400,
  /** The time for all of a result's cleanups together. */
  cleanupMs: 5000,
  outputLength: 1024 * 1024,
  /** The length of a provider's error message. */
  messageLength: 700,
} as const;

export const BODY_LIMIT_TEXT = `the limit of ${LIMITS.bodyBytes / 1024 / 1024} MB`;

/** The largest file that `agentlab import` reads. */
export const IMPORT_BYTES = 64 * 1024 * 1024;

/** The highest values that the options take. */
export const MOST = { repeat: 1000, concurrency: 1000, maxCalls: 10_000_000 } as const;

/** Ends output that passed `LIMITS.outputLength`. */
export const OUTPUT_DROPPED = "\n(Later output was dropped.)\n";
