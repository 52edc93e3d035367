package winnow

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/names"
)

// mentions opens the list of names in a pointer. The list ends at a full stop
// that no part of a name follows.
const mentions = " It mentions: "

// What a pointer says before a quotation that the ledger takes over.
const callFailed, itBegan, itPatched = "the call failed: ", " It began ", " Its headings were "

// splitArguments parts the short arguments of a call, which say what it was
// about and stay, from the long ones.
func splitArguments(call *Block) (kept, evicted []args.Field) {
	room := 600
	for _, f := range args.Fields(call.Arguments) {
		if f.Key != "" && f.Size() <= min(room, 200) {
			kept, room = append(kept, f), room-f.Size()
		} else {
			evicted = append(evicted, f)
		}
	}
	return kept, evicted
}

// describeArguments says which of a call's arguments a pointer stands for.
func describeArguments(call *Block) string {
	kept, evicted := splitArguments(call)
	var parts []string
	for _, f := range evicted[:min(len(evicted), 4)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", cmp.Or(clip.Line(f.Key, 40), "the input"), extent(f.Text)))
	}
	if more := len(evicted) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprint(more, " more"))
	}
	note := fmt.Sprintf("sent in full, and removed afterwards: %s.", strings.Join(parts, ", "))
	if headings := patchHeadings(evicted); len(headings) > 0 {
		note += fmt.Sprintf("%s%q.", itPatched, strings.Join(headings[:min(len(headings), 8)], "; "))
	} else if len(evicted) > 0 && (len(kept) == 0 || names.RunsCommands(call.Name)) {
		note += fmt.Sprintf("%s%q.", itBegan, clip.Line(evicted[0].Text, 140))
	}
	return note
}

// patchHeadings returns the lines by which a patch in OpenAI's format names the
// files that it changes.
func patchHeadings(fields []args.Field) []string {
	var headings []string
	for _, f := range fields {
		for line := range strings.Lines(f.Text) {
			if strings.HasPrefix(line, "*** ") && strings.Contains(line, patchFile) {
				headings = append(headings, clip.Line(line, 300))
			}
		}
	}
	return headings
}

const patchFile = " File: "

// describeResult says how large a result was, and whether its call succeeded.
func describeResult(b *Block, tool string) string {
	what := extent(b.Text)
	if c, ok := marker.ParseClipped(b.Text); ok {
		what = fmt.Sprint(c.Size, " bytes")
	}
	if len(b.Content) > 0 {
		what += " and " + attachments(b.Content)
	}
	if why, failed := failure(b); failed {
		return fmt.Sprintf("output of %s; %s%q.", what, callFailed, why)
	}
	// To say that a side effect took place needs more than the lack of an error.
	text := b.output()
	if line, ok := lastErrorLine(text); ok && names.RunsCommands(tool) {
		return fmt.Sprintf("output of %s; the call ran, and printed %q.", what, line)
	}
	if !names.Reads(tool) && statusOf(text) == nil {
		return fmt.Sprintf("output of %s; the call ran and flagged no error.%s%q.", what, itBegan, clip.Line(text, 60))
	}
	return fmt.Sprintf("output of %s; the call succeeded.", what)
}

func extent(text string) string {
	if lines := strings.Count(strings.TrimRight(text, "\n"), "\n") + 1; lines > 1 {
		return fmt.Sprint(lines, " lines")
	}
	return fmt.Sprint(len(text), " bytes")
}

func attachments(content []Block) string {
	if len(content) == 1 && content[0].Media != nil {
		return mediaName(content[0].Media)
	}
	return fmt.Sprint(len(content), " attachments")
}

func mediaName(m *Media) string {
	switch {
	case m == nil:
	case strings.HasPrefix(m.MIME, "image/"):
		return "an image"
	case strings.HasPrefix(m.MIME, "audio/"), strings.HasPrefix(m.MIME, "video/"):
		return "a recording"
	}
	return "a document"
}

// mentioned returns the names that a pointer's note lists.
func mentioned(note string) []string {
	_, list, ok := strings.Cut(note, mentions)
	if !ok {
		return nil
	}
	list, _, _ = strings.Cut(list, ". ")
	return strings.Split(strings.TrimSuffix(list, "."), ", ")
}
