import { UsageError } from "../../base/errors.ts";
import { PROVIDERS, splitModel, type Target } from "../../protocol/providers.ts";
import { type Environment, userInfo } from "../../secrets/find.ts";

/** A base URL, and the flag, variable or file that it came from. */
export interface BaseUrl {
  text: string;
  source: string;
}

/** A usable model, or the name of the environment variable that it still needs. */
export type Choice = { target: Target } | { label: string; missing: string };

/** Reads an API key. A key that is not a valid header value is refused here, because fetch's own error would print it. */
export function keyFrom(env: Environment, variable: string): string | undefined {
  const key = env[variable];
  if (key && /[\r\n]/.test(key))
    throw new UsageError(`${variable} has a line break in it. Set it to the key alone, on one line.`);
  if (key && /[^\x21-\x7e]/.test(key.trim())) {
    throw new UsageError(
      `${variable} has a space or a character that no key has, such as a curly quote. Set it to the key alone.`,
    );
  }
  return key?.trim() || undefined;
}

function addressOf({ text, source }: BaseUrl): Pick<Target, "baseUrl" | "query" | "headers"> {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new UsageError(`${source} is not an http or https URL. Write it like http://localhost:8080/v1.`);
  }
  return {
    baseUrl: url.origin + url.pathname.replace(/(\/chat\/completions)?\/*$/, ""),
    query: Object.fromEntries(url.searchParams),
    headers:
      url.username || url.password
        ? { authorization: `Basic ${Buffer.from(userInfo(url)).toString("base64")}` }
        : undefined,
  };
}

/** A provider's key goes only to that provider's own address. A base URL gets only the key in `keyVariable`. */
export function chooseModel(label: string, base: BaseUrl | undefined, keyVariable: string, env: Environment): Choice {
  const { name, provider } = splitModel(label);
  if (provider && !name)
    throw new UsageError(`The model "${label}" has no name after its provider. Write PROVIDER:NAME.`);
  if (base) return { target: { label, name, provider, ...addressOf(base), key: keyFrom(env, keyVariable) } };
  if (!provider) {
    throw new UsageError(
      `The model "${label}" has no known provider. Write PROVIDER:NAME with one of ${Object.keys(PROVIDERS).join(", ")}, or give its server with --base-url.`,
    );
  }
  const key = provider.keyVariable && keyFrom(env, provider.keyVariable);
  if (provider.keyVariable && !key) return { label, missing: provider.keyVariable };
  const { addressVariable: source = "" } = provider;
  if (source && !env[source]) return { label, missing: source };
  const baseUrl = source
    ? new URL(addressOf({ text: env[source] ?? "", source }).baseUrl).origin + provider.baseUrl
    : provider.baseUrl;
  const account = Object.entries(provider.accountHeaders ?? {}).filter(([variable]) => env[variable]);
  const headers = Object.fromEntries(account.map(([variable, header]) => [header, keyFrom(env, variable) ?? ""]));
  return { target: { label, name, provider, baseUrl, dialects: provider.dialects, key, headers } };
}
