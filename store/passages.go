package store

// This file does for a view what [winnow.Options.Recall] does for a whole history.

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/search"
)

// recalled holds, by message number, the passages that were attached to the
// messages after the stored checkpoint.
type recalled map[int]string

// with returns r with the passages of one more message, if it has any.
func (r recalled) with(number int, text string) recalled {
	if text == "" {
		return r
	}
	more := recalled{number: text}
	maps.Copy(more, r)
	return more
}

// attach returns c with the passages in their places.
func (r recalled) attach(c *checkpoint) *checkpoint {
	if len(r) == 0 {
		return c
	}
	out := c.clone()
	out.Messages = slices.Clone(c.Messages)
	for i, n := range c.Numbers {
		if m := &out.Messages[i]; r[n] != "" && !endsInPassages(*m) {
			m.Blocks = append(slices.Clip(m.Blocks), winnow.Block{Kind: winnow.BlockText, Text: r[n]})
		}
	}
	return out
}

func endsInPassages(m winnow.Message) bool {
	return len(m.Blocks) > 0 && strings.HasPrefix(m.Blocks[len(m.Blocks)-1].Text, marker.Passages)
}

// passages returns the number of the message that the user has just sent, which
// is among the first end of the view c, and what is to be attached to it now. It
// adds to changes what makes the next search cheaper.
func (s *Session) passages(ctx context.Context, c *checkpoint, end int, opts winnow.Options, changes map[string][]byte) (int, string, error) {
	saved, in := s.slots.saved, winnow.Input{Messages: c.Messages[:end]}
	at := newRequest(in, opts.Notice)
	// Without a checkpoint the strategy is given every original, and recalls by
	// itself. A message in the checkpoint has been sent as it is there.
	if saved == nil || s.slots.dropped || at < 0 || c.Numbers[at] < saved.Stored || s.slots.recalled[c.Numbers[at]] != "" || endsInPassages(c.Messages[at]) {
		return 0, "", nil
	}
	request, analyzer := c.Messages[at], &search.Analyzer{Languages: opts.Languages}
	request.Blocks = slices.DeleteFunc(slices.Clone(request.Blocks), func(b winnow.Block) bool { return !typed(in, request, b, opts.Notice) })
	query := analyzer.Telling(request.Text())
	if len(query) == 0 {
		return 0, "", nil
	}
	opts, err := opts.Resolved()
	if err != nil {
		return 0, "", err
	}
	if opts.ProviderRules().ResultsLast && answers(c.Messages[at]) {
		return 0, "", nil // Nothing may follow the message's results.
	}
	found, err := s.relevant(ctx, saved.Entries, analyzer, query, changes)
	if err != nil {
		return 0, "", err
	}
	for i, n := range c.Numbers[:at] {
		if n >= saved.Stored {
			found[n] = c.Messages[i]
		}
	}
	archive := winnow.Archive{Languages: opts.Languages, ToolNames: opts.ToolNames}
	for _, n := range c.Branch.numbers() {
		if m, ok := found[n]; ok {
			archive.History = append(archive.History, m)
		}
	}
	const assumedBudget = 128_000 // as ApplyStrategy does, for a model that it does not know
	budget := cmp.Or(opts.Budget, max(opts.Window-opts.Reserve, 0), assumedBudget)
	return c.Numbers[at], archive.Passages(request, s.slots.recalled.attach(c).Messages[:at], budget), nil
}

// newRequest returns the index of the user's last message, if the model has yet
// to answer it, or -1.
func newRequest(in winnow.Input, notice func(string) bool) int {
	for i, m := range slices.Backward(in.Messages) {
		if m.Role == winnow.RoleAssistant {
			break
		}
		if slices.ContainsFunc(m.Blocks, func(b winnow.Block) bool { return typed(in, m, b, notice) }) {
			return i
		}
	}
	return -1
}

// typed reports whether b is text that the user sent.
func typed(in winnow.Input, m winnow.Message, b winnow.Block, notice func(string) bool) bool {
	if m.Role != winnow.RoleUser || b.Kind != winnow.BlockText {
		return false
	}
	source := in.Source(m, b)
	if notice != nil { // It alone decides what is the host's.
		return (source == winnow.SourceUser || source == winnow.SourceHost) && !notice(b.Text)
	}
	return source == winnow.SourceUser
}
