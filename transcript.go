package winnow

import (
	"iter"

	"github.com/winnow/winnow/internal/clip"
)

const (
	labelUser      = "user"
	labelAssistant = "assistant"
	labelSummary   = "earlier summary"
)

// transcript yields who said what in messages, block by block, without thinking.
func transcript(messages []Message) iter.Seq2[string, string] {
	return func(yield func(label, text string) bool) {
		for i := range messages {
			m := &messages[i]
			for j := range m.Blocks {
				b := &m.Blocks[j]
				if b.Kind != BlockThinking && !m.isFiller() && !yield(speaker(m, b), b.original()) {
					return
				}
			}
		}
	}
}

// speaker says where a block came from.
func speaker(m *Message, b *Block) string {
	switch {
	case b.Kind == BlockToolCall:
		return "assistant calls " + clip.Line(b.Name, 64)
	case b.Kind == BlockToolResult && b.IsError:
		return "tool output, failed"
	case b.Kind == BlockToolResult, m.Role == RoleTool:
		return "tool output"
	case b.Kind == BlockOpaque:
		return "provider data"
	case b.Kind == BlockThinking:
		return "assistant thinks"
	case b.isDigest():
		return labelSummary
	case b.isPassages():
		return "retrieved passages"
	}
	return string(m.Role)
}

// original returns the block's content as text.
func (b *Block) original() string {
	switch {
	case b.Kind == BlockToolCall:
		return b.Arguments
	case b.Kind == BlockMedia:
		return "(" + mediaName(b.Media) + ")"
	case b.Kind == BlockOpaque && b.Text == "":
		return b.Data
	}
	return b.Text
}

func transcriptEntry(label, text string) string { return "[" + label + "]\n" + quoted(text) + "\n" }
