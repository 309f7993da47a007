import { chat } from "./chat/index.ts";
import type { Dialect } from "./dialect.ts";

export const DIALECTS: Dialect[] = [chat];
