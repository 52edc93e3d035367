// What a strategy is given, and what it can do to a block.

package winnow

import (
	"context"
	"fmt"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
)

// Input is what a [Strategy] is given. Its methods also work on an Input built
// by hand, as in a test: they then count with o200k_base and require nothing.
type Input struct {
	// Messages is the history without its system prompt, and is valid. Those
	// that [Options.Pin] or a mark_important call chose are flagged Important.
	// Copy a message to edit it, so that it can be traced.
	Messages []Message

	// Target is the tokens to aim for, and Limit the most that fit. Without a
	// budget both are very large.
	Target, Limit int

	// Trigger is the tokens past which the next cut falls.
	Trigger int

	// DryRun says that the output will not be sent, so that the strategy should
	// tell nobody of what it leaves out: see [Plan.Ahead].
	DryRun bool

	// Tools are the tools that the request declares.
	Tools []Tool

	// Rules are the provider's rules.
	Rules Rules

	// Forced says that the caller asked for this cut with [Options.ForceCut].
	Forced bool

	// Compact and Focus are those of [Options]. Compact implies Forced.
	Compact bool
	Focus   string

	// ToolNames and ToolRoles are those of [Options].
	ToolNames ToolNames
	ToolRoles map[string]ToolRole

	cut *cut
}

func (in Input) meter() *meter {
	if in.cut == nil {
		return newMeter(Options{})
	}
	return in.cut.e.meter
}

// Count returns the tokens in a text.
func (in Input) Count(text string) int { return in.meter().text(text) }

// Tokens returns the sum of the messages' own tokens.
func (in Input) Tokens(messages ...Message) int {
	n := 0
	for i := range messages {
		if in.cut != nil {
			n += in.cut.tokens(&messages[i])
		} else {
			c := in.meter().message(&messages[i])
			n += c.always + c.open
		}
	}
	return n
}

// BlockTokens returns the tokens of one block, with its attachments.
func (in Input) BlockTokens(b Block) int { return in.meter().block(&b) }

// Task returns the index in Messages of the user's first request, or -1 if there
// is none or a ledger holds it.
func (in Input) Task() int { return in.notices().task(in.Messages) }

// Request returns the index in Messages of the user's newest request, or -1.
// The host's notices are no requests.
func (in Input) Request() int { return in.notices().lastRequest(in.Messages) }

// Source says where block b of message m came from.
func (in Input) Source(m Message, b Block) Source { return in.notices().source(&m, &b) }

func (in Input) notices() *notices {
	if in.cut == nil {
		return findNotices(in.Messages, nil)
	}
	return in.cut.notices
}

// Size returns the tokens that messages would take as the strategy's output:
// with what is required put back, and with acknowledgements at the seams. This
// is the figure to compare with Target.
func (in Input) Size(messages []Message) int {
	if in.cut == nil {
		return in.Tokens(messages...)
	}
	return in.cut.e.size(in.cut.assemble(messages).view)
}

// Required reports whether m stays whatever the strategy does. That holds for
// the newest round, the round of the user's newest request, and those that the
// provider needs: the one with the open turn's thinking, one with a compaction
// block, and a system message that changes the tools.
func (in Input) Required(m Message) bool {
	return in.cut != nil && in.cut.traced(&m) && in.cut.required[m.origin-1]
}

// Note tells the report why messages were edited or left out; o.At is ignored.
// Without a note, an edited message counts as clipped and a missing one as
// dropped. A note that does not match what became of a message has no effect.
func (in Input) Note(o Outcome, messages ...Message) {
	if in.cut != nil {
		in.cut.note(o, messages)
	}
}

// Clip returns text within the given tokens: its start, its end and the error
// lines between them, under a line with the reference to the whole. Below about
// 80 tokens it cannot go.
func (in Input) Clip(text string, tokens int) string {
	return clipText(in.meter(), text, excerpt(&Block{Text: text}, recallHint(in.Tools)), tokens)
}

// Evict returns b with a pointer in place of its content: the reference by which
// an [Archive] gives it back, and the note, which should say what was there. It
// returns false for a block that no pointer can stand for, as one that is signed
// or is a pointer already.
func (in Input) Evict(b Block, note string) (Block, bool) {
	if _, _, evicted := b.pointer(); evicted || !b.editable() {
		return b, false
	}
	return evictBlock(&b, b.originalRef(), note+recallHint(in.Tools)), true
}

// ClipBlock returns b within about the given tokens, with the reference to the
// whole. A block that must not be edited is returned as it is.
func (in Input) ClipBlock(b Block, tokens int) Block {
	if !b.editable() || in.BlockTokens(b) <= tokens {
		return b
	}
	return clipBlock(in.meter(), b, tokens, recallHint(in.Tools))
}

// Digest returns a message that stands for messages which the strategy leaves
// out. It labels text as a summary, so that it is never taken for the user's
// words, and has a reference to all of the history so far.
func (in Input) Digest(text string) Message {
	m := User(fmt.Sprintf("%s, ref %s. It is a record of what happened, not a new request.%s]\n%s",
		marker.Summary, rangeRef(in.Messages), recallHint(in.Tools), text))
	m.Important = true
	return m
}

// Eviction is a block that is leaving the window.
type Eviction struct {
	// Ref is the reference to the content, the same in every process.
	Ref string

	// Block is the content: a result, a call, an image or retrieved passages.
	// Call is the call that it belongs to, if any. Do not edit either in place.
	Block, Call Block

	// Tokens is the block's size, and Age the number of responses since it.
	Tokens, Age int

	// Active says that the content bears on the next decision.
	Active bool

	// Reason says why it can go.
	Reason string

	// Destination is where it belongs.
	Destination Destination

	// Pointer is what the model reads instead, after the reference.
	Pointer string
}

