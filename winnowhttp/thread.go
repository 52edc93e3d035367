package winnowhttp

import (
	"slices"

	"github.com/winnow/winnow"
)

// promptOpeningBytes is how much of two system prompts is compared to tell
// whether they are one agent's. The rest often changes from request to request.
const promptOpeningBytes = 200

// A thread is what tells a Conversation's own requests from others that have
// inherited its context. The zero value takes any history.
type thread struct {
	first, latest outline
	hasTools      bool // the latest request declared some
}

// An outline is the parts of a history that a thread compares.
type outline struct {
	prompt  string         // how the system prompt opens, less its figures
	opening []uint64       // a hash for each block before the model's first turn, less its figures
	turns   int            // of the model
	newest  winnow.Message // the model's last message
}

func outlineOf(history []winnow.Message) outline {
	var o outline
	system, history := winnow.SplitSystem(history)
	if len(system) > 0 {
		text := system[0].Text()
		o.prompt = withoutDigits(text[:min(len(text), promptOpeningBytes)])
	}
	for i, m := range history {
		switch {
		case m.Role == winnow.RoleAssistant:
			if i == 0 || history[i-1].Role != winnow.RoleAssistant {
				o.turns++
			}
			o.newest = m
		case o.turns == 0:
			for _, b := range m.Blocks {
				b.Text = withoutDigits(b.Text) // It may hold a clock.
				o.opening = append(o.opening, chain(0, m.Role, &b))
			}
		}
	}
	return o
}

func (o outline) empty() bool { return o.turns == 0 && len(o.opening) == 0 }

// opensLike reports whether two histories open alike, but for a reminder that
// only one has.
func (o outline) opensLike(other outline) bool {
	n := min(len(o.opening), len(other.opening))
	return slices.Equal(o.opening[:n], other.opening[:n]) && (n > 0 || len(o.opening) == len(other.opening))
}

func (t *thread) advance(history []winnow.Message, hasTools bool) {
	t.latest, t.hasTools = outlineOf(history), hasTools
	if t.first.empty() {
		t.first.opening = t.latest.opening
	}
}

// continuesIn reports whether history is the thread's own: the same, longer,
// rewound, edited or trimmed by the host.
func (t *thread) continuesIn(history []winnow.Message) bool {
	latest, next := t.latest, outlineOf(history)
	opensAlike := next.opensLike(latest) || next.opensLike(t.first)
	switch {
	case latest.empty():
		return true
	case opensAlike && next.turns > min(latest.turns, 1):
		return true
	case opensAlike:
		// A request for a title quotes the first message or the first exchange.
		return next.prompt == latest.prompt && (next.turns == 1 || latest.turns == 0)
	case latest.turns == 0:
		// The request for a title may have come first. It has no tools, and no
		// second turn.
		return !t.hasTools && next.turns > 0
	}
	return slices.ContainsFunc(history, latest.newest.Equal)
}
