import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { UsageError, writing } from "./usage-error.ts";

/** Whether agentlab wrote the file: its own files have a marker in their first kilobyte. */
export function isOwned(file: string, marker: string): boolean {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
  const start = Buffer.alloc(1024);
  const fd = openSync(file, "r");
  try {
    return start.subarray(0, readSync(fd, start)).includes(marker);
  } finally {
    closeSync(fd);
  }
}

/** Writes a file whole or not at all, and never over one that agentlab did not write. */
export function writeOwned(file: string, text: string | Uint8Array, marker: string): void {
  writing(file, () => {
    if (existsSync(file) && !isOwned(file, marker)) {
      throw new UsageError(`${file} was not written by agentlab, so it was left alone. Move it, then run again.`);
    }
    mkdirSync(dirname(file), { recursive: true });
    const draft = `${file}.${process.pid}.tmp`;
    try {
      writeFileSync(draft, text);
      renameSync(draft, file);
    } finally {
      rmSync(draft, { force: true });
    }
  });
}
