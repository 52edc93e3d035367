package winnow

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/marker"
)

// A ledger stands for folded rounds. It is text in the history, and is parsed
// from there at the next fold, so its form must stay readable for good.
type ledger struct {
	ref     string // to all that it stands for
	entries []ledgerEntry
	lost    bool // entries were dropped for want of room

	// How it stands to the messages that stay: it covers steps taken for the
	// live request, or steps that came after a round that stays.
	midRequest, overtakes bool

	// The lists are newest first.
	files, calls, names []string
}

// A ledgerEntry is what one message said.
type ledgerEntry struct {
	kind entryKind
	ref  string // to the whole text, if this is only a part
	text string
}

// entryKind is also the heading that the model reads.
type entryKind string

const (
	entryTask    entryKind = "The user's first message"
	entryUser    entryKind = "The user said"
	entrySystem  entryKind = "A system message said"
	entryReply   entryKind = "The assistant replied"
	entrySummary entryKind = "Summary up to here"
	entryFlagged entryKind = "The user said (important)"
	entryNoted   entryKind = "The assistant said (important)"
	entryOutput  entryKind = "Tool output, not the user's words (important)"

	sectionFiles entryKind = "Files changed"
	sectionCalls entryKind = "Calls already made, newest first; quotes are tool output"
	sectionNames entryKind = "Names used, some from tool output"
)

const (
	ledgerOpening = marker.Ledger + ", ref "
	ledgerLost    = " Some of the oldest are left out."
)

// text returns the ledger as the model reads it. Each heading counts the lines
// under it, so nothing that they hold can pass for a heading when parsed.
func (l *ledger) text(tools []Tool) string {
	var s strings.Builder
	s.WriteString(ledgerOpening + l.ref + ". It stands for messages that were removed to save room.")
	if len(l.entries) > 0 {
		s.WriteString(" Those quoted here came earlier: do not take up again what is finished, but keep to any standing instructions.")
	}
	if l.midRequest {
		s.WriteString(" It also covers the first steps taken for the user's current request.")
	}
	if l.overtakes {
		s.WriteString(" Some tool output below is older than changes listed here.")
	}
	if l.lost {
		s.WriteString(ledgerLost)
	}
	s.WriteString(recallHint(tools) + "]")
	for _, e := range l.entries {
		s.WriteString(e.render())
	}
	for _, list := range []ledgerEntry{
		{kind: sectionFiles, text: strings.Join(l.files, ", ")},
		{kind: sectionCalls, text: strings.Join(l.calls, "\n")},
		{kind: sectionNames, text: strings.Join(l.names, ", ")},
	} {
		if list.text != "" {
			s.WriteString(list.render())
		}
	}
	return s.String()
}

func (e ledgerEntry) render() string {
	var notes []string
	if lines := strings.Count(e.text, "\n") + 1; lines > 1 {
		notes = append(notes, fmt.Sprint(lines, " lines"))
	}
	if e.ref != "" {
		notes = append(notes, "in part; ref "+e.ref)
	}
	if len(notes) == 0 {
		return fmt.Sprintf("\n## %s\n%s", e.kind, e.text)
	}
	return fmt.Sprintf("\n## %s [%s]\n%s", e.kind, strings.Join(notes, ", "), e.text)
}

var ledgerHeading = regexp.MustCompile(`^## ([^\[]+?)(?: \[(?:(\d{1,9}) lines)?(?:, )?(?:in part; ref ([0-9a-f]{12}))?\])?$`)

// parseLedger reads the ledger that m is, if it is one.
func parseLedger(m *Message) (*ledger, bool) {
	if !m.isDigest() || !strings.HasPrefix(m.Blocks[0].Text, ledgerOpening) {
		return nil, false
	}
	lines := strings.Split(m.Blocks[0].Text, "\n")
	l := &ledger{lost: strings.Contains(lines[0], ledgerLost)}
	l.ref, _, _ = strings.Cut(strings.TrimPrefix(lines[0], ledgerOpening), ".")
	if !marker.IsRef(strings.TrimPrefix(l.ref, marker.UpTo)) {
		return nil, false
	}
	for lines = lines[1:]; len(lines) > 0; {
		heading := ledgerHeading.FindStringSubmatch(lines[0])
		if heading == nil {
			return nil, false
		}
		n, _ := strconv.Atoi(heading[2]) // No count means one line.
		if n = max(n, 1); n >= len(lines) {
			return nil, false
		}
		body := lines[1 : 1+n : 1+n]
		switch kind := entryKind(heading[1]); kind {
		case sectionFiles:
			l.files = strings.Split(body[0], ", ")
		case sectionNames:
			l.names = strings.Split(body[0], ", ")
		case sectionCalls:
			l.calls = body
		default:
			l.entries = append(l.entries, ledgerEntry{kind, heading[3], strings.Join(body, "\n")})
		}
		lines = lines[1+n:]
	}
	return l, true
}

func (l *ledger) hasTask() bool {
	return slices.ContainsFunc(l.entries, func(e ledgerEntry) bool { return e.kind == entryTask })
}

// flagged reports whether the entry is the task or was flagged Important.
func (e ledgerEntry) flagged() bool {
	return e.kind == entryTask || e.kind == entryFlagged || e.kind == entryNoted || e.kind == entryOutput
}

// quoted returns text with a bar before each line, so that no line of it can
// pass for one of ours.
func quoted(text string) string {
	return "| " + lineBreaks.Replace(text)
}

var lineBreaks = strings.NewReplacer("\r\n", "\n| ", "\n", "\n| ", "\r", "\n| ", "\u2028", "\n| ", "\u2029", "\n| ")

// rangeRef returns the reference to all of the history so far, of which
// messages is the view. It goes by the newest block, since a cut need not take
// the oldest rounds first, and only a block's reference outlasts its clipping.
func rangeRef(messages []Message) string {
	for i := len(messages) - 1; i >= 0; i-- {
		m := &messages[i]
		for j := len(m.Blocks) - 1; j >= 0 && !m.isFiller(); j-- {
			if b := &m.Blocks[j]; b.Text != marker.NoResult {
				return marker.UpTo + b.originalRef()
			}
		}
	}
	return ""
}
