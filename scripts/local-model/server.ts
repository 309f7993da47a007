// The model that the book is recorded on, served on loopback by llama.cpp.
import { type ChildProcess, spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { availableParallelism, homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const QUANTISATION = "Q8_0";
const PORT = 8089;
const START_SECONDS = 120;

export const MODEL = `${REPOSITORY.split("/")[1]}-${QUANTISATION}`;
export const BASE_URL = `http://127.0.0.1:${PORT}/v1`;

const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "agentlab");
const weights = join(cache, `${MODEL}.gguf`);
const beside = (name: string): string => join(import.meta.dirname, name);

function run(command: string, ...args: string[]): void {
  const { status, error } = spawnSync(command, args, { stdio: "inherit" });
  if (status !== 0) throw new Error(`${command} ${error ? "is not on PATH" : "failed, for the reason above"}.`);
}

function makeWeights(): void {
  const [venv, whole, draft] = [join(cache, "venv"), join(cache, "unquantised.gguf"), `${weights}.part`];
  const python = join(venv, "bin", "python");
  mkdirSync(cache, { recursive: true });
  run("python3", "-m", "venv", venv);
  run(python, "-m", "pip", "install", "--quiet", "--requirement", beside("requirements.txt"));
  run(python, beside("to_gguf.py"), REPOSITORY, whole);
  run("llama-quantize", whole, draft, QUANTISATION);
  renameSync(draft, weights);
  rmSync(whole);
}

const answers = (): Promise<boolean> =>
  fetch(`${BASE_URL}/health`).then(
    (response) => response.ok,
    () => false,
  );

/** Starts the server, and on first use makes its weights. It ends with this process. */
export async function startServer(): Promise<ChildProcess> {
  if (spawnSync("llama-server", ["--version"]).error) {
    throw new Error("llama-server is not on PATH. Install llama.cpp, such as from conda-forge or Homebrew.");
  }
  if (await answers()) throw new Error(`Another server has port ${PORT}. Stop it first.`);
  if (!existsSync(weights)) makeWeights();
  const options = {
    "--model": weights,
    "--alias": MODEL,
    "--host": "127.0.0.1",
    "--port": PORT,
    "--chat-template-file": beside("tools.jinja"),
    "--threads": availableParallelism(),
    "--parallel": 1,
    "--ctx-size": 4096,
    // A small model can go on for ever.
    "--n-predict": 400,
    // The sampling of the model card's examples.
    "--temp": 0.2,
    "--top-p": 0.9,
    // Trials repeat each other, and checking a guess is faster than writing. It changes no probability.
    "--spec-type": "ngram-mod",
    "--spec-ngram-mod-n-min": 4,
    "--spec-ngram-mod-n-max": 24,
    "--verbosity": 1,
  };
  const args = ["--jinja", "--offline", ...Object.entries(options).flat().map(String)];
  const server = spawn("llama-server", args, { stdio: ["ignore", "ignore", "inherit"] });
  process.on("exit", () => server.kill());
  for (let waited = 0; !(await answers()); waited++) {
    if (server.exitCode !== null || waited === START_SECONDS) throw new Error("llama-server did not start.");
    await sleep(1000);
  }
  return server;
}
