// Package reply reads usage and errors from the providers' replies.
package reply

import (
	"cmp"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
)

// Usage returns the usage object of a reply, or of one event of a stream.
func Usage(format winnow.Format, body gjson.Result) gjson.Result {
	paths := []string{"usage"}
	switch format {
	case winnow.FormatAnthropic:
		paths = append(paths, "message.usage")
	case winnow.FormatOpenAIResponses:
		paths = append(paths, "response.usage")
	case winnow.FormatGemini:
		paths = []string{"usageMetadata"}
	}
	for _, path := range paths {
		if usage := body.Get(path); usage.IsObject() {
			return usage
		}
	}
	return gjson.Result{}
}

// Tokens returns the whole prompt, cache reads and writes included, and the
// whole output, thinking included, from a usage object.
func Tokens(format winnow.Format, usage gjson.Result) (prompt, output int) {
	sum := func(fields ...string) (n int) {
		for _, field := range fields {
			n += int(usage.Get(field).Int())
		}
		return n
	}
	switch format {
	case winnow.FormatAnthropic:
		return sum("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"), sum("output_tokens")
	case winnow.FormatOpenAIResponses:
		return sum("input_tokens"), sum("output_tokens")
	case winnow.FormatGemini:
		return sum("promptTokenCount"), sum("candidatesTokenCount", "thoughtsTokenCount")
	default:
		return sum("prompt_tokens"), sum("completion_tokens")
	}
}

// Message returns the message of an error reply, or else the whole body.
func Message(body string) string {
	found := gjson.GetMany(body, "error.message", "0.error.message", "message", "error", "detail")
	return cmp.Or(found[0].Str, found[1].Str, found[2].Str, found[3].Str, found[4].Str, body)
}
