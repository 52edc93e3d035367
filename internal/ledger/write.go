package ledger

// This file writes version 2 of the form:
//
//	## User [first message, 2 lines]: the user's words,
//	byte for byte
//	Assistant: any other words, …
//	 with a space before each further line
//	…
//	Call run [failed, ref 0123456789ab]: command=make
//	| a bar before each line of output
//
// Only a label stands at the start of a line, except inside the user's words,
// whose lines are counted. So no text can pass for another entry.

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/toolcall"
)

const (
	opening = marker.Ledger + ", ref "

	// legend follows the reference, and is how version 2 is known.
	legend = ". It is an abridged record, oldest first, of messages that were removed to save room."
	advice = " … marks what is left out. Lines that open with | quote what a tool returned at the time." +
		" Do not take up again what is finished, but keep to any standing instructions."

	gap = "…"

	saidMargin, outputMargin = " ", "| "
	noteLabel                = "Host's note on this call: "

	maxNameBytes, maxNoteBytes = 64, 600
)

// The notes in brackets after a label.
const (
	noteTask      = "first message"
	noteImportant = "important"
	noteFailed    = "failed"
	noteRef       = "ref "
	noteOutputRef = "output ref "
	noteLines     = " lines"
)

var roleNotes = []string{toolcall.Ordinary: "", toolcall.AsksUser: "asks the user", toolcall.Instructs: "loads instructions", toolcall.Plans: "plan"}

// Opening returns a ledger's first line, which ends in the remarks: sentences, each
// after a space.
func Opening(ref, remarks string) string { return opening + ref + legend + advice + remarks + "]" }

// Hint returns the remark that names the recall tool. It comes last.
func Hint(tool string) string { return hintOpening + " more, call " + tool + " with a ref." }

const hintOpening = " To read"

// write returns the opening line and the passages that are chosen.
func (f *fitter) write(first string) string {
	out := f.out[:0]
	out = append(out, first...)
	skipped := false
	for i := range f.items {
		it := &f.items[i]
		skipped = skipped || it.Gap
		if it.inView {
			continue
		}
		if !it.shown {
			skipped = skipped || it.Kind != Thought && it.Kind != Notice
			continue
		}
		if skipped {
			out = append(out, "\n"+gap...)
		}
		out, skipped = f.writeEntry(out, it), false
	}
	if skipped || f.endsInGap {
		out = append(out, "\n"+gap...)
	}
	f.out = out
	return string(out)
}

func (f *fitter) writeEntry(out []byte, it *item) []byte {
	said, output := f.passages[it.first:it.output], f.passages[it.output:it.end]
	notes := f.notes[:0]
	note := func(holds bool, words ...string) {
		if !holds {
			return
		}
		if len(notes) > 0 {
			notes = append(notes, ", "...)
		}
		for _, word := range words {
			notes = append(notes, word...)
		}
	}
	note(it.Task, noteTask)
	note(it.Important, noteImportant)
	note(it.Failed, noteFailed)
	note(it.Role != toolcall.Ordinary, roleNotes[it.Role])
	note(it.Said.Ref != "" && (it.Said.partial || !allChosen(said)), noteRef, it.Said.Ref)
	note(it.Output.Ref != "" && (it.Output.partial || !allChosen(output)), noteOutputRef, it.Output.Ref)

	if it.Kind == User {
		f.said = writeVerbatim(f.said[:0], it.Said.body, said)
		lines := bytes.Count(f.said, []byte("\n")) + 1
		note(lines > 1, strconv.Itoa(lines), noteLines)
	} else {
		f.said = writeQuoted(f.said[:0], it.Said.body, said, saidMargin)
	}
	f.notes = notes

	out = append(append(out, '\n'), it.Kind...)
	if it.Name != "" {
		out = append(append(out, ' '), strings.Map(nameRune, clip.Head(it.Name, maxNameBytes))...)
	}
	if len(notes) > 0 {
		out = append(append(append(out, " ["...), notes...), ']')
	}
	out = append(out, ':')
	if len(f.said) > 0 {
		out = append(append(out, ' '), f.said...)
	}
	if len(output) > 0 {
		out = writeQuoted(append(out, "\n"+outputMargin...), it.Output.body, output, outputMargin)
	}
	if it.Note != "" {
		out = append(append(out, "\n"+noteLabel...), clip.Line(it.Note, maxNoteBytes)...)
	}
	return out
}

// nameRune replaces what would end a name, or let it pass for words of ours.
func nameRune(r rune) rune {
	if r <= ' ' || strings.ContainsRune(":[]\u0085\u2028\u2029", r) {
		return '_'
	}
	return r
}

func allChosen(passages []passage) bool {
	for i := range passages {
		if !passages[i].chosen {
			return false
		}
	}
	return true
}

// writeVerbatim appends the chosen passages of body, with all that lies between
// neighbours.
func writeVerbatim(out []byte, body string, passages []passage) []byte {
	start := len(out)
	for i := range passages {
		p := &passages[i]
		if !p.chosen {
			out = markGap(out, start)
			continue
		}
		from, to := int(p.start), int(p.end)
		switch {
		case i == 0:
			from = 0
		case passages[i-1].chosen:
			from = int(passages[i-1].end)
		case p.opensLine && len(out) > start+len(gap):
			out = append(out, '\n')
		default:
			out = appendSpace(out, body[from:])
		}
		if i == len(passages)-1 {
			to = len(body)
		}
		out = append(out, body[from:to]...)
	}
	return out
}

// writeQuoted appends the chosen passages of body, with a margin before each
// line after the first.
func writeQuoted(out []byte, body string, passages []passage, margin string) []byte {
	start, begun, newLine := len(out), false, false
	for i := range passages {
		p := &passages[i]
		text := body[p.start:p.end]
		newLine = newLine || p.opensLine
		if !p.chosen || text == gap {
			out = markGap(out, start)
			continue
		}
		switch {
		case begun && newLine:
			out = append(append(out, '\n'), margin...)
		case bytes.HasSuffix(out[start:], []byte(gap)) && (!begun || !passages[i-1].chosen):
			out = appendSpace(out, text)
		}
		out, begun, newLine = append(out, text...), true, false
	}
	return out
}

// markGap shows that something is missing at the end of the text that begins at
// out[start], unless that shows already.
func markGap(out []byte, start int) []byte {
	switch {
	case len(out) == start:
		return append(out, gap...)
	case bytes.HasSuffix(out, []byte(gap)):
		return out
	}
	return append(out, " "+gap...)
}

func appendSpace(out []byte, next string) []byte {
	if strings.HasPrefix(next, " ") {
		return out
	}
	return append(out, ' ')
}
