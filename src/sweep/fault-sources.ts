/**
 * `provider` is a name from `firstPartyAt`. The sweep tries a variation at a provider's own address only if a source
 * names that provider. Other kinds of fault are tried everywhere, and need no provider.
 */
type FaultSource = [who: string, report: string, provider?: string];

/** Public reports of each fault in `FAULTS`. For a stop or a fault in a tool, `who` is an agent that it harmed. */
const SOURCES: Record<string, FaultSource[]> = {
  stop_with_calls: [
    ["Gemini", "https://github.com/googleapis/python-genai/issues/2868", "gemini"],
    ["OpenAI under a forced tool_choice", "https://github.com/vllm-project/vllm/pull/25054", "openai"],
    ["Azure likewise", "https://github.com/langchain4j/langchain4j/pull/1380", "azure"],
    ["Bedrock", "https://github.com/strands-agents/harness-sdk/pull/767", "bedrock"],
  ],
  unknown_finish_reason: [["Together AI", "https://github.com/openai/openai-dotnet/pull/267"]],
  empty_call_id: [
    ["Gemini", "https://github.com/vercel/ai/issues/6663", "gemini"],
    ["Vertex AI with no id at all", "https://github.com/higress-group/higress/pull/3990", "vertex"],
  ],
  repeated_call_id: [
    ["Kimi", "https://github.com/HKUDS/nanobot/issues/4473"],
    ["Xinference", "https://github.com/xorbitsai/inference/issues/4237"],
  ],
  blank_arguments: [
    ["OpenAI", "https://github.com/sashirestela/simple-openai/pull/166", "openai"],
    ["Anthropic", "https://github.com/jackmpcollins/magentic/pull/408", "anthropic"],
    ["Bedrock", "https://github.com/deepset-ai/haystack-core-integrations/issues/2107", "bedrock"],
  ],
  object_arguments: [["llama.cpp", "https://github.com/ggml-org/llama.cpp/issues/20198"]],
  content_parts: [
    ["Mistral", "https://github.com/laravel/ai/pull/866", "mistral"],
    ["Anthropic", "https://github.com/agentgateway/agentgateway/pull/2008", "anthropic"],
    ["Gemini", "https://github.com/agno-agi/agno/issues/3229", "gemini"],
    ["Vertex AI", "https://github.com/Portkey-AI/gateway/issues/850", "vertex"],
    ["Bedrock", "https://github.com/aws-samples/well-architected-iac-analyzer/pull/102", "bedrock"],
  ],
  missing_usage: [
    ["OpenRouter", "https://github.com/aaif-goose/goose/pull/907"],
    ["Vertex AI [near match: usage with no counts]", "https://github.com/neuron-core/neuron-ai/pull/443"],
  ],
  blank_lines: [["DeepSeek", "https://api-docs.deepseek.com/quick_start/rate_limit", "deepseek"]],
  octet_stream: [["mistral.rs [near match: text/plain]", "https://github.com/EricLBuehler/mistral.rs/issues/79"]],
  calls_without_index: [
    ["Gemini", "https://github.com/THU-MAIC/OpenMAIC/issues/1556", "gemini"],
    ["Ollama", "https://github.com/ollama/ollama/issues/7881"],
  ],
  keep_alive_comments: [
    ["DeepSeek's comments", "https://api-docs.deepseek.com/quick_start/rate_limit", "deepseek"],
    ["OpenRouter's comments", "https://github.com/deepnoodle-ai/dive/pull/206"],
    ["Gemini's CRLF", "https://github.com/Routstr/routstr-core/pull/543", "gemini"],
    ["Vertex AI's CRLF", "https://github.com/nyroway/nyro/pull/265", "vertex"],
  ],
  split_reads: [
    ["OpenAI", "https://github.com/brainlid/langchain/pull/540", "openai"],
    ["any proxy or network", "https://github.com/alexrudall/ruby-openai/pull/332"],
  ],
  rate_limit: [["OpenAI", "https://github.com/assafelovic/gpt-researcher/issues/614"]],
  bad_gateway: [["OpenAI", "https://github.com/yoheinakajima/babyagi/issues/64"]],
  connection_reset: [["connections to Anthropic", "https://github.com/anthropics/claude-code/issues/82028"]],
  invalid_arguments: [
    ["Azure", "https://github.com/livekit/agents/pull/4974"],
    ["Anthropic", "https://github.com/gsd-build/gsd-2/issues/2670"],
  ],
  unknown_tool: [["OpenAI", "https://github.com/vercel/ai/issues/2786"]],
  illegal_tool_name: [
    ["OpenAI", "https://github.com/prefect-archive/ControlFlow/pull/107"],
    ["Azure", "https://github.com/microsoft/semantic-kernel/issues/4447"],
    ["gpt-oss on vLLM", "https://github.com/vllm-project/vllm/issues/32587"],
  ],
  out_of_tokens: [
    ["OpenAI", "https://github.com/covan-ai/covan/pull/112"],
    ["Gemini", "https://github.com/googleapis/python-genai/issues/811"],
  ],
  error_finish_reason: [
    ["OpenRouter", "https://github.com/MacPaw/OpenAI/pull/312"],
    ["Gemini as MALFORMED_FUNCTION_CALL", "https://github.com/NousResearch/hermes-agent/pull/83882"],
  ],
  error_in_200: [
    ["Anthropic", "https://github.com/karthink/gptel/pull/1512"],
    ["OpenRouter", "https://openrouter.ai/docs/api/reference/errors-and-debugging"],
  ],
  empty_body: [["DeepSeek", "https://github.com/deepseek-ai/DeepSeek-V3/issues/606"]],
  cut_stream: [["Anthropic", "https://github.com/anthropics/anthropic-sdk-typescript/issues/842"]],
  stopped_in_call: [
    ["Claude Code", "https://github.com/anthropics/claude-code/issues/23142"],
    ["Kimi Code", "https://github.com/MoonshotAI/kimi-code/issues/2691"],
    ["Crush", "https://github.com/charmbracelet/crush/issues/3794"],
  ],
  stopped_in_tool: [["OpenCode", "https://github.com/anomalyco/opencode/issues/8312"]],
  tool_error: [
    ["LibreChat [near match: a 401]", "https://github.com/LibreChat-AI/agents/pull/504"],
    ["n8n [near match: an MCP error]", "https://github.com/n8n-io/n8n/issues/16670"],
  ],
  tool_unreachable: [["lovia [near match: any network error]", "https://github.com/cymoo/lovia/pull/43"]],
  tool_reply_lost: [
    ["OpenClaw", "https://github.com/openclaw/openclaw/issues/37446"],
    ["AgentMail's tools", "https://github.com/agentmail-to/agentmail-toolkit/pull/58"],
  ],
};

/** Any network can split a stream, so every provider counts for `split_reads`. */
export const isSeenFrom = (fault: string, provider: string): boolean =>
  fault === "split_reads" || (SOURCES[fault] ?? []).some(([, , from]) => from === provider);

export const sourcesOf = (fault: string): { who: string; report: string }[] =>
  (SOURCES[fault] ?? []).map(([who, report]) => ({ who, report }));

/** Every name, with the first one's address: `Gemini (github.com/owner/repo/issues/12), Ollama`. */
export const seenText = (fault: string): string =>
  sourcesOf(fault)
    .map(({ who, report }, at) => (at === 0 ? `${who} (${report.replace("https://", "")})` : who))
    .join(", ");
