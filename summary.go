package winnow

import "context"

// A Summarizer asks a model for a summary. It must honour ctx, be safe for
// concurrent use, and return an error for a reply that was cut off at its
// length limit. Package llm has one for each format.
type Summarizer func(ctx context.Context, req SummaryRequest) (Summary, error)

// SummaryRequest is one call to a [Summarizer].
type SummaryRequest struct {
	// System is the system prompt: what to write.
	System string

	// Prompt is the user message: the transcript, quoted as data.
	Prompt string

	// MaxTokens is the reply limit. The prompt asks for well under it.
	MaxTokens int
}

// Summary is a [Summarizer]'s answer.
type Summary struct {
	Text string

	// Usage is what the call cost, if known. It is counted with an error too.
	Usage Usage
}
