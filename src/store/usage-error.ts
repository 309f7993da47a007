/** A problem that the user can put right. Its message gives the place, the problem and the next step. */
export class UsageError extends Error {
  override name = "UsageError";
}

const ADVICE: Record<string, string> = {
  ENOSPC: "the disk is full. Free some space and run again",
  EDQUOT: "the disk quota is used up. Free some space and run again",
  EACCES: "permission was denied. Change the permissions, or choose another place",
  EPERM: "permission was denied. Change the permissions, or choose another place",
  EROFS: "the file system is read-only. Choose another place",
  EEXIST: "a file is in the way. Move it, or choose another place",
  ENOTDIR: "a file is in the way of its folder. Move it, or choose another place",
  EISDIR: "a folder is in the way. Move it, or choose another place",
};

export const codeOf = (error: unknown): string => (error instanceof Error && "code" in error ? String(error.code) : "");

/** Runs file operations, and turns a failure into a message that names the file. */
export function writing<T>(file: string, write: () => T): T {
  try {
    return write();
  } catch (error) {
    if (!(error instanceof Error) || !codeOf(error)) throw error;
    throw new UsageError(`Could not write ${file}: ${ADVICE[codeOf(error)] ?? error.message}.`);
  }
}
