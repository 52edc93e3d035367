package winnow

import (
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
	parts := append(make([]string, 0, 2*len(l.entries)+16), ledgerOpening, l.ref, ". It stands for messages that were removed to save room.")
	for _, sentence := range []struct {
		holds bool
		text  string
	}{
		{len(l.entries) > 0, " Those quoted here came earlier: do not take up again what is finished, but keep to any standing instructions."},
		{l.midRequest, " It also covers the first steps taken for the user's current request."},
		{l.overtakes, " Some tool output below is older than changes listed here."},
		{l.lost, ledgerLost},
	} {
		if sentence.holds {
			parts = append(parts, sentence.text)
		}
	}
	parts = append(parts, recallHint(tools), "]")
	for _, e := range l.entries {
		parts = append(parts, e.heading(), e.text)
	}
	for _, list := range []ledgerEntry{
		{kind: sectionFiles, text: strings.Join(l.files, ", ")},
		{kind: sectionCalls, text: strings.Join(l.calls, "\n")},
		{kind: sectionNames, text: strings.Join(l.names, ", ")},
	} {
		if list.text != "" {
			parts = append(parts, list.heading(), list.text)
		}
	}
	return strings.Join(parts, "")
}

const inPart = "in part; ref "

// heading returns the line above the entry's text.
func (e ledgerEntry) heading() string {
	notes := ""
	switch lines := strings.Count(e.text, "\n") + 1; {
	case e.ref != "":
		notes = " [" + strconv.Itoa(lines) + " lines, " + inPart + e.ref + "]"
	case lines > 1:
		notes = " [" + strconv.Itoa(lines) + " lines]"
	}
	return "\n## " + string(e.kind) + notes + "\n"
}

// cutEntry reads the entry that text opens with.
func cutEntry(text string) (e ledgerEntry, rest string, ok bool) {
	line, body, _ := strings.Cut(strings.TrimPrefix(text, "\n## "), "\n")
	kind, notes, _ := strings.Cut(strings.TrimSuffix(line, "]"), " [")
	count, _, _ := strings.Cut(notes, " lines")
	lines, _ := strconv.Atoi(count) // No count means one line.
	end := -1
	for n := 0; n < max(lines, 1) && end < len(body); n++ {
		if next := strings.IndexByte(body[end+1:], '\n'); next >= 0 {
			end += next + 1
		} else {
			end = len(body)
		}
	}
	e = ledgerEntry{kind: entryKind(kind), text: body[:end]}
	_, e.ref, _ = strings.Cut(notes, inPart)
	return e, body[end:], kind != "" && strings.HasPrefix(text, "\n## ") && strings.Count(e.text, "\n")+1 == max(lines, 1)
}

// parseLedger reads the ledger that m is, if it is one.
func parseLedger(m *Message) (*ledger, bool) {
	if !m.isDigest() || !strings.HasPrefix(m.Blocks[0].Text, ledgerOpening) {
		return nil, false
	}
	text := m.Blocks[0].Text
	opening, _, _ := strings.Cut(text, "\n")
	l := &ledger{lost: strings.Contains(opening, ledgerLost)}
	l.entries = make([]ledgerEntry, 0, strings.Count(text, "\n## "))
	l.ref, _, _ = strings.Cut(strings.TrimPrefix(opening, ledgerOpening), ".")
	ok := marker.IsRef(strings.TrimPrefix(l.ref, marker.UpTo))
	for text = text[len(opening):]; ok && text != ""; {
		var e ledgerEntry
		switch e, text, ok = cutEntry(text); e.kind {
		case sectionFiles:
			l.files = strings.Split(e.text, ", ")
		case sectionNames:
			l.names = strings.Split(e.text, ", ")
		case sectionCalls:
			l.calls = strings.Split(e.text, "\n")
		default:
			l.entries = append(l.entries, e)
		}
	}
	return l, ok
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
