package ledger

// This file reads a ledger back from its text, in either version.

import (
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/toolcall"
)

// Merge appends the entries of the ledger that text is, and reports whether it
// is one. Tokens is the size of text, or 0 if that is not known.
func (l *Ledger) Merge(text string, tokens int) bool {
	if !marker.IsDigest(text) || !strings.HasPrefix(text, opening) {
		return false
	}
	first, _, _ := strings.Cut(text, "\n")
	merged, cut := *l, (*Ledger).cutEntry
	if !strings.Contains(first, legend) {
		merged.gap, cut, tokens = l.gap || strings.Contains(first, v1Lost), (*Ledger).cutV1Entry, 0
	}
	for rest := text[len(first):]; rest != ""; {
		var ok bool
		rest, ok = cut(&merged, rest)
		if !ok {
			return false
		}
	}
	merged.tokens += tokens
	if l.tokens < 0 || tokens <= 0 {
		merged.tokens = -1
	}
	*l = merged
	return true
}

// HoldsTask reports whether text is a ledger with the user's first message.
func HoldsTask(text string) bool {
	if !strings.HasPrefix(text, opening) {
		return false
	}
	_, rest, _ := strings.Cut(text, "\n")
	// Only an entry of the user's can hold a line that imitates a label.
	if !strings.HasPrefix(rest, "## ") {
		_, rest, _ = strings.Cut(rest, "\n## ")
	}
	label, _, _ := strings.Cut(rest[:lineEnd(rest, 0)], ":")
	return strings.Contains(label, noteTask)
}

// cutEntry takes the entry that text opens with, after a line break.
func (l *Ledger) cutEntry(text string) (rest string, ok bool) {
	line := text[1:lineEnd(text, 1)]
	if line == gap {
		l.gap = true
		return text[1+len(line):], true
	}
	label, _, labelled := strings.Cut(line, ":")
	e, lines, known := parseLabel(label)
	if !labelled || !known {
		return "", false
	}
	rest = strings.TrimPrefix(text[1+len(label)+1:], " ")
	if e.Kind == User {
		e.Said.body, rest, ok = cutLines(rest, lines)
	} else {
		e.Said.body, rest = cutMargined(rest, "\n"+saidMargin)
		e.Said.margin, ok = saidMargin, true
	}
	if output, has := strings.CutPrefix(rest, "\n"+outputMargin); has {
		e.Output.body, rest = cutMargined(output, "\n"+outputMargin)
		e.Output.margin = outputMargin
	}
	if note, has := strings.CutPrefix(rest, "\n"+noteLabel); has {
		e.Note, rest, _ = cutLines(note, 1)
	}
	if e.Kind == Request {
		e.Kind, e.holds = User, true
	}
	e.parsed, e.Gap, l.gap = true, l.gap, false
	l.entries = append(l.entries, e)
	if e.holds {
		l.holding++
	}
	return rest, ok
}

// parseLabel reads what stands before an entry's colon.
func parseLabel(label string) (e Entry, lines int, ok bool) {
	label, notes, _ := strings.Cut(strings.TrimSuffix(label, "]"), " [")
	k := slices.IndexFunc(kinds, func(k Kind) bool {
		name, is := strings.CutPrefix(label, string(k))
		return is && (name == "" || name[0] == ' ')
	})
	if k < 0 {
		return e, 0, false
	}
	e.Kind, e.Name, lines = kinds[k], strings.TrimPrefix(label[len(kinds[k]):], " "), 1
	for note := range strings.SplitSeq(notes, ", ") {
		switch {
		case note == noteTask:
			e.Task = true
		case note == noteImportant:
			e.Important = true
		case note == noteFailed:
			e.Failed = true
		case slices.Contains(roleNotes, note):
			e.Role = toolcall.Role(slices.Index(roleNotes, note))
		case strings.HasPrefix(note, noteRef):
			e.Said = Text{Ref: note[len(noteRef):], partial: true}
		case strings.HasPrefix(note, noteOutputRef):
			e.Output = Text{Ref: note[len(noteOutputRef):], partial: true}
		case strings.HasSuffix(note, noteLines):
			lines, _ = strconv.Atoi(strings.TrimSuffix(note, noteLines)) // On an error it is 0, which no text has.
		}
	}
	return e, lines, lines > 0
}

// lineEnd returns the end of the line of text that holds the offset.
func lineEnd(text string, from int) int {
	if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i
	}
	return len(text)
}

// cutLines takes the first n lines of text, if it has them.
func cutLines(text string, n int) (lines, rest string, ok bool) {
	end := lineEnd(text, 0)
	for ; n > 1 && end < len(text); n-- {
		end = lineEnd(text, end+1)
	}
	return text[:end], text[end:], n == 1
}

// cutMargined takes the first line of text, and those after it that continue it.
func cutMargined(text, continues string) (lines, rest string) {
	end := lineEnd(text, 0)
	for strings.HasPrefix(text[end:], continues) {
		end = lineEnd(text, end+1)
	}
	return text[:end], text[end:]
}

// Version 1 had a heading on a line of its own, which counted the lines under
// it, and ended in three lists.
const (
	v1Lost   = " Some of the oldest are left out."
	v1InPart = "in part; ref "

	v1Output = "Tool output, not the user's words (important)"
	v1Files  = "Files changed"
	v1Calls  = "Calls already made, newest first; quotes are tool output"
)

var v1Headings = map[string]Entry{
	"The user's first message":       {Kind: User, Task: true},
	"The user said":                  {Kind: User},
	"The user said (important)":      {Kind: User, Important: true},
	"A system message said":          {Kind: System},
	"The assistant replied":          {Kind: Assistant},
	"The assistant said (important)": {Kind: Assistant, Important: true},
	"Summary up to here":             {Kind: Summary},
}

// cutV1Entry is cutEntry for version 1. The list of bare names is dropped, and
// so is the claim that a call ran or changed a file, which was a guess.
func (l *Ledger) cutV1Entry(text string) (rest string, ok bool) {
	text, headed := strings.CutPrefix(text, "\n## ")
	line, text, _ := strings.Cut(text, "\n")
	heading, notes, _ := strings.Cut(strings.TrimSuffix(line, "]"), " [")
	count, _, _ := strings.Cut(notes, noteLines)
	lines, _ := strconv.Atoi(count) // No count means one line.
	body, rest, whole := cutLines(text, max(lines, 1))
	_, ref, partial := strings.Cut(notes, v1InPart)

	switch e, said := v1Headings[heading]; {
	case e.Kind == User:
		e.Said = Text{body: body, Ref: ref, partial: partial}
		l.Add(e)
	case said:
		e.Said = Quote(body, ref, partial)
		l.Add(e)
	case heading == v1Output:
		l.Add(Entry{Kind: Call, Important: true, Output: Quote(strings.ReplaceAll("\n"+body, "\n"+outputMargin, "\n"), "", false)})
	case heading == v1Files:
		l.Add(Entry{Kind: Call, Said: Quote("calls were made to write to "+body, "", false)})
	case heading == v1Calls:
		for _, line := range slices.Backward(strings.Split(body, "\n")) {
			call, outcome, _ := strings.Cut(line, " => ")
			name, arguments, _ := strings.Cut(call, ": ")
			why, failed := strings.CutPrefix(outcome, "failed: ")
			if !failed {
				why = gap
			}
			l.Add(Entry{Kind: Call, Name: name, Said: Quote(arguments, "", false), Output: Quote(why, "", false), Failed: failed})
		}
	}
	return rest, headed && whole && heading != ""
}
