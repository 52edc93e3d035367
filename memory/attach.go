package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/marker"
)

const defaultBudget = 1000

// AttachOptions says what [Attach] retrieves, and how much. The zero value works.
type AttachOptions struct {
	// User and Top are those of the [Query].
	User string
	Top  int

	// Conversation is that of the Query too. Set it if the window and
	// [winnow.Options.Recall] already cover the message's own conversation.
	Conversation string

	// Budget is the most tokens to add. The default is 1,000.
	Budget int

	// Counter returns the tokens in a text. The default is o200k_base.
	Counter func(text string) int

	// Visible is what the model will be sent anyway, such as the last view. A
	// hit that was said or attached there is passed over.
	Visible []winnow.Message
}

// Attach retrieves passages for a new user message, and returns the message
// with the best of them that fit the budget, and those hits. They stand in one
// block before the user's words, each quoted on a line with its source and
// date. With no hits, or with an error, the message is returned as it came.
//
// Call it before the message joins the history. No earlier message changes, so
// the provider's cache holds, and the passages are the first thing evicted.
func Attach(ctx context.Context, retrieve Retriever, message winnow.Message, opts AttachOptions) (winnow.Message, []Hit, error) {
	switch {
	case retrieve == nil:
		return message, nil, errors.New("memory: the retriever is nil")
	case message.Role != winnow.RoleUser:
		return message, nil, fmt.Errorf("memory: passages attach to a user message, and this one's role is %q", message.Role)
	case opts.Budget < 0:
		return message, nil, fmt.Errorf("memory: the budget is negative: %d", opts.Budget)
	}
	query := ownText(message)
	if query == "" || slices.ContainsFunc(message.Blocks, holdsPassages) {
		return message, nil, nil
	}
	hits, err := retrieve(ctx, Query{User: opts.User, Text: query, Top: cmp.Or(opts.Top, defaultTop), Unasked: true, Conversation: opts.Conversation})
	if err != nil || len(hits) == 0 {
		return message, nil, err
	}
	if opts.Counter == nil {
		opts.Counter, err = winnow.Encoding("o200k_base")
		if err != nil {
			return message, nil, err
		}
	}
	text, hits, err := opts.choose(hits, query)
	if err != nil || len(hits) == 0 {
		return message, nil, err
	}
	// Beside the user's text, the block is on the right side of any tool results.
	at := slices.IndexFunc(message.Blocks, func(b winnow.Block) bool { return b.Kind == winnow.BlockText })
	message.Blocks = slices.Insert(slices.Clone(message.Blocks), at, winnow.Block{Kind: winnow.BlockText, Text: text})
	return message, hits, nil
}

// Detach takes a user message apart into what the user typed and the passages
// that [Attach] or [winnow.Options.Recall] put with it, so that a host can show
// or store the one without the other. A message that has none comes back as it is.
func Detach(message winnow.Message) (typed winnow.Message, passages string) {
	if message.Role != winnow.RoleUser || !slices.ContainsFunc(message.Blocks, holdsPassages) {
		return message, ""
	}
	var blocks []winnow.Block
	for _, b := range message.Blocks {
		if holdsPassages(b) {
			words := withoutPassages(b.Text)
			passages += strings.TrimSuffix(b.Text, words)
			if words == "" {
				continue
			}
			b.Text = words
		}
		blocks = append(blocks, b)
	}
	message.Blocks = blocks
	return message, passages
}

func holdsPassages(b winnow.Block) bool {
	return b.Kind == winnow.BlockText && strings.HasPrefix(b.Text, marker.Passages)
}

// choose returns the block's text and the hits in it.
func (o AttachOptions) choose(hits []Hit, query string) (string, []Hit, error) {
	seen := map[string]bool{query: true}
	for _, m := range o.Visible {
		seen[ownText(m)] = true
		for _, b := range m.Blocks {
			if holdsPassages(b) {
				for line := range strings.Lines(b.Text) {
					seen[line] = true
				}
			}
		}
	}
	budget := cmp.Or(o.Budget, defaultBudget)
	text := marker.Passages
	var chosen []Hit
	for _, hit := range hits {
		line, err := hit.line()
		if err != nil {
			return "", nil, err
		}
		if !seen[hit.Text] && !seen[line] && o.Counter(text+line) <= budget {
			text, chosen, seen[hit.Text] = text+line, append(chosen, hit), true
		}
	}
	return text, chosen, nil
}

// lineStart opens each line of the block.
const lineStart = `{"source":`

// line quotes a hit as JSON, so that no text can end its passage or pass for
// another's source.
func (h Hit) line() (string, error) {
	quoted := struct {
		Source string      `json:"source"`
		Title  string      `json:"title,omitzero"`
		Date   string      `json:"date,omitzero"`
		Role   winnow.Role `json:"role,omitzero"`
		Text   string      `json:"text"`
	}{Source: strings.TrimSpace(string(h.Kind) + " " + h.ID), Title: h.Title, Role: h.Role, Text: cmp.Or(h.Excerpt, h.Text)}
	if !h.Time.IsZero() {
		quoted.Date = h.Time.Format(time.DateOnly)
	}
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(quoted)
	return line.String(), err
}

// withoutPassages returns what follows attached passages, which is the user's
// words if the host has joined a message's blocks into one text.
func withoutPassages(text string) string {
	rest, attached := strings.CutPrefix(text, marker.Passages)
	if !attached {
		return text
	}
	if !strings.HasPrefix(rest, lineStart) {
		return "" // the host's own passages, whose end cannot be told
	}
	for strings.HasPrefix(rest, lineStart) {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	return strings.TrimLeft(rest, "\n")
}
