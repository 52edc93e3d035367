// Getting back what left the window: by reference, by search and unasked.

package winnow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"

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

// The names of the tools that winnow defines for the model.
const (
	recallTool = "recall"
	searchTool = "search_history"
	markTool   = "mark_important"
)

// Tools returns the tools that winnow defines for the model: recall, which
// reads what a pointer stands for; search_history; and mark_important. Declare
// any of them in the request, and answer their calls with [Archive.Handle].
// Package wire writes them in each provider's form.
func Tools() []Tool {
	return []Tool{{
		Name: recallTool,
		Description: "Read the original of something that was evicted, clipped or folded out of this conversation, by the ref " +
			"in its note. It shows things as they were then. A long original comes a page at a time.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"ref":{"type":"string","description":"The ref, exactly as the note gives it."},` +
			`"offset":{"type":"integer","description":"Where to read from, as a previous page or a search says. Default 0."}` +
			`},"required":["ref"]}`),
	}, {
		Name:        searchTool,
		Description: "Search the whole of this conversation, including what is no longer shown. Returns the best matching lines, each with a ref.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"query":{"type":"string","description":"Words, names or ids to look for."}` +
			`},"required":["query"]}`),
	}, {
		Name:        markTool,
		Description: "Keep a decision, constraint or fact in view when older messages are removed. Use it sparingly.",
		Schema: json.RawMessage(`{"type":"object","properties":{` +
			`"note":{"type":"string","description":"What must be remembered, complete in itself."},` +
			`"quote":{"type":"string","description":"A few exact words of an earlier message, to keep that message whole too."}` +
			`},"required":["note"]}`),
	}}
}

// toolArguments are those of all three tools.
type toolArguments struct {
	Ref    string      `json:"ref"`
	Offset json.Number `json:"offset"`
	Query  string      `json:"query"`
	Note   string      `json:"note"`
	Quote  string      `json:"quote"`
}

// recallHint returns the sentence that names the recall tool, with a space
// before it, if the request declares that tool.
func recallHint(tools []Tool) string {
	if slices.ContainsFunc(tools, func(t Tool) bool { return t.Name == recallTool }) {
		return " To read it, call recall with the ref."
	}
	return ""
}

const maxHits, maxTerms, excerptBytes = 10, 16, 240

// A hit is the stretch of a block that has most of a query's terms.
type hit struct {
	m      *Message
	b      *Block
	offset int
	terms  uint // a bit for each term in the stretch
}

// Search returns what the search_history tool answers: the lines that best
// match the query's words, each with the reference to what holds it. Any query
// is just words, in any case.
func (a Archive) Search(query string) string {
	terms := searchTerms(query)
	hits, holders := a.find(terms)
	if len(hits) == 0 {
		return "Nothing in the conversation matches."
	}
	// Rare terms count for more, and newer hits win ties.
	score := func(h hit) (sum float64) {
		for t := range terms {
			if h.terms&(1<<t) != 0 {
				sum += math.Log(1 + float64(len(a.History))/float64(holders[t]))
			}
		}
		return sum
	}
	slices.Reverse(hits)
	slices.SortStableFunc(hits, func(x, y hit) int { return cmp.Compare(score(y), score(x)) })

	var s strings.Builder
	room, listed := a.pageTokens(), map[string]bool{}
	for _, h := range hits {
		excerpt := clip.Line(h.b.original()[h.offset:], excerptBytes)
		if listed[excerpt] {
			continue
		}
		entry := transcriptEntry(fmt.Sprintf("%s; ref %s, offset %d", speaker(h.m, h.b), h.b.ref(), h.offset), excerpt)
		if room -= (Input{}).Count(entry); len(listed) == maxHits || room < 0 && len(listed) > 0 {
			break
		}
		listed[excerpt] = true
		s.WriteString(entry)
	}
	return s.String()
}

func searchTerms(query string) []string {
	var terms []string
	for word := range strings.FieldsSeq(strings.ToLower(query)) {
		word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if word != "" && len(terms) < maxTerms && !slices.Contains(terms, word) {
			terms = append(terms, word)
		}
	}
	return terms
}

