package winnowhttp

import "github.com/winnow/winnow"

// An api is what the transport needs to know of one format, beyond its routes.
type api struct {
	// carried are the body's fields that a request for a summary repeats. They
	// say which version of the API is spoken, where the conversation may be
	// sent, or how long the model stays loaded.
	carried []string

	// windowFields are the body's fields that can change the model's window.
	windowFields []string

	// cacheMark is the key without which Claude caches nothing, if the format
	// has one.
	cacheMark string

	// retryField is the body's field that marks a request which must repeat an
	// earlier one, for another model.
	retryField string

	// remoteAdvice and signedAdvice say what the host can do about a history
	// that is on the server, and about a body that is signed.
	remoteAdvice, signedAdvice string

	// commonPath says that other services use the same path, so that only a
	// body with a model and messages is taken for this API's.
	commonPath bool

	// truncationFields are the body's fields which, unless they are false, let
	// the server drop messages without saying so.
	truncationFields []string
}

var apis = map[winnow.Format]api{
	winnow.FormatAnthropic: {
		carried:      []string{"anthropic_version", "inference_geo", "provider"},
		windowFields: []string{"anthropic_beta", "provider"},
		cacheMark:    "cache_control",
		retryField:   "fallback_credit_token",
		remoteAdvice: "to have it fitted, turn threads off (in anthropic-sdk-go, set DisableThread in BetaToolRunnerParams)",
	},
	winnow.FormatOpenAIChat: {
		carried:      []string{"provider"},
		windowFields: []string{"provider"},
	},
	winnow.FormatOpenAIResponses: {
		carried:      []string{"provider"},
		windowFields: []string{"provider"},
		remoteAdvice: "to have it fitted, send the whole input, with no previous_response_id, conversation or item_reference",
	},
	winnow.FormatGemini: {
		remoteAdvice: "to have it fitted, send the whole contents, with no cachedContent",
	},
	winnow.FormatBedrockConverse: {
		windowFields: []string{"additionalModelRequestFields.anthropic_beta"},
		cacheMark:    "cachePoint",
		signedAdvice: "give the client the option of package winnowaws",
	},
	winnow.FormatOllama: {
		carried:          []string{"keep_alive"},
		windowFields:     []string{"options.num_ctx"},
		commonPath:       true,
		truncationFields: []string{"truncate", "shift"},
	},
}
