package script

// This file has what tests need to walk through a history and to print it.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/winnow/winnow"
)

// Requests returns the lengths at which history was sent to the model, the
// whole of it last.
func Requests(history []winnow.Message) []int {
	var lengths []int
	for i := 1; i < len(history); i++ {
		if history[i].Role == winnow.RoleAssistant && history[i-1].Role != winnow.RoleAssistant {
			lengths = append(lengths, i)
		}
	}
	return append(lengths, len(history))
}

// Equal reports whether two histories say the same to a model.
func Equal(a, b []winnow.Message) bool { return slices.EqualFunc(a, b, winnow.Message.Equal) }

// OpensWith reports whether messages begin with prefix.
func OpensWith(messages, prefix []winnow.Message) bool {
	return len(messages) >= len(prefix) && Equal(messages[:len(prefix)], prefix)
}

// RefPattern matches the reference in a pointer, an excerpt or a digest. Its
// group is the reference.
var RefPattern = regexp.MustCompile(`\b[Rr]ef ((?:upto-)?[0-9a-f]{12})`)

// Show prints messages for a failing test, each on a new line.
func Show(messages ...winnow.Message) string {
	var s strings.Builder
	for i, m := range messages {
		fmt.Fprintf(&s, "\n%3d %-4s %-9s", i, m.ID, m.Role)
		for _, b := range m.Blocks {
			content := b.Text + b.Arguments
			fmt.Fprintf(&s, " %s(%s %d %.28q)", b.Kind, b.CallID, len(content), content)
		}
	}
	return s.String()
}
