import * as z from "zod";

export type { ModelOptions, ModelReply, ToolCall } from "./agent/call-model.ts";
export type { LoopResult } from "./agent/loop.ts";
export { ModelError } from "./agent/model-client.ts";
export { type Snapshot, type SnapshotLog, snapshotLog } from "./agent/snapshots.ts";
export { traceTool } from "./agent/trace-tool.ts";
export { check } from "./checks/check.ts";
export type { Check } from "./checks/check-type.ts";
export type { Evidence, ModelCallRecord, ToolCallRecord } from "./checks/evidence.ts";
export { reply, type ScriptEntry } from "./modes/mock/script.ts";
export { mask } from "./modes/replay/masks.ts";
export type { ChatRequest, Message } from "./protocol/conversation.ts";
export { type Chapter, defineChapter, defineTool, type Scenario } from "./scenario/define.ts";
export { joinLab } from "./scenario/join-lab.ts";
export type { Lab, LoopOptions, OpenSpan, SpawnOptions, SpawnResult, Tool, ToolContext } from "./scenario/lab.ts";
export { nodeArgs } from "./scenario/spawn.ts";
export type { Mode } from "./trace/span.ts";
export { z };
