// A run's first process is started before the CLI has loaded, so that the two load at the same time.

const stopUnusedWorker =
  process.argv[2] === "run" ? (await import("../runner/pool/worker-process.ts")).startEarly() : undefined;
await import("./program.ts").finally(stopUnusedWorker);
// Left to itself, Node would first finish collecting garbage.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
process.exit();
