import { isObject, type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../base/json.ts";
import type { Call } from "./reply.ts";

/** A call inside an assistant message. Provider fields, such as `extra_content`, are kept. */
export interface MessageToolCall {
  id: string;
  type: "function";
  function: { name: string; arguments: string };
  [field: string]: unknown;
}

/** One part of a message. Any type but `text` is content such as an image, a file or audio. */
export interface ContentPart {
  type: string;
  text?: string;
  [field: string]: unknown;
}

/** A Chat Completions message. Provider fields, such as `reasoning_content`, are kept. */
export interface Message {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content?: string | ContentPart[] | null;
  tool_calls?: MessageToolCall[];
  tool_call_id?: string;
  [field: string]: unknown;
}

export interface ToolDeclaration {
  type: "function";
  function: { name: string; description?: string; parameters?: Record<string, unknown> };
}

/** A request in Chat Completions shape, whichever dialect it was sent in. */
export interface ChatRequest {
  model: string;
  messages: Message[];
  tools?: ToolDeclaration[];
  stream?: boolean;
  [parameter: string]: unknown;
}

export const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

/** Content as a list of blocks. A string is short for one text block. */
export const blocksOf = (content: unknown): JsonObject[] =>
  typeof content === "string" ? [textPart(content)] : objectsOf(content);

/** Joins the texts that are not empty, with a blank line between them. */
export const paragraphs = (texts: unknown[]): string => texts.map(stringOf).filter(Boolean).join("\n\n");

/** The text of a message's content, without its other parts. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  return objectsOf(content)
    .map((part) => (part.type === "text" ? stringOf(part.text) : ""))
    .join("");
}

const TUNABLE = ["temperature", "max_tokens", "top_p", "stop", "seed", "tools", "tool_choice"];

/** The common parameters, such as `temperature`, that a request omits, so that the provider's defaults apply. */
export function defaultedParameters(request: ChatRequest): string[] {
  return TUNABLE.filter(
    (name) => (request[name] ?? (name === "max_tokens" ? request.max_completion_tokens : null)) == null,
  );
}

/** A tool's name, or the tool itself, which lets the compiler check the arguments that go with it. */
export type ToolRef<Args> = string | { name: string; readonly argumentsType?: Args };

/** Marks a function that `traceTool` made. Only such a function is sure to be named after its tool. */
export const WRAPPER: unique symbol = Symbol.for("agentlab.wrapper");

export const isWrapper = (tool: unknown): boolean => typeof tool === "function" && WRAPPER in tool;

/** `caller` names the public function, such as `check.calledTool`, for the error message. */
export function toolName(tool: ToolRef<unknown>, caller: string): string {
  const name: unknown = typeof tool === "string" ? tool : (isObject(tool) || isWrapper(tool)) && tool.name;
  if (typeof name === "string" && name !== "") return name;
  throw new TypeError(`${caller} needs a tool's name, a tool, or a function that traceTool returned.`);
}

/** A lone text part becomes a string, so that a script or a check reads the same content in every dialect. */
export function asContent(parts: ContentPart[]): string | ContentPart[] {
  const [first] = parts;
  return !first || (parts.length === 1 && first.type === "text") ? (first?.text ?? "") : parts;
}

export function asToolCall({ id, name, arguments: text }: Call): MessageToolCall {
  return { id, type: "function", function: { name, arguments: text } };
}

export function asCall(id: unknown, name: unknown, args: unknown): Call {
  return { id: stringOf(id), name: stringOf(name), arguments: argumentsText(args) };
}

export function asDeclaration(name: unknown, description?: unknown, parameters?: unknown): ToolDeclaration {
  const described = stringOf(description) ? { description: stringOf(description) } : {};
  return {
    type: "function",
    function: { name: stringOf(name), ...described, ...(isObject(parameters) && { parameters }) },
  };
}

/** A call's arguments as text. Blank arguments become `{}`, and invalid JSON is left as it is. */
export function argumentsText(given: unknown): string {
  const text = typeof given === "string" ? given : JSON.stringify(given ?? {});
  return ["", "null"].includes(text.trim()) ? "{}" : text;
}

export const declaredName = (tool: ToolDeclaration): unknown => objectOf(tool.function ?? objectOf(tool).custom).name;

/** A call's input. Arguments that are not a JSON object stay text, so that they are never repaired and run. */
export function inputOf(text: string): JsonObject | string {
  const parsed = parseJson(argumentsText(text));
  return isObject(parsed) ? parsed : text;
}

/** The free-text input of a custom tool's call. A script may give it as plain text or as `{ input }`. */
export const customInput = (text: string): string => stringOf(objectOf(parseJson(text)).input) || text;

export function asAssistant(said: ContentPart[], reasoning: string, calls: Call[]): Message {
  return {
    role: "assistant",
    content: said.length > 0 ? asContent(said) : null,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls.map(asToolCall) }),
  };
}

export const asResult = (callId: string, parts: ContentPart[], isError: boolean): Message => ({
  role: "tool",
  tool_call_id: callId,
  content: asContent(parts),
  ...(isError && { is_error: true }),
});

/** Splits a user turn into its tool results, followed by a message with any other content. */
export function asUserTurn(role: unknown, results: Message[], said: ContentPart[]): Message[] {
  // An invalid role is kept as sent, so that the mock's rules can refuse it and the page can show it.
  const message: Message = { role: role as Message["role"], content: asContent(said) };
  return results.length > 0 && said.length === 0 ? results : [...results, message];
}

export const textPart = (text: string): ContentPart => ({ type: "text", text });

export const imagePart = (url: unknown): ContentPart => ({ type: "image_url", image_url: { url } });

/** The fields that have a value. */
export const present = (fields: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));

/** Adds a dialect's converted fields to its `unchanged` fields. Unset fields and an empty `tools` are left out. */
export function asChatRequest(unchanged: JsonObject, { model, messages, tools, ...other }: ChatRequest): ChatRequest {
  return { ...unchanged, ...present({ tools: tools?.length ? tools : undefined, ...other }), model, messages };
}

export const chosenTool = (name: unknown): JsonObject => ({ type: "function", function: { name } });

export const jsonFormat = (schema: unknown): JsonObject =>
  schema ? { type: "json_schema", json_schema: { schema } } : { type: "json_object" };
