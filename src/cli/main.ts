// A run's first process is started before the CLI has loaded, so that the two load at the same time.

const dismiss = process.argv[2] === "run" ? (await import("../runner/worker-process.ts")).startEarly() : undefined;
await import("./program.ts").finally(dismiss);
