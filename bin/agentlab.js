#!/usr/bin/env node
import module from "node:module";

// From Node 22, compiled code is cached between runs. The variable hands the cache to the scenarios' processes.
const { directory } = module.enableCompileCache?.() ?? {};
if (directory) process.env.NODE_COMPILE_CACHE ??= directory;
await import("../dist/cli.js");
