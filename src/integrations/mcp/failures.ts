import { ProtocolError, SdkError, SdkErrorCode, SdkHttpError } from "@modelcontextprotocol/client";
import { isStreamLost } from "./traced-transport.ts";

/** Far above real use. It turns endless pagination into a quick error. */
export const MAX_PAGES = 200;

const hasCode = (error: unknown, code: SdkErrorCode): boolean => error instanceof SdkError && error.code === code;

/** Whether the server rejected `initialize`. Newer protocol revisions lack that method, and may use any error code. */
export function wantsNewerProtocol(error: unknown): boolean {
  if (error instanceof SdkHttpError)
    return /"code":\s*-32\d{3}\b/.test(error.message) && ![401, 403].includes(error.status);
  return error instanceof ProtocolError && !isStreamLost(error);
}

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return "Check the credentials in headers.";
  return "Check that the url is its Streamable HTTP endpoint, and read its log.";
}

/** Completes the sentence "The MCP server NAME …". A model may read it, so it never quotes the server's output. */
export function explain(error: unknown, method: string, timeoutMs: number, exitReason?: string): string {
  if (isStreamLost(error))
    return `dropped the connection before it answered ${method}. Check that it is still running.`;
  if (error instanceof ProtocolError) return `failed ${method}: ${error.message} (code ${error.code})`;
  if (hasCode(error, SdkErrorCode.RequestTimeout))
    return `did not answer ${method} within ${timeoutMs / 1000} s. If it needs longer, raise timeoutMs in connectMcp.`;
  if (exitReason) return `${exitReason} before it answered ${method}. Its output is in the trace.`;
  if (hasCode(error, SdkErrorCode.ListPaginationExceeded))
    return `sent more than ${MAX_PAGES} pages for ${method}. Check that its last page has no nextCursor.`;
  if (error instanceof SdkHttpError) return `answered ${method} with HTTP ${error.status}. ${adviceFor(error.status)}`;
  if (!(error instanceof Error)) return `failed ${method}: ${error}`;
  if ("syscall" in error && String(error.syscall).startsWith("spawn"))
    return `could not be started: ${error.message}. Check that the command is installed and on PATH, and that cwd exists.`;
  if (error instanceof TypeError && error.cause instanceof Error) {
    const reason = "code" in error.cause ? error.cause.code : error.cause.message;
    return `could not be reached for ${method} (${reason}). Check the url, and that it is running.`;
  }
  return `failed ${method}: ${error.message}`;
}
