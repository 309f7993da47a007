// The variables through which SDKs in every language are pointed at the gateway, and how a request gets
// its real address and key back.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { HarnessError } from "../../base/errors.ts";
import { CHOSEN_MODEL_URL } from "../../protocol/providers.ts";
import type { Environment } from "../../secrets/find.ts";
import type { PlainInit } from "../transports/serve.ts";

/** A vendor whose base URL and key are both replaced. The key becomes the token, followed by the variable's name. */
interface KeyedVendor {
  keyVariable: string;
  urlVariables: string[];
  /** What its SDKs expect at the end of a base URL. */
  prefix: string;
  origin: string;
}

const KEYED: KeyedVendor[] = [
  {
    keyVariable: "OPENAI_API_KEY",
    urlVariables: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    prefix: "/v1",
    origin: "https://api.openai.com",
  },
  {
    keyVariable: "ANTHROPIC_API_KEY",
    urlVariables: ["ANTHROPIC_BASE_URL"],
    prefix: "",
    origin: "https://api.anthropic.com",
  },
];

const SIGNED_FOR = /^AWS4-HMAC-SHA256 Credential=[^/]+\/\d+\/([\w-]+)\//;

const regionOf = (authorization = "", env: Environment): string | undefined =>
  SIGNED_FOR.exec(authorization)?.[1] ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION);

/** These vendors keep their credentials, which come in many kinds. The token goes into the base URL instead. */
const ORIGINS: Record<string, (path: string, headers: Record<string, string>, env: Environment) => string> = {
  GOOGLE_GEMINI_BASE_URL: () => "https://generativelanguage.googleapis.com",
  GOOGLE_VERTEX_BASE_URL: (path) => {
    const location = /\/locations\/(?!global\/)([\w-]+)\//.exec(path)?.[1];
    return `https://${location ? `${location}-` : ""}aiplatform.googleapis.com`;
  },
  AWS_ENDPOINT_URL_BEDROCK_RUNTIME: (_path, { authorization }, env) =>
    `https://bedrock-runtime.${regionOf(authorization, env) ?? "us-east-1"}.amazonaws.com`,
};

const keyFor = (key: string, vendor: KeyedVendor): string => `${key}-${vendor.keyVariable}`;

export function vendorVariables(endpoint: string, key: string): Record<string, string> {
  return Object.fromEntries([
    ...KEYED.flatMap((vendor) => [
      [vendor.keyVariable, keyFor(key, vendor)],
      ...vendor.urlVariables.map((name) => [name, endpoint + vendor.prefix]),
    ]),
    ...Object.keys(ORIGINS).map((name) => [name, `${endpoint}/${key}/${name}`]),
  ]);
}

/**
 * Undoes `vendorVariables` in a request: the address and key that the child would have used in `env`.
 * Where `env` has neither, the call is for the chosen model. A request without a vendor's key gets no URL,
 * unless it came from a Node child, which sends the token separately and may have a key written in its source.
 */
export function restoreVendor(
  path: string,
  given: Record<string, string>,
  key: string,
  env: Environment,
  isFromNode: boolean,
): { url?: string; headers: Record<string, string> } {
  for (const [name, originOf] of Object.entries(ORIGINS)) {
    const rest = path.startsWith(`/${key}/${name}/`) && path.slice(`/${key}/${name}`.length);
    if (rest) return { url: (env[name]?.replace(/\/$/, "") || originOf(rest, given, env)) + rest, headers: given };
  }
  const keyed = KEYED.find((each) => Object.values(given).some((value) => value.includes(keyFor(key, each))));
  const vendor = keyed ?? (isFromNode ? KEYED[Number("anthropic-version" in given)] : undefined);
  if (!vendor) return { headers: given };
  const realKey = env[vendor.keyVariable];
  const base = vendor.urlVariables.map((name) => env[name]).find(Boolean);
  const headers = Object.fromEntries(
    Object.entries(given).map(([name, value]) => [name, value.replace(keyFor(key, vendor), () => realKey ?? "")]),
  );
  if (keyed && !realKey && !base) return { url: CHOSEN_MODEL_URL + path.replace(/^\/v1/, ""), headers };
  const rest = path.startsWith(vendor.prefix) ? path.slice(vendor.prefix.length) : path;
  return { url: (base?.replace(/\/$/, "") ?? vendor.origin + vendor.prefix) + rest, headers };
}

/** boto3 sends Bedrock's key only over HTTPS, so a child signs instead, with a made-up login if it has none. */
export function withoutBedrockKey({ AWS_BEARER_TOKEN_BEDROCK: key, ...env }: Environment): Environment {
  const hasLogin = env.AWS_ACCESS_KEY_ID || env.AWS_PROFILE || existsSync(join(homedir(), ".aws", "credentials"));
  return key && !hasLogin ? { ...env, AWS_ACCESS_KEY_ID: "offline", AWS_SECRET_ACCESS_KEY: "offline" } : env;
}

/** AWS's signature covers the address, so one that was made for the gateway is made again. */
export async function signedAgain(url: URL, init: PlainInit, env: Environment): Promise<PlainInit> {
  const { authorization = "", "x-amz-date": _date, "x-amz-security-token": _token, ...headers } = init.headers;
  const region = SIGNED_FOR.exec(authorization)?.[1];
  if (!region) return init;
  if (env.AWS_BEARER_TOKEN_BEDROCK)
    return { ...init, headers: { ...headers, authorization: `Bearer ${env.AWS_BEARER_TOKEN_BEDROCK}` } };
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!accessKeyId || !secretAccessKey) {
    throw new HarnessError(
      "A program that lab.spawn starts reaches Bedrock through agentlab, which needs its credentials in the environment. Set AWS_BEARER_TOKEN_BEDROCK, or what `aws configure export-credentials --format env` prints.",
    );
  }
  const { AwsV4Signer } = await import("aws4fetch");
  const login = { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN, region, service: "bedrock" };
  const signer = new AwsV4Signer({ ...login, method: init.method, body: init.body, headers, url: url.href });
  return { ...init, headers: Object.fromEntries((await signer.sign()).headers) };
}
