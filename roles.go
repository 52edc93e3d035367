package winnow

import (
	"strings"

	"github.com/winnow/winnow/internal/marker"
)

// SplitSystem splits off the leading run of system messages, which no strategy
// touches. A system message anywhere else is an ordinary one.
func SplitSystem(messages []Message) (system, rest []Message) {
	n := 0
	for n < len(messages) && messages[n].Role == RoleSystem {
		n++
	}
	return messages[:n:n], messages[n:]
}

// EnsureAlternating returns messages with a short acknowledgement between any
// two rounds that leave one side speaking twice. Results are on the user's
// side. It splits no round, and does not change messages.
func EnsureAlternating(messages []Message) []Message {
	out := make([]Message, 0, len(messages))
	for _, round := range Rounds(messages) {
		if len(out) > 0 {
			if filler, ok := seam(&out[len(out)-1], &round[0], Rules{}); ok {
				out = append(out, filler)
			}
		}
		// Model messages with no call between them are separate answers.
		plain := !anyHas(round, BlockToolCall)
		for i, m := range round {
			if i > 0 && plain && m.onlyText() && round[i-1].onlyText() {
				out = append(out, User(marker.Continue))
			}
			out = append(out, m)
		}
	}
	return out
}

// seam returns the message that must stand between two that a cut has brought
// together. before is nil if after would open the history.
func seam(before, after *Message, rules Rules) (filler Message, needed bool) {
	switch {
	case before == nil:
		// A system message here would pass for part of the system prompt.
		needed = after.Role == RoleSystem ||
			after.Role == RoleAssistant && !after.compacts() && (rules.UserFirst || rules.Strict || rules.NoOpeningCall)
	case before.Role == RoleAssistant:
		needed = after.Role == RoleAssistant || after.Role == RoleSystem && rules.SystemAfterUser
	case after.userSide() && (before.userSide() || rules.SystemAfterUser):
		return Assistant(marker.Ack), true
	}
	if needed {
		filler = User(marker.Gap)
	}
	return filler, needed
}

func (m *Message) userSide() bool { return m.Role == RoleUser || m.Role == RoleTool }

func (m *Message) onlyText() bool {
	for i := range m.Blocks {
		if m.Blocks[i].Kind != BlockText {
			return false
		}
	}
	return true
}

func anyHas(messages []Message, kind BlockKind) bool {
	for i := range messages {
		if messages[i].has(kind) {
			return true
		}
	}
	return false
}

// compacts reports whether the provider replaced the history at this message.
func (m *Message) compacts() bool {
	for i := range m.Blocks {
		if m.Blocks[i].Compaction {
			return true
		}
	}
	return false
}

// opensTurn reports whether a provider takes the message as the start of a new
// turn: it is the user's and answers no call.
func (m *Message) opensTurn() bool { return m.Role == RoleUser && !m.has(BlockToolResult) }

// isRequest reports whether the message holds anything that the user sent.
func (m *Message) isRequest() bool {
	if m.Role != RoleUser {
		return false
	}
	for i := range m.Blocks {
		if b := &m.Blocks[i]; b.Kind == BlockMedia || b.typed() {
			return true
		}
	}
	return false
}

// typed reports whether the block is text that winnow did not write.
func (b *Block) typed() bool {
	if b.Kind != BlockText {
		return false
	}
	return !strings.HasPrefix(b.Text, "[") ||
		!b.isDigest() && !b.isPassages() && b.Text != marker.Gap && b.Text != marker.Continue
}

// isDigest reports whether the block is a ledger or a summary.
func (b *Block) isDigest() bool { return b.Kind == BlockText && marker.IsDigest(b.Text) }

func (b *Block) isPassages() bool {
	return b.Kind == BlockText && strings.HasPrefix(b.Text, marker.Passages)
}

// isDigest reports whether the message is a ledger or a summary.
func (m *Message) isDigest() bool {
	return m.Role == RoleUser && len(m.Blocks) == 1 && m.Blocks[0].isDigest()
}

// isFiller reports whether the message only keeps the history's shape.
func (m *Message) isFiller() bool {
	if len(m.Blocks) != 1 || m.Blocks[0].Kind != BlockText {
		return false
	}
	text := m.Blocks[0].Text
	return m.Role == RoleAssistant && text == marker.Ack ||
		m.Role == RoleUser && (text == marker.Gap || text == marker.Continue)
}

// taskOf returns the index of the user's first request, or -1 if there is none
// or a ledger holds it.
func taskOf(messages []Message) int {
	for i := range messages {
		if messages[i].isRequest() {
			return i
		}
		if messages[i].holdsTask() {
			break
		}
	}
	return -1
}

// lastRequest returns the index of the user's newest request, or -1.
func lastRequest(messages []Message) int {
	i := len(messages) - 1
	for i >= 0 && !messages[i].isRequest() {
		i--
	}
	return i
}

// openTurn returns the index of the message that opens the newest turn, or 0.
func openTurn(messages []Message) int {
	i := max(len(messages)-1, 0)
	for i > 0 && !messages[i].opensTurn() {
		i--
	}
	return i
}