// routed returns e with the destination and the pointer that the host chooses.
func (e Eviction) routed(ctx context.Context, route router) (Eviction, error) {
	if route == nil {
		return e, nil
	}
	chosen, err := route(ctx, e)
	if err != nil {
		return e, fmt.Errorf("winnow: routing the eviction of %s: %w", e.Ref, err)
	}
	e.Destination, e.Pointer = chosen.Destination, chosen.Pointer
	return e, nil
}

type router = func(context.Context, Eviction) (Eviction, error)

// evictBlock returns b with a pointer in place of its content.
func evictBlock(b *Block, ref, note string) Block {
	pointer := marker.Pointer(ref, clip.Head(note, marker.MaxPointer-64))
	switch out := *b; b.Kind {
	case BlockToolCall:
		kept, _ := splitArguments(b)
		out.Arguments = args.Replace(b.Arguments, kept, pointer)
		return out
	case BlockMedia:
		return Block{Kind: BlockText, Text: pointer, Cache: b.Cache}
	default:
		out.Text, out.Content = pointer, nil
		return out
	}
}

// leastClip is about the tokens of a clipped text's notes and a few words.
const leastClip = 80

const reasonTooLarge = "too large to keep whole"

// excerpt returns the text of b as an excerpt that has yet to be shortened.
func excerpt(b *Block, hint string) marker.Clipped {
	if c, again := marker.ParseClipped(b.Text); again {
		return c
	}
	return marker.Clipped{Ref: b.ref(), Size: len(b.Text), Hint: hint, Body: b.Text}
}

// clipText returns text, or if that is over the given tokens, the excerpt c of
// it shortened to them, or as near as it can be.
func clipText(m *meter, text string, c marker.Clipped, tokens int) string {
	have := m.text(text)
	if have <= max(tokens, leastClip) {
		return text
	}
	const notes, leastBytes = 50, 48
	body := c.Body
	keep := int(float64(len(body)) * float64(tokens-notes) / float64(have))
	for {
		keep = max(keep, leastBytes)
		c.Body = clip.Middle(body, keep, c.Size)
		got := m.text(c.String())
		if got >= have && keep == leastBytes {
			return text
		}
		if got <= tokens || keep == leastBytes {
			return c.String()
		}
		keep = int(float64(keep)*float64(tokens)/float64(got)) - keep/50 - 1
	}
}

// clipBlock returns b within about the given tokens. The hint says how to get
// the whole of it.
func clipBlock(m *meter, b Block, tokens int, hint string) Block {
	_, _, evicted := b.pointer()
	switch {
	case evicted || tokens <= 0 && (b.Kind == BlockToolResult || b.Kind == BlockToolCall):
		// With many parallel calls there may be room for no more than this.
		note := "no room."
		if _, failed := failure(&b); failed {
			note = callFailed + `"no room to say how".`
		}
		return evictBlock(&b, b.originalRef(), note)
	case b.Kind == BlockToolCall:
		return evictBlock(&b, b.ref(), describeArguments(&b)+hint)
	case b.Kind == BlockMedia:
		return evictBlock(&b, b.ref(), mediaName(b.Media)+", too large for the budget."+hint)
	}
	c, have := excerpt(&b, hint), m.block(&b)
	rest := have - m.text(b.Text)
	if len(b.Content) > 0 && rest+min(have-rest, leastClip) > tokens {
		// Images cannot be shortened, so they go.
		c.Hint = fmt.Sprintf(" There was no room for %s.%s", attachments(b.Content), c.Hint)
		b.Text, b.Content = c.String(), nil
		rest = m.block(&b) - m.text(b.Text)
	}
	b.Text = clipText(m, b.Text, c, tokens-rest)
	return b
}

// shorten returns a required block within about the given tokens, and tells the
// plan's Route. call is the call that b answers, if any.
func (c *cut) shorten(ctx context.Context, b, call *Block, tokens int) (Block, Outcome, error) {
	m := c.e.meter
	cand := candidate{block: b, call: call, tokens: m.block(b), reason: reasonTooLarge}
	hint, outcome, err := cand.routeClip(ctx, c.e.plan.Route, c.e.opts.Tools)
	if err != nil {
		return *b, outcome, err
	}
	short := clipBlock(m, *b, tokens, hint)
	if m.block(&short) > tokens && short.Kind != BlockText {
		short = clipBlock(m, *b, 0, hint)
	}
	return short, outcome, nil
}

// withoutMedia returns a media block as a pointer, and a result without its
// attachments but with its text. The reference recalls the whole.
func (c *cut) withoutMedia(b *Block) Block {
	hint := recallHint(c.e.opts.Tools)
	if b.Kind == BlockMedia {
		return evictBlock(b, b.ref(), mediaName(b.Media)+" was here."+hint)
	}
	if b.Text == "" {
		return evictBlock(b, b.ref(), attachments(b.Content)+" was here."+hint)
	}
	short, text := *b, excerpt(b, hint)
	text.Hint = fmt.Sprintf(" There was no room for %s.%s", attachments(b.Content), text.Hint)
	short.Text, short.Content = text.String(), nil
	return short
}

// clipMessage returns the text of a message of very many text blocks as one
// block of about the given tokens. The reference recalls the message.
func (c *cut) clipMessage(m *Message, ref string, tokens int) Block {
	text := m.Text()
	whole := marker.Clipped{Ref: ref, Size: len(text), Hint: recallHint(c.e.opts.Tools), Body: text}
	return Block{Kind: BlockText, Text: clipText(c.e.meter, text, whole, tokens)}
}
