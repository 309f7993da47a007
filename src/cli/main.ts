// `agentlab run` starts its first worker process before importing the CLI, so that the two load in parallel.

const stopUnusedWorker =
  process.argv[2] === "run" ? (await import("../runner/pool/worker-process.ts")).startEarly() : undefined;
await import("./program.ts").finally(stopUnusedWorker);
// Flush the output and exit explicitly. Otherwise Node would first finish collecting garbage.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit();
