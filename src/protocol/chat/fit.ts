import type { JsonObject } from "../json.ts";
import type { Provider } from "../providers.ts";

/** Puts a request's token limit and stream options in the form that a known provider takes. */
export function fitToProvider(body: JsonObject, provider: Provider | undefined): JsonObject {
  if (!provider) return body;
  const { max_tokens, max_completion_tokens, stream_options, ...rest } = body;
  const limit = max_tokens ?? max_completion_tokens ?? provider.defaultLimit;
  return {
    ...rest,
    ...(limit !== undefined && { [provider.limitField ?? "max_tokens"]: limit }),
    ...(stream_options !== undefined && !provider.refusesStreamOptions && { stream_options }),
  };
}
