# All that is particular to a provider. Each pattern is a regular expression, whose case does not
# matter. providers.py describes the fields of a provider and of its route.

providers:
  anthropic:
    hosts: [api.anthropic.com]
    only_claude: true
    sells_claude: true
    optional_headers: { anthropic-workspace-id: ANTHROPIC_WORKSPACE_ID }
    route:
      address_variables: [ANTHROPIC_API_BASE, ANTHROPIC_BASE_URL]
      passthrough: { anthropic: "https://api.anthropic.com" }
      needs_output_limit: true
      litellm_adds: /v1
  azure:
    route: { litellm_takes_handler: false }
  bedrock:
    sells_claude: true
    caches_as_listed: true
    route:
      credentials: cloud
      claude_models: 'bedrock/(converse/|invoke/)?(([\w-]+\.)?anthropic\.|arn:)'
      needs_output_limit: true
      calls_need_tools: true
  dashscope:
    hosts: [aliyuncs.com]
    body: { preserve_thinking: true } # or the model is not shown its thinking of earlier turns
    failures:
      - { kind: rate_limit, says: [insufficient_quota] } # its word for too many tokens a minute
    route: &plain_chat
      passthrough: { chat: null }
      plain_chat: true
  deepseek:
    route:
      passthrough: { chat: "https://api.deepseek.com" }
      plain_chat: true
      assistant_fields: { reasoning_content: " " }
  gemini:
    route:
      other_key_variables: [GOOGLE_API_KEY]
      passthrough: { gemini: "https://generativelanguage.googleapis.com/v1beta" }
  hosted_vllm:
    route:
      credentials: optional_key
      passthrough: { chat: null }
      plain_chat: true
  llamafile:
    route: { credentials: optional_key }
  lm_studio:
    route: { credentials: optional_key }
  local: # model=local
    route:
      passthrough: { chat: null }
  ollama: &ollama
    route:
      credentials: optional_key
      litellm_arguments: # or it cuts a long prompt with no error
        extra_body: { truncate: false, shift: false }
  ollama_chat: *ollama
  openai:
    route:
      address_variables: [OPENAI_BASE_URL, OPENAI_API_BASE]
      passthrough: { responses: "https://api.openai.com/v1", chat: null }
      plain_chat: true
      lists_models: true
  openrouter:
    hosts: [openrouter.ai]
    changes_hosts: true
    sells_claude: true
    reports_cost: true
    marks_cache_in_parts: true
  sagemaker:
    route: { credentials: cloud }
  sagemaker_chat:
    route: { credentials: cloud }
  vertex_ai:
    sells_claude: true
    route:
      credentials: cloud
      claude_models: vertex_ai/claude
  zai:
    hosts: [api.z.ai, open.bigmodel.cn]
    body: # or GLM forgets what it thought before the user's last message
      thinking: { type: enabled, clear_thinking: false }
    body_without_reasoning:
      thinking: { type: disabled }
    route: *plain_chat

# Models that litellm's table lacks, each with the listed one whose rates it has at Anthropic,
# Bedrock, Vertex and OpenRouter. From pydantic's genai-prices 0.4.2, which cites each one's list.
priced_as:
  claude-opus-5-6: claude-opus-5-5
  claude-sonnet-5-6: claude-sonnet-5-5

# Names that hide their model, as do its replies. Such a model is asked to cache until it refuses.
may_be_claude: [application-inference-profile]

# Models whose tools are marked as not strict, or the Responses API would require every argument.
strict_tools: ["^(openai|azure)/", 'gpt-\d']

# These settings are refused, since an arm would not be what its label says.
unheeded:
  - { models: ^deepseek/, setting: temperature, while_thinking: true }
  - { models: ^deepseek/, setting: reasoning_effort, values: [minimal, medium, xhigh] }
  - { models: /qwen4-max$, setting: reasoning_effort, values: [minimal, medium, max] }
  - { models: 'gemini-(3\.5-flash-lite|3\.[6-9]|[4-9])', setting: temperature }
  - { models: 'glm-(5\.[3-9]|[6-9])', setting: reasoning_effort, values: [none] }

