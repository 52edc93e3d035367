package reply

// This file holds all that differs by format.

import "github.com/winnow/winnow"

// paths says where a format's replies, or the events of its streams, keep things.
// Of several paths, the first that has a value counts, unless they are summed.
type paths struct {
	model, stop []string
	refusal     []string // the model declined, whatever stop says
	usage       []string

	// These lie within usage.
	prompt, output       []string // summed
	cached, cacheWritten []string

	// kinds lead to the type of each thing that the model wrote.
	kinds []string
}

var formats = map[winnow.Format]paths{
	winnow.FormatAnthropic: {
		model:  []string{"model", "message.model"},
		stop:   []string{"stop_reason", "delta.stop_reason", "message.stop_reason"},
		usage:  []string{"usage", "message.usage"},
		prompt: []string{"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"},
		output: []string{"output_tokens"},
		cached: []string{"cache_read_input_tokens"}, cacheWritten: []string{"cache_creation_input_tokens"},
		kinds: []string{"content.#.type", "content_block.type"},
	},
	winnow.FormatOpenAIChat: {
		model:   []string{"model"},
		stop:    []string{"choices.0.finish_reason"},
		refusal: []string{"choices.0.message.refusal", "choices.0.delta.refusal"},
		usage:   []string{"usage", "choices.0.usage", "x_groq.usage"},
		prompt:  []string{"prompt_tokens"}, output: []string{"completion_tokens"},
		cached:       []string{"prompt_tokens_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens"},
		cacheWritten: []string{"prompt_tokens_details.cache_write_tokens"},
	},
	winnow.FormatOpenAIResponses: {
		model:   []string{"model", "response.model"},
		stop:    []string{"incomplete_details.reason", "response.incomplete_details.reason", "status", "response.status"},
		refusal: []string{`output.#.content.#(type=="refusal").type|0`, `response.output.#.content.#(type=="refusal").type|0`},
		usage:   []string{"usage", "response.usage"},
		prompt:  []string{"input_tokens"}, output: []string{"output_tokens"},
		cached: []string{"input_tokens_details.cached_tokens"}, cacheWritten: []string{"input_tokens_details.cache_write_tokens"},
		kinds: []string{"output.#.type", "response.output.#.type", "item.type"},
	},
	winnow.FormatGemini: {
		model:  []string{"modelVersion"},
		stop:   []string{"promptFeedback.blockReason", "candidates.0.finishReason"},
		usage:  []string{"usageMetadata"},
		prompt: []string{"promptTokenCount"}, output: []string{"candidatesTokenCount", "thoughtsTokenCount"},
		cached: []string{"cachedContentTokenCount"},
	},
	winnow.FormatBedrockConverse: {
		stop:   []string{"stopReason", "messageStop.stopReason"},
		usage:  []string{"usage", "metadata.usage"},
		prompt: []string{"inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens"},
		output: []string{"outputTokens"},
		cached: []string{"cacheReadInputTokens"}, cacheWritten: []string{"cacheWriteInputTokens"},
		kinds: []string{"output.message.content.#.toolUse.type", "contentBlockStart.start.toolUse.type"},
	},
	winnow.FormatOllama: {
		model:  []string{"model"},
		stop:   []string{"done_reason"},
		usage:  []string{"@this"},
		prompt: []string{"prompt_eval_count"}, output: []string{"eval_count"},
		cached: []string{"prompt_eval_cached_count"},
	},
}

// ends gives the meaning of the providers' words for why a reply stopped, in
// lower case. No word has two meanings, and gateways pass on one another's.
var ends = map[string]End{
	"queued": Unfinished, "in_progress": Unfinished, "finish_reason_unspecified": Unfinished,

	"stop": Done, "end_turn": Done, "stop_sequence": Done, "completed": Done, "eos": Done, "eos_token": Done,

	"tool_use": Calls, "tool_calls": Calls, "function_call": Calls,

	"length": Length, "model_length": Length, "max_tokens": Length, "max_output_tokens": Length,

	"model_context_window_exceeded": Window,

	"refusal": Refused, "content_filter": Refused, "content_filtered": Refused, "guardrail_intervened": Refused, "sensitive": Refused,
	"safety": Refused, "recitation": Refused, "blocklist": Refused, "prohibited_content": Refused, "spii": Refused, "image_safety": Refused,
}

// serverTools are the types of the calls that a provider runs itself.
var serverTools = []string{
	"server_tool_use", "mcp_tool_use",
	"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call",
}
