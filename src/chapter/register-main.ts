// The `--import` that `nodeArgs` gives a script.
import { registerLoader } from "./loader.ts";

await registerLoader();