# The providers' reasons for ending a reply, under ours. One that is not here stays as it is.
finishes:
  stop: [end_turn, stop_sequence, STOP]
  tool_calls: [tool_use]
  length:
    - max_tokens
    - max_output_tokens
    - model_length
    - model_context_window_exceeded
    - MAX_TOKENS
    - CONTINUATION
  content_filter:
    - refusal # Anthropic
    - sensitive # Z.ai
    - content_filtered # Bedrock
    - guardrail_intervened
    - SAFETY # Gemini
    - RECITATION
    - LANGUAGE
    - BLOCKLIST
    - PROHIBITED_CONTENT
    - SPII
    - ESCALATION
    - MODEL_ARMOR
    - IMAGE_SAFETY
    - IMAGE_PROHIBITED_CONTENT
    - IMAGE_RECITATION
  unparsed:
    - MALFORMED_FUNCTION_CALL # Gemini
    - UNEXPECTED_TOOL_CALL
    - MALFORMED_RESPONSE
    - malformed_tool_use # Bedrock
    - malformed_model_output

# The reasons that make a reply a failure of this kind, and never the agent's result.
failed_finishes:
  transient:
    - error
    - network_error # Z.ai
    - abort # vLLM
    - aborted # DeepSeek
    - insufficient_system_resource
    - OTHER # Gemini
    - IMAGE_OTHER
    - TOO_MANY_TOOL_CALLS
  account: [PUP_LIMITED_DISABLED]
  refused: [MISSING_THOUGHT_SIGNATURE]

# How an error says which part of the request it objects to.
complaints:
  model: [(invalid|unknown|valid) model, 'model.{0,300}not (exist|found)']
  tools:
    - "not support (tools|parameters: \\['tools)"
    - support tool use
    - enable-auto-tool-choice # vLLM
    - requires --jinja # llama.cpp
  cache_marks: [cache_control, cachePoint, prompt caching]
  stale_thinking:
    - Invalid `signature` in `thinking` block # Anthropic
    - invalid_encrypted_content # OpenAI
    - Corrupted thought signature # Gemini
    - Thought signature is not valid
    - MISSING_THOUGHT_SIGNATURE
    - cannot contain reasoning content # Bedrock
  stream_options: [stream_options, include_usage]
  # OpenAI streams some models only to verified accounts, and Bedrock some only without tools.
  stream: ['\bstream(ing)?\b', WithResponseStream]
  include: [encrypted content is not supported, '\binclude\W+.{0,40}support']
  any_output_limit: [max_(completion_)?tokens, output tokens, in the completion]
  output_limit: # the group is the most that the model can write
    - exceeds the model limit of (\d+) # Bedrock
    - 'max_tokens: \d+ > (\d+)' # Anthropic
    - supports at most (\d+) completion tokens # OpenAI
    - 'range of max_tokens (?:is|should be) \[\d+, ?(\d+)]' # DeepSeek, DashScope
  window: # the group is the context window
    - '(?:context|maximum \w+) (?:length|size|window)\W+(?:(?:is|of|only) )*(\d{4,})'
    - '> (\d{4,}) maximum' # Anthropic
    - 'tokens allowed \(?(\d{4,})' # Gemini
    - 'range of input length should be \[\d+, ?(\d{4,})]' # DashScope
    - 'limit(?: of| is|:) (\d{4,})' # OpenAI, Cerebras, Moonshot

# The status of an error inside a stream, which has only a type or a code. Any other is a 502.
error_statuses:
  429: [rate_limit, overloaded, slow_down, insufficient_quota, throttlingException]
  401: ['"(authentication|permission)_error"']
  400:
    - '"invalid_(request|prompt|image)\w*"'
    - '"\w+_policy(_violation)?"'
    - '"(billing_error|validationException)"'

