package winnow

import "encoding/json"

// Format names a provider's API.
type Format string

// The formats that package wire reads and writes.
const (
	FormatAnthropic       Format = "anthropic"
	FormatOpenAIChat      Format = "openai-chat"
	FormatOpenAIResponses Format = "openai-responses"
	FormatGemini          Format = "gemini"
	FormatBedrockConverse Format = "bedrock-converse"
	FormatOllama          Format = "ollama"
)

// Tool is a tool that the request declares. Tools take room in the prompt.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`

	// Schema is the JSON Schema of the tool's arguments.
	Schema json.RawMessage `json:"schema,omitempty"`

	// Type is the provider's name for a tool that it defines itself, such as
	// "web_search_20250305". It is empty for the caller's own functions.
	Type string `json:"type,omitempty"`
}

// Options describes the request that a history is fitted for. The zero value
// works.
type Options struct {
	// Model gives the defaults for Format, Window, Reserve, Counter and Rules.
	// Dated, prefixed and aliased names resolve. An unknown or open-weight
	// model needs a Window or a Budget. With no model either, a strategy that
	// needs a budget assumes 128,000 tokens, and the report says so.
	Model string

	// Format is the API that the request goes to. The default is that of the
	// model's maker, and with no model, rules that no provider adds to.
	Format Format

	// Budget is the limit for the whole prompt: system prompt, tools and
	// messages. It is taken at its word. The default is Window less Reserve,
	// less a margin of 5% if counts are estimates.
	Budget int

	// Window is the context window in tokens. The default is the model's.
	Window int

	// Reserve is the part of Window that is left for the reply: set it to the
	// request's reply limit. The default is the model's reply limit, but at
	// most a quarter of the window.
	Reserve int

	// Tools are the tools that the request declares.
	Tools []Tool

	// Overhead is the tokens that the request spends on anything but its
	// system prompt, tools and messages, such as a response schema.
	Overhead int

	// Counter returns the tokens in a text. It must be safe for concurrent
	// use. The default is the model's tokenizer where that is public, and
	// otherwise an estimate calibrated to the provider's bills.
	Counter func(text string) int

	// Rules replaces the rules of Model and Format. To change one rule, start
	// from those that [Options.Resolved] gives.
	Rules *Rules

	// Strict adds [Rules.Strict] to whichever rules apply.
	Strict bool

	// Pin marks messages as if they were flagged [Message.Important].
	Pin func(Message) bool

	// State records cuts and reported usage. Without one, cuts are replayed
	// from the history alone.
	State *State

	// ForceCut makes a cut now, as deep in proportion as one at the trigger: for
	// a /compact command, or after an error for which [IsThinkingRefusal] is
	// true. Replay cannot know of such a cut, so keep a State or feed the result
	// back.
	ForceCut bool
}
