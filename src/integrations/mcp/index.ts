export { connectMcp, type McpConnection } from "./connect.ts";
export type { McpOptions } from "./options.ts";
