package winnow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
)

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

// clip is the last resort. It shortens the required messages of v, so that
// what now takes size tokens comes within the limit: their results first, down
// to goal if that leaves them a fair share, and then their text and arguments.
func (c *cut) clip(ctx context.Context, v view, required []bool, size, goal int) ([]change, error) {
	e := c.e
	var changes []change
	calls, ed := callsOf(v.msgs, pairUp(v.msgs)), editor{messages: v.msgs}
	for pass, results := range []bool{true, false, true} {
		if size <= e.limit {
			break
		}
		blocks, total := c.clippable(v, required, results)
		other := size - total
		allowance := min(e.limit-other, max(goal-other, min(e.limit-other, e.target)/2))
		switch {
		case !results && c.request == len(c.msgs)-1:
			allowance = e.limit - other
		case !results:
			// Work on the request has begun, and needs room to go on.
			allowance = max(max(e.target, e.limit*2/3)-other, (e.limit-other)/2)
		case pass == 0 && allowance < leastClip/2*len(blocks):
			// The text has to give way in any case, so results need not give all.
			allowance = e.target / 4
		}
		// The smallest come first, and what they do not need goes to the others.
		for k, b := range blocks {
			share := allowance / (len(blocks) - k)
			if b.tokens <= share {
				allowance -= b.tokens
				continue
			}
			cand := candidate{block: &v.msgs[b.msg].Blocks[b.block], call: calls[b.place], tokens: b.tokens, reason: reasonTooLarge}
			hint, outcome, err := cand.routeClip(ctx, e.plan.Route, e.opts.Tools)
			if err != nil {
				return nil, err
			}
			short := clipBlock(e.meter, *cand.block, share, hint)
			tokens := e.meter.block(&short)
			if tokens > share && short.Kind != BlockText {
				short = clipBlock(e.meter, *cand.block, 0, hint)
				tokens = e.meter.block(&short)
			}
			if tokens >= b.tokens {
				allowance -= b.tokens
				continue
			}
			allowance, size = allowance-tokens, size-b.tokens+tokens
			*ed.block(b.place) = short
			changes = append(changes, change{v.index[b.msg], outcome})
		}
	}
	for i := range ed.owned {
		v.costs[i] = e.meter.message(&v.msgs[i])
	}
	return changes, nil
}

type sizedBlock struct {
	place
	tokens int
}

// clippable returns the results, or else the other blocks, that may be
// shortened, smallest first, and their tokens.
func (c *cut) clippable(v view, required []bool, results bool) (blocks []sizedBlock, total int) {
	for i := range v.msgs {
		for j := range v.msgs[i].Blocks {
			b := &v.msgs[i].Blocks[j]
			if required[i] && b.editable() && results == (b.Kind == BlockToolResult || b.isPassages()) {
				tokens := c.e.meter.block(b)
				blocks, total = append(blocks, sizedBlock{place{i, j}, tokens}), total+tokens
			}
		}
	}
	slices.SortStableFunc(blocks, func(a, b sizedBlock) int { return cmp.Compare(a.tokens, b.tokens) })
	return blocks, total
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
