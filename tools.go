package winnow

import (
	"encoding/json"
	"slices"
	"strings"
)

// The names of the tools that winnow defines for the model.
const (
	recallTool = "recall"
	searchTool = "search_history"
	markTool   = "mark_important"
)

// Tools returns the tools that winnow defines for the model: recall, which
// reads what a pointer stands for; search_history; and mark_important. Declare
// any of them in the request, and answer their calls with [Archive.Handle].
// Package wire writes them in each provider's form.
func Tools() []Tool {
	return []Tool{{
		Name: recallTool,
		Description: "Read the original of something that was evicted, clipped or folded out of this conversation, by the ref " +
			"in its note. It shows things as they were then. A long original comes a page at a time.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"ref":{"type":"string","description":"The ref, exactly as the note gives it."},` +
			`"offset":{"type":"integer","description":"Where to read from, as a previous page or a search says. Default 0."}` +
			`},"required":["ref"]}`),
	}, {
		Name:        searchTool,
		Description: "Search the whole of this conversation, including what is no longer shown. Returns the best matching lines, each with a ref.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"query":{"type":"string","description":"Words, names or ids to look for."}` +
			`},"required":["query"]}`),
	}, {
		Name:        markTool,
		Description: "Keep a decision, constraint or fact in view when older messages are removed. Use it sparingly.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"note":{"type":"string","description":"What must be remembered, complete in itself."},` +
			`"quote":{"type":"string","description":"A few exact words of an earlier message, to keep that message whole too."}` +
			`},"required":["note"]}`),
	}}
}

// toolArguments are those of all three tools.
type toolArguments struct {
	Ref    string      `json:"ref"`
	Offset json.Number `json:"offset"`
	Query  string      `json:"query"`
	Note   string      `json:"note"`
	Quote  string      `json:"quote"`
}

// recallHint returns the sentence that names the recall tool, with a space
// before it, if the request declares that tool.
func recallHint(tools []Tool) string {
	if slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == recallTool }) {
		return " To read it, call recall with the ref."
	}
	return ""
}

// quoteReach is how many messages back a mark_important call can quote.
const quoteReach = 500

// flagMarked flags each message that calls mark_important, and the message
// that the call quotes.
func flagMarked(messages []Message) {
	for i := range messages {
		for j := range messages[i].Blocks {
			b := &messages[i].Blocks[j]
			if b.Kind != BlockToolCall || b.Name != markTool {
				continue
			}
			messages[i].Important = true
			var a toolArguments
			if json.Unmarshal([]byte(b.Arguments), &a) != nil || a.Quote == "" {
				continue
			}
			for k := i - 1; k >= max(i-quoteReach, 0); k-- {
				if !messages[k].isDigest() && strings.Contains(messages[k].Text(), a.Quote) {
					messages[k].Important = true
					break
				}
			}
		}
	}
}
