import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { isObject } from "./json.ts";

/** An object that refuses unknown keys by name, and says which are known. */
export function known<Shape extends z.core.$ZodLooseShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === "unrecognized_keys"
      ? `unknown key ${issue.keys.map((key) => `"${key}"`).join(", ")}. Choose from: ${Object.keys(shape).join(", ")}`
      : undefined;
  return z.strictObject(shape, { error });
}

const LISTED = 5;

/** Each problem with its place. A list item that has a name is called by it. */
export function listProblems(error: z.ZodError, value: unknown): string {
  // An unknown key is often the cause of a missing one, so it goes first.
  const issues = error.issues.toSorted(
    (a, b) => Number(b.code === "unrecognized_keys") - Number(a.code === "unrecognized_keys"),
  );
  const lines = issues.slice(0, LISTED).map(({ path, message }) => {
    const list = isObject(value) ? value[String(path[0])] : undefined;
    const item: unknown = Array.isArray(list) && typeof path[1] === "number" ? list[path[1]] : undefined;
    const name = isObject(item) && typeof item.name === "string" ? ` ("${item.name}")` : "";
    return path.length > 0 ? `${toDotPath(path)}${name}: ${message}.` : `${message}.`;
  });
  return [...lines, ...(issues.length > LISTED ? [`And ${issues.length - LISTED} more.`] : [])].join("\n");
}

export const hostName: z.ZodString = z
  .string()
  .regex(
    /^(\*\.)?[\w.-]+$|^\[?[\da-f]*:[\da-f]*:[\da-f:]*\]?$/i,
    "expected a host name such as api.example.com, with no scheme, port or path",
  );
