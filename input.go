// What a strategy is given, and what it can do to a block.

package winnow

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/excerpt"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/toolcall"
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
	return in.ClipBlock(Block{Kind: BlockText, Text: text}, tokens).Text
}

// ClipBlock is [Input.Shorten] for a block that nobody need be told of.
func (in Input) ClipBlock(b Block, tokens int) Block {
	return in.Shorten(in.Eviction(b, Block{}), tokens)
}

// Evict returns b with a pointer in place of its content: the reference by which
// an [Archive] gives it back, and the note, which should say what was there. It
// returns false for a block that no pointer can stand for, as one that is signed
// or is a pointer already.
func (in Input) Evict(b Block, note string) (Block, bool) {
	if b.isPointer() || !b.editable() {
		return b, false
	}
	return b.with(marker.StandIn{Ref: b.originalRef(), Note: in.note(note, marker.MaxPointer)}), true
}

// Digest returns a message that stands for messages which the strategy leaves
// out. It labels text as a summary, so that it is never taken for the user's
// words, and has a reference to all of the history so far.
func (in Input) Digest(text string) Message {
	m := User(fmt.Sprintf("%s, ref %s. It is a record of what happened, not a new request.%s]\n%s",
		marker.Summary, rangeRef(in.Messages), in.ToolNames.recallHint(in.Tools), text))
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

	// Pointer is what the model reads after the reference. Above an excerpt it
	// stands only if it was changed.
	Pointer string
}

// Eviction describes block b, and call is the call that b is or answers, if any.
// Age, Active and Reason are for the strategy to fill in.
func (in Input) Eviction(b, call Block) Eviction {
	e := Eviction{Ref: b.originalRef(), Block: b, Call: call, Tokens: in.BlockTokens(b), Destination: ToIndex, Pointer: b.describe()}
	switch tool, _ := toolcall.Unwrap(call.Name, call.Arguments); {
	case b.Kind == BlockToolResult && toolcall.RunsCommands(tool):
		e.Destination = ToFile
	case tool != "" && !toolcall.Reads(tool):
		e.Destination = ToHistory
	}
	return e
}

// leastClip is about the tokens of an excerpt's header and a few words.
const leastClip = 80

// Shorten returns e.Block within about the given tokens, under the reference to
// the whole. Text keeps its start and its end. A result or a call keeps an
// [Input.Excerpt] or, with fewer than about 80 tokens, a pointer. Media go. A
// block that fits, or must not be edited, is returned as it is.
func (in Input) Shorten(e Eviction, tokens int) Block {
	b := e.Block
	if !b.editable() || e.Tokens <= tokens || b.isPointer() && b.Kind != BlockText && e.Tokens <= 2*leastClip {
		return b
	}
	whole, note := b.asExcerpt(e.Ref), ""
	if e.Pointer != b.describe() {
		note = e.Pointer
	} else if whole.Checked {
		note = strings.TrimSuffix(whole.Note, strings.TrimSpace(in.ToolNames.recallHint(in.Tools)))
	}
	bare, kept := b, note
	bare.Text = ""
	if len(b.Content) > 0 && in.BlockTokens(bare)+min(in.Count(b.Text), leastClip) > tokens { // Images cannot be shortened.
		note, b.Content = note+" There was no room for "+describeAttached(b.Content)+".", nil
	}
	pointer := func() Block {
		if e.Pointer == e.Block.describe() {
			e.Pointer = strings.TrimSpace(e.Pointer+" "+kept) + quoteEnds(whole.Body)
		}
		return b.with(marker.StandIn{Ref: e.Ref, Note: in.note(e.Pointer, marker.MaxPointer)})
	}
	if b.Kind == BlockMedia || b.Kind != BlockText && (tokens < leastClip || whole.Body == "") {
		return pointer()
	}

	const leastBytes, headerTokens, maxNoteBytes = 48, 40, 900
	short := marker.StandIn{Ref: e.Ref, Note: in.note(note, maxNoteBytes), Excerpt: true, Size: whole.Size}
	for keep := len(whole.Body) * max(tokens-headerTokens, 0) / e.Tokens; ; {
		keep = max(keep, leastBytes)
		if b.Kind == BlockText {
			short.Body = clip.Middle(whole.Body, keep, whole.Size)
		} else {
			short.Body = in.excerpt(e.Block, e.Call, whole, keep)
		}
		out := b.with(short)
		switch got := in.BlockTokens(out); {
		case got <= tokens:
			return out
		case keep > leastBytes:
			keep = min(keep, len(short.Body))*tokens/got - keep/50 - 1
		case b.Kind != BlockText:
			return pointer()
		case got < e.Tokens:
			return out
		default:
			return b
		}
	}
}

