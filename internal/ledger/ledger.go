// Package ledger writes, reads and abridges the text that stands for folded
// rounds: a transcript, oldest first, that holds the passages most worth their
// room, each under its speaker or its call.
//
// A ledger lives in the history, and is parsed from there at the next fold. Each
// form that was ever written must therefore stay readable.
package ledger

import (
	"slices"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/toolcall"
)

// A Ledger is a transcript that is being taken down. The zero value is empty.
type Ledger struct {
	entries []Entry
	gap     bool // entries after the last were left out

	holding int // entries that hold a request's place
	tokens  int // of the earlier ledgers, less than 0 if not known
}

var ledgers = sync.Pool{New: func() any { return new(Ledger) }}

// New returns an empty ledger that has the memory of an earlier one. A replay
// folds again and again, and would otherwise allocate mostly entries.
func New() *Ledger { return ledgers.Get().(*Ledger) }

// Release gives up a ledger, which must not be used afterwards.
func (l *Ledger) Release() {
	clear(l.entries[:cap(l.entries)])
	*l = Ledger{entries: l.entries[:0]}
	ledgers.Put(l)
}

// An Entry is what one speaker said at one time, or one call with its output.
type Entry struct {
	Kind Kind

	// Name is the speaker's, where there are several, or the tool's.
	Name string

	// Said holds the words, or a call's arguments. Output is a call's result.
	Said, Output Text

	// Note is the host's word on where a call's whole output is.
	Note string

	// Task marks the user's first message, and Important one that was flagged.
	Task, Important bool

	// Failed marks a call whose result was flagged as an error.
	Failed bool

	// Role is what a call is for.
	Role toolcall.Role

	// InUse marks a call that bears on the next step. It is not written down.
	InUse bool

	// Gap says that entries before this one were left out.
	Gap bool

	// parsed marks an entry of an earlier ledger, and holds one that was a [Request]
	// there. Should the request be gone from view, this is all that is left of it.
	parsed, holds bool
}

// Kind says whose words an entry holds. It is also the label that a model reads.
type Kind string

// The kinds of entry.
const (
	User      Kind = "## User"
	System    Kind = "System message"
	Notice    Kind = "Host notice"
	Assistant Kind = "Assistant"
	Thought   Kind = "Assistant thought"
	Call      Kind = "Call"
	Summary   Kind = "Summary up to here"

	// Request holds the place in time of a request that is still in view. Its
	// reference says which.
	Request Kind = "## User's request, given in full outside this ledger"
)

var kinds = []Kind{Request, User, Call, Thought, Assistant, System, Notice, Summary}

// Text is a speaker's words or a tool's output.
type Text struct {
	// Ref is the reference to the whole. It is written once a part is left out.
	Ref string

	body string
	// margin is what opens each line of body after the first, and is no part of
	// it. Text that was parsed keeps its margin, which saves a copy.
	margin string
	// partial says that body is already less than the whole.
	partial bool
}

// Verbatim returns text as the user's words, which keep every byte.
func Verbatim(text, ref string) Text { return Text{body: text, Ref: ref} }

// Quote returns any other text. Partial says that it is an excerpt.
func Quote(text, ref string, partial bool) Text {
	// Whatever a model may read as the end of a line has to get a margin.
	if slices.ContainsFunc(otherLineEnds, func(end string) bool { return strings.Contains(text, end) }) {
		text = lineEnds.Replace(text)
	}
	return Text{body: strings.TrimSpace(text), Ref: ref, partial: partial}
}

var otherLineEnds = []string{"\r", "\v", "\f", "\u0085", "\u2028", "\u2029"}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\v", "\n", "\f", "\n", "\u0085", "\n", "\u2028", "\n", "\u2029", "\n")

// String returns the text without its margin.
func (t Text) String() string {
	if t.margin == "" {
		return t.body
	}
	return strings.ReplaceAll(t.body, "\n"+t.margin, "\n")
}

// Add appends the entries of one message. A request whose place an earlier ledger
// has held takes that place.
func (l *Ledger) Add(entries ...Entry) {
	if len(entries) == 0 {
		return
	}
	at := -1
	if first := &entries[0]; l.holding > 0 && (first.Kind == User || first.Kind == Request) {
		at = l.placeOf(first)
	}
	if at < 0 {
		at = len(l.entries)
		l.entries = append(l.entries, entries...)
		l.entries[at].Gap, l.gap = l.gap, false
		return
	}
	after := l.entries[at].Gap
	l.entries = slices.Replace(l.entries, at, at+1, entries...)
	l.entries[at].Gap = after
	l.holding--
}

// placeOf returns the entry that holds a request's place, or -1.
func (l *Ledger) placeOf(request *Entry) int {
	return slices.IndexFunc(l.entries, func(e Entry) bool { return e.holds && e.Said.Ref == request.Said.Ref })
}

// keepHolding goes on holding the places of the requests that are still in view.
func (l *Ledger) keepHolding(inView []Entry) {
	for i := 0; i < len(inView) && l.holding > 0; i++ {
		if inView[i].Kind != User {
			continue
		}
		if at := l.placeOf(&inView[i]); at >= 0 {
			l.entries[at].Kind = Request
		}
	}
}

// Essentials returns the ledger that text is with only the task and what was
// flagged, or "" if it has neither or is no ledger.
func Essentials(text string) string {
	var all, kept Ledger
	if !all.Merge(text, 0) {
		return ""
	}
	for _, e := range all.entries {
		kept.gap = kept.gap || e.Gap || !e.Task && !e.Important
		if e.Task || e.Important {
			kept.Add(e)
		}
	}
	hint := ""
	if _, rest, ok := strings.Cut(text[:lineEnd(text, 0)], hintOpening); ok {
		hint = hintOpening + strings.TrimSuffix(rest, "]")
	}
	const ample = 1 << 28
	return kept.Fit(Room{Opening: Opening(marker.DigestRef(text), hint), Tokens: ample, Count: func(text string) int { return len(text) }})
}