# The first rule that fits an error decides what it means. A provider's own rules come after the
# first list and before the second.
sure_failures:
  # The server cannot read the model's call. These come first, since they quote the model's words.
  - kind: unparsed
    says:
      - error parsing tool call # Ollama
      - XML syntax error on line
      - expected element type \S*function
      - (failed to|unable to) parse (tool call|input at pos) # llama.cpp
      - output that does not match the expected
      - tool_use_failed # Groq

  - kind: account
    says:
      - enforced_spend_limit_reached # Anthropic
      - reached your specified (workspace )?API usage limits
      - credit balance is too low
      - credit_balance_exhausted # OpenAI
      - (organization|project|api_key)_(spend|usage)_limit_exceeded
      - billing_(hard_limit_reached|not_active)
      - exceeded its monthly spending cap # Gemini
      - prepayment credits are depleted
      - free allocated quota exceeded # DashScope
      - AllocationQuota\.FreeTierOnly
      - '"(code|type)":\s*"Arrearage"'
      - (pre|post)paidBillOverdue
      - '"code":\s*"(1112|1113|1121|1304|1308|1309|1310)"' # Z.ai: locked, unpaid or used up
      - openrouter_(guardrail_budget|workspace_budget|key_limit)
      - "Budget has been exceeded!" # litellm's proxy
      - "ExceededBudget: "
      - '"(code|type)":\s*"budget_exceeded"'

  - kind: account
    statuses: [402, 403, 429] # a 400 may quote the conversation
    says:
      - insufficient[_ ]balance # DeepSeek, Z.ai
      - key limit exceeded # OpenRouter
      - free-models-per-day
      - 'quota exceeded for metric: \S+ limit: 0\b' # Gemini: this key may not use the model
      - quotaId\W+\w*PerDay # a quota for the day outlasts any retries
      - too many tokens per day # Bedrock

  - kind: filtered
    says:
      - blocked by content filtering policy # Anthropic
      - (cyber|bio)_policy # OpenAI
      - (content|misalignment)_policy_violation
      - flagged (as potentially violating|for possible)
      - rejected as a result of our safety system
      - ResponsibleAIPolicyViolation # Azure
      - '"code":\s*"content_filter"'
      - data_?inspection_?failed # DashScope
      - may contain inappropriate content
      - Content Exists Risk # DeepSeek
      - '"code":\s*"1301"' # Z.ai
      - requires moderation # OpenRouter
      - ContentPolicyViolationError # litellm's proxy

  - kind: rate_limit
    says:
      - "error-code#token-limit" # DashScope, whatever name a proxy gives it
      - allocated quota exceeded
      - in_flight_budget # OpenRouter's 402, while earlier calls are settled
      - Context size has been exceeded # the calls in flight have filled llama.cpp's one cache

other_failures:
  - { kind: account, statuses: [403, 429], says: ["insufficient[_ ]quota"] } # OpenAI
  - { kind: account, statuses: [402] }
  - { kind: rate_limit, statuses: [429, 529] }
  - { kind: key, statuses: [401, 403] }
  - { kind: key, says: [API_KEY_INVALID, API key (not valid|expired)] } # Gemini
  - kind: overflow
    says:
      - context[ _](length|window|size|limit)
      - maximum (model|prompt|input) length
      - max_model_len
      - (prompt|input) (is )?too long
      - input token count.{0,40}exceeds
      - range of input length
      - prompt exceeds max
      - reduce the length of the messages
      - too many (input|total text) (tokens|bytes)
      - exceeded model token limit
      - input tokens exceed
      - request_too_large
      - '`inputs` tokens \+ `max_new_tokens`'
      - current length is \d+ while limit is
      - string too long\. expected a string
  - { kind: transient, statuses: [408, 409, 425] }
  - { kind: refused, says: [Cannot use tools with stream] } # an older llama.cpp's 500
