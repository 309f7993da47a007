import { CHOSEN_MODEL_URL } from "../../protocol/providers.ts";
import type { Environment } from "../../secrets/find.ts";

interface Vendor {
  keyVariable: string;
  urlVariables: string[];
  /** What its SDKs expect at the end of a base URL. */
  prefix: string;
  origin: string;
}

/** The variables that SDKs in every language read. */
const VENDORS: Vendor[] = [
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

const keyFor = (key: string, vendor: Vendor): string => `${key}-${vendor.keyVariable}`;

/** Points a child's SDKs at the endpoint, each with a key that says which vendor it stands for. */
export function vendorVariables(endpoint: string, key: string): Record<string, string> {
  return Object.fromEntries(
    VENDORS.flatMap((vendor) => [
      [vendor.keyVariable, keyFor(key, vendor)],
      ...vendor.urlVariables.map((name) => [name, endpoint + vendor.prefix]),
    ]),
  );
}

/**
 * Undoes `vendorVariables` in a request: the address and key that the child would have used in `env`.
 * Where `env` has neither, the call is for the chosen model. Returns no URL for a request with no vendor's key.
 */
export function restoreVendor(
  path: string,
  given: Record<string, string>,
  key: string,
  env: Environment,
): { url?: string; headers: Record<string, string> } {
  const vendor = VENDORS.find((each) => Object.values(given).some((value) => value.includes(keyFor(key, each))));
  if (!vendor) return { headers: given };
  const realKey = env[vendor.keyVariable];
  const base = vendor.urlVariables.map((name) => env[name]).find(Boolean);
  const headers = Object.fromEntries(
    Object.entries(given).map(([name, value]) => [name, value.replace(keyFor(key, vendor), () => realKey ?? "")]),
  );
  if (!realKey && !base) return { url: CHOSEN_MODEL_URL + path.replace(/^\/v1/, ""), headers };
  const rest = path.startsWith(vendor.prefix) ? path.slice(vendor.prefix.length) : path;
  return { url: (base?.replace(/\/$/, "") ?? vendor.origin + vendor.prefix) + rest, headers };
}
