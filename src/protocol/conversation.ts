import { isObject, type JsonObject, objectOf, objectsOf, parseJson, stringOf } from "../base/json.ts";
import type { Call } from "./reply.ts";

/** A call inside an assistant message. Provider fields, such as `extra_content`, ride along. */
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

/** A Chat Completions message. Provider fields, such as `reasoning_content`, ride along. */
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

/** The text of a message's content, without its other parts. */
export function textOf(content: unknown): string {
  if (typeof content === "string") return content;
  return objectsOf(content)
    .map((part) => (part.type === "text" ? stringOf(part.text) : ""))
    .join("");
}

const TUNABLE = ["temperature", "max_tokens", "top_p", "stop", "seed", "tools", "tool_choice"];

/** The usual parameters that a request leaves to the provider. */
export function defaultedParameters(request: ChatRequest): string[] {
  return TUNABLE.filter(
    (name) => (request[name] ?? (name === "max_tokens" ? request.max_completion_tokens : null)) == null,
  );
}

/** A tool's name, or the tool itself, which lets the compiler check the arguments that go with it. */
export type ToolRef<Args> = string | { name: string; readonly argumentsType?: Args };

/** Marks a function that `traceTool` made. It has its tool's name, which no other function need have. */
export const WRAPPER: unique symbol = Symbol.for("agentlab.wrapper");

export const isWrapper = (tool: unknown): boolean => typeof tool === "function" && WRAPPER in tool;

/** `user` is the function that was given it, for the error. */
export function toolName(tool: ToolRef<unknown>, user: string): string {
  const name: unknown = typeof tool === "string" ? tool : (isObject(tool) || isWrapper(tool)) && tool.name;
  if (typeof name === "string" && name !== "") return name;
  throw new TypeError(`${user} needs a tool's name, a tool, or a function that traceTool returned.`);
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
  return {
    type: "function",
    function: {
      name: stringOf(name),
      ...(stringOf(description) && { description: stringOf(description) }),
      ...(isObject(parameters) && { parameters }),
    },
  };
}

/** A call's arguments as text. Blank ones mean none, and invalid ones stay as they came. */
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

/** The free text of a call to a custom tool, which a script gives as it is, or as `{ input }`. */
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

/** A user's turn that has tools' results in it, as those and then whatever else it says. */
export function asUserTurn(role: unknown, results: Message[], said: ContentPart[]): Message[] {
  // The role is kept as sent, however odd: the rules judge it, and the page shows it.
  const message: Message = { role: role as Message["role"], content: asContent(said) };
  return results.length > 0 && said.length === 0 ? results : [...results, message];
}

export const textPart = (text: string): ContentPart => ({ type: "text", text });

export const imagePart = (url: unknown): ContentPart => ({ type: "image_url", image_url: { url } });

/** The fields that have a value. */
export const present = (fields: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));

export const chosenTool = (name: unknown): JsonObject => ({ type: "function", function: { name } });

export const jsonFormat = (schema: unknown): JsonObject =>
  schema ? { type: "json_schema", json_schema: { schema } } : { type: "json_object" };
