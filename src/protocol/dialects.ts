import { chat } from "./chat/index.ts";
import type { Dialect } from "./dialect.ts";
import { messages } from "./messages/index.ts";
import { responses } from "./responses/index.ts";

export const DIALECTS: Dialect[] = [chat, responses, messages];