// Excerpt returns at most maxBytes of a result's text or of a call's arguments:
// the parts that say the most, by their shape and by what the conversation is
// about, with … for the rest and with secrets masked. Call is the call that a
// result answers, if known. [Options.Shrink] has the first word on a result.
func (in Input) Excerpt(b, call Block, maxBytes int) string {
	s, ok := b.standIn()
	switch {
	case !ok || !s.Checked || !s.Excerpt:
		s = marker.StandIn{Body: cmp.Or(toolcall.Text(b.Arguments), b.Text)}
	case b.Kind == BlockToolCall:
		short, _ := args.Split(b.Arguments)
		s.Body = strings.TrimSpace(excerpt.Redact(toolcall.Text(args.Join(short))) + "\n" + s.Body)
	}
	return in.excerpt(b, call, s, maxBytes)
}

func (in Input) excerpt(b, call Block, whole marker.StandIn, maxBytes int) string {
	var about *excerpt.Topic
	if len(whole.Body) > maxBytes && in.cut != nil {
		about = in.cut.about()
		if shrink := in.cut.e.opts.Shrink; shrink != nil && b.Kind == BlockToolResult && !whole.Checked {
			if text, ok := shrink(b, call, maxBytes); ok {
				whole.Body = text
			}
		}
	}
	if whole.Checked {
		return excerpt.Again(whole.Body, maxBytes, about)
	}
	return excerpt.Shrink(whole.Body, maxBytes, about)
}

// about returns the words of the newest dialogue and of the calls in it.
func (c *cut) about() *excerpt.Topic {
	const blockBytes, callBytes, totalBytes, userWeight = 2000, 200, 12_000, 2
	if c.topic != nil {
		return c.topic
	}
	c.topic = &excerpt.Topic{}
	for i, left := len(c.msgs)-1, totalBytes; i >= 0; i-- {
		m := &c.msgs[i]
		for j := range m.Blocks {
			b := &m.Blocks[j]
			switch source := c.notices.source(m, b); {
			case source == SourceUser && (left > 0 || i == c.request):
				c.topic.Add(clip.Head(b.Text, blockBytes), userWeight)
			case source == SourceModel && left > 0:
				text := clip.Head(b.Text, blockBytes) + clip.Head(b.Arguments, callBytes)
				c.topic.Add(text, 1)
				left -= len(text)
			}
		}
	}
	return c.topic
}

// note returns a stand-in's note on one line, with the name of the recall tool.
func (in Input) note(text string, maxBytes int) string {
	const frameBytes = 200 // of the rest of a stand-in's first line
	return strings.TrimSpace(clip.Line(text, maxBytes-frameBytes) + in.ToolNames.recallHint(in.Tools))
}

const reasonTooLarge = "too large to keep whole"

// shorten returns a required block within about the given tokens, and tells the
// plan's Route. call is the call that b answers, if any.
func (c *cut) shorten(ctx context.Context, b, call *Block, tokens int) (Block, Outcome, error) {
	in := c.blockInput()
	e, outcome := in.Eviction(*b, *cmp.Or(call, &Block{})), Outcome{Fate: Clipped, Reason: reasonTooLarge}
	if s, _ := b.standIn(); c.e.plan.Route != nil && b.Kind == BlockToolResult && !s.Checked {
		e.Reason = reasonTooLarge
		routed, err := c.e.plan.Route(ctx, e)
		if err != nil {
			return *b, outcome, fmt.Errorf("winnow: routing the eviction of %s: %w", e.Ref, err)
		}
		e.Pointer, outcome.Destination = routed.Pointer, routed.Destination
	}
	short := in.Shorten(e, tokens)
	if short.Kind != BlockText && in.BlockTokens(short) > tokens {
		// With many parallel calls there may be room for no more than this.
		short = b.with(marker.StandIn{Ref: e.Ref, Note: "no room."})
	}
	return short, outcome, nil
}

// blockInput returns an Input that is good for shortening blocks.
func (c *cut) blockInput() Input {
	return Input{Tools: c.e.opts.Tools, ToolNames: c.e.opts.ToolNames, cut: c}
}

// withoutMedia returns a media block as a pointer, and a result without its
// attachments but with its text. The reference recalls the whole.
func (c *cut) withoutMedia(b *Block) Block {
	in, s := c.blockInput(), b.asExcerpt(b.originalRef())
	if s.Body == "" {
		return b.with(marker.StandIn{Ref: s.Ref, Note: in.note(b.describe(), marker.MaxPointer)})
	}
	s.Note, s.Body = in.note("There was no room for "+describeAttached(b.Content)+".", marker.MaxPointer), in.Excerpt(*b, Block{}, math.MaxInt)
	short := *b
	short.Content = nil
	return short.with(s)
}

// clipMessage returns the text of a message of very many text blocks as one
// block of about the given tokens. The reference recalls the message.
func (c *cut) clipMessage(m *Message, ref string, tokens int) Block {
	in := c.blockInput()
	e := in.Eviction(Block{Kind: BlockText, Text: m.Text()}, Block{})
	e.Ref = ref
	return in.Shorten(e, tokens)
}
