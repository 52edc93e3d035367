package winnow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
)

// Archive gives back what left the window, from the whole history. It needs no
// store; package store offers the same for hosts that keep only the view.
type Archive struct {
	// History is every message so far, as it was before any strategy ran. A
	// result that was fed back no longer holds the originals.
	History []Message

	// PageTokens bounds each answer to the model, so that a recall cannot flood
	// the window again. The default is 2,000.
	PageTokens int
}

// Originals returns the messages behind a reference. For a pointer or a clipped
// text that is one message with that block alone; for a [Message.Ref], the
// message; and for a ledger or a summary, the history when it was made. The error
// wraps [ErrNotFound] if nothing has the reference.
func (a Archive) Originals(ref string) ([]Message, error) {
	id, upTo := strings.CutPrefix(strings.TrimSpace(ref), marker.UpTo)
	_, history := SplitSystem(a.History)
	for i := len(history) - 1; i >= 0 && marker.IsRef(id); i-- {
		m := history[i]
		for j := range m.Blocks {
			switch b := &m.Blocks[j]; {
			case upTo && b.originalRef() == id:
				return history[: i+1 : i+1], nil
			case !upTo && b.ref() == id:
				return []Message{{Role: m.Role, Blocks: m.Blocks[j : j+1 : j+1], ID: m.ID}}, nil
			}
		}
		if !upTo && m.Ref() == id {
			return history[i : i+1 : i+1], nil
		}
	}
	// A text that only looks like an excerpt goes by the reference in its header.
	for _, m := range history {
		for j := range m.Blocks {
			if c, ok := marker.ParseClipped(m.Blocks[j].Text); ok && c.Ref == id {
				return []Message{{Role: m.Role, Blocks: m.Blocks[j : j+1 : j+1], ID: m.ID}}, nil
			}
		}
	}
	return nil, fmt.Errorf("%w: no message has the reference %q", ErrNotFound, clip.Line(ref, 64))
}

// Recall is like Originals, but returns text: the content of a single block byte for
// byte, and a transcript of anything more.
func (a Archive) Recall(ref string) (string, error) {
	messages, err := a.Originals(ref)
	return recalledText(messages), err
}

func recalledText(messages []Message) string {
	if len(messages) == 1 && len(messages[0].Blocks) == 1 {
		return messages[0].Blocks[0].original()
	}
	var s strings.Builder
	for label, text := range transcript(messages) {
		s.WriteString(transcriptEntry(label, text))
	}
	return s.String()
}

// Handle answers a call to one of [Tools], and returns false for any other. A
// call that cannot be answered gets an error result that tells the model why.
func (a Archive) Handle(call Block) (result Message, ok bool) {
	if call.Kind != BlockToolCall || !isOwnTool(call.Name) {
		return Message{}, false
	}
	b := Block{Kind: BlockToolResult, CallID: call.CallID, Name: call.Name}
	var arguments toolArguments
	err := json.Unmarshal([]byte(call.Arguments), &arguments)
	switch {
	case err != nil:
		err = fmt.Errorf("the arguments cannot be read: %w", err)
	case call.Name == recallTool:
		b.Text, b.Content, err = a.page(arguments.Ref, arguments.Offset)
	case call.Name == searchTool:
		b.Text = a.Search(arguments.Query)
	default:
		b.Text = "Noted."
	}
	if err != nil {
		b.Text, b.IsError = "Error: "+err.Error(), true
	}
	return Message{Role: RoleTool, Blocks: []Block{b}}, true
}

func isOwnTool(name string) bool { return name == recallTool || name == searchTool || name == markTool }

func (a Archive) pageTokens() int { return max(cmp.Or(a.PageTokens, 2000), 100) }

// page returns a page of an original and, with the first page, its images.
func (a Archive) page(ref string, from json.Number) (text string, media []Block, err error) {
	messages, err := a.Originals(ref)
	if err != nil {
		return "", nil, err
	}
	whole := recalledText(messages)
	n, err := cmp.Or(from, "0").Float64()
	if err != nil || n < 0 || n > float64(len(whole)) {
		return "", nil, fmt.Errorf("the offset %s is outside the original, which has %d bytes", from, len(whole))
	}
	offset := len(clip.Head(whole, int(n)))
	if blocks := messages[0].Blocks; len(messages) == 1 && len(blocks) == 1 && offset == 0 {
		if media = blocks[0].Content; blocks[0].Kind == BlockMedia {
			media = []Block{{Kind: BlockMedia, Media: blocks[0].Media}}
		}
	}

	const footer = 40 // tokens
	room, count := a.pageTokens()-footer, Input{}.Count
	text = clip.Head(whole[offset:], room*6)
	for tokens := count(text); tokens > room; tokens = count(text) {
		text = clip.Head(text, len(text)*room/tokens*19/20)
	}
	if end := offset + len(text); end < len(whole) {
		text += fmt.Sprintf("\n[Bytes %d to %d of %d. For more, call recall with offset %d.]", offset, end, len(whole), end)
	}
	return text, media, nil
}