// find returns a hit for each block with any of the terms, and the number of
// blocks that hold each term. It skips the model's own recalls and searches.
func (a Archive) find(terms []string) (hits []hit, holders []int) {
	_, history := SplitSystem(a.History)
	own := map[place]bool{}
	for _, p := range pairUp(history) {
		if p.call != nowhere {
			if name := history[p.call.msg].Blocks[p.call.block].Name; name == recallTool || name == searchTool {
				own[p.call], own[p.result] = true, true
			}
		}
	}
	holders = make([]int, len(terms))
	for i := range history {
		for j := range history[i].Blocks {
			b := &history[i].Blocks[j]
			if own[place{i, j}] || b.Kind == BlockOpaque && b.Text == "" {
				continue
			}
			best, all := bestStretch(b.original(), terms)
			for t := range terms {
				holders[t] += int(all >> t & 1)
			}
			if best.m, best.b = &history[i], b; all != 0 {
				hits = append(hits, best)
			}
		}
	}
	return hits, holders
}

// bestStretch looks at each line of text, and at a long one in overlapping
// parts. It also returns the terms that are anywhere in text.
func bestStretch(text string, terms []string) (best hit, all uint) {
	most := 0
	for offset := 0; offset < len(text); {
		stretch := clip.Head(text[offset:], excerptBytes)
		step := max(len(clip.Head(stretch, excerptBytes/2)), 1)
		if end := strings.IndexByte(stretch, '\n'); end >= 0 {
			stretch, step = stretch[:end], end+1
		}
		var found uint
		n, lower := 0, strings.ToLower(stretch)
		for t, term := range terms {
			if strings.Contains(lower, term) {
				found, n = found|1<<t, n+1
			}
		}
		if all |= found; n > most {
			best, most = hit{offset: offset, terms: found}, n
		}
		offset += step
	}
	return best, all
}

const (
	labelUser      = "user"
	labelAssistant = "assistant"
	labelSummary   = "earlier summary"
)

// transcript yields who said what in messages, block by block, without thinking.
func transcript(messages []Message) iter.Seq2[string, string] {
	return func(yield func(label, text string) bool) {
		for i := range messages {
			m := &messages[i]
			for j := range m.Blocks {
				b := &m.Blocks[j]
				if b.Kind != BlockThinking && !m.isFiller() && !yield(speaker(m, b), b.original()) {
					return
				}
			}
		}
	}
}

// speaker says where a block came from.
func speaker(m *Message, b *Block) string {
	switch {
	case b.Kind == BlockToolCall:
		return "assistant calls " + clip.Line(b.Name, 64)
	case b.Kind == BlockToolResult && b.IsError:
		return "tool output, failed"
	case b.Kind == BlockToolResult, m.Role == RoleTool:
		return "tool output"
	case b.Kind == BlockOpaque:
		return "provider data"
	case b.Kind == BlockThinking:
		return "assistant thinks"
	case b.isDigest():
		return labelSummary
	case b.isPassages():
		return "retrieved passages"
	}
	return string(m.Role)
}

// original returns the block's content as text.
func (b *Block) original() string {
	switch {
	case b.Kind == BlockToolCall:
		return b.Arguments
	case b.Kind == BlockMedia:
		return "(" + mediaName(b.Media) + ")"
	case b.Kind == BlockOpaque && b.Text == "":
		return b.Data
	}
	return b.Text
}

func transcriptEntry(label, text string) string { return "[" + label + "]\n" + quoted(text) + "\n" }

// quoteReach is how many messages back a mark_important call can quote.
const quoteReach = 500

// flagMarked flags each message that calls mark_important, and the message
// that the call quotes.
func flagMarked(messages []Message) {
	for i := range messages {
		for j := range messages[i].Blocks {
			b := &messages[i].Blocks[j]
			if b.Kind != BlockToolCall || b.Name != markTool {
				continue
			}
			messages[i].Important = true
			var a toolArguments
			if json.Unmarshal([]byte(b.Arguments), &a) != nil || a.Quote == "" {
				continue
			}
			for k := i - 1; k >= max(i-quoteReach, 0); k-- {
				if !messages[k].isDigest() && strings.Contains(messages[k].Text(), a.Quote) {
					messages[k].Important = true
					break
				}
			}
		}
	}
}
