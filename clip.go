package winnow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
)

// leastClip is about the tokens of a clipped text's notes and a few words.
const leastClip = 80

// clipText returns the text of b within the given tokens, or as near as it can.
func clipText(m *meter, b *Block, tokens int, tools []Tool) string {
	have := m.text(b.Text)
	if have <= max(tokens, leastClip) {
		return b.Text
	}
	ref, size, body, again := marker.ParseClipped(b.Text)
	if !again {
		ref, size, body = b.ref(), len(b.Text), b.Text
	}
	header := marker.ClipHeader(ref, size, recallHint(tools))
	const notes, leastBytes = 50, 48
	keep := int(float64(len(body)) * float64(tokens-notes) / float64(have))
	for {
		keep = max(keep, leastBytes)
		text := header + clip.Middle(body, keep, size)
		got := m.text(text)
		if got >= have && keep == leastBytes {
			return b.Text
		}
		if got <= tokens || keep == leastBytes {
			return text
		}
		keep = int(float64(keep)*float64(tokens)/float64(got)) - keep/50 - 1
	}
}

// clip is the last resort. It shortens the required messages of v, so that
// what now takes size tokens comes within the limit: their results first, down
// to goal if that leaves them a fair share, and then their text and arguments.
func (c *cut) clip(v view, required []bool, size, goal int) []change {
	e := c.e
	var changes []change
	for _, results := range []bool{true, false} {
		if size <= e.limit {
			break
		}
		blocks, total := c.clippable(v, required, results)
		other := size - total
		allowance := min(e.limit-other, max(goal-other, (e.limit-other)/2))
		if !results {
			allowance = max((e.target+e.limit)/2-other, (e.limit-other)/2)
		}
		// The smallest come first, and what they do not need goes to the others.
		for k, b := range blocks {
			m := &v.msgs[b.msg]
			short, shortened := c.clipBlock(m.Blocks[b.block], allowance/(len(blocks)-k))
			tokens := e.meter.block(&short)
			if !shortened || tokens >= b.tokens {
				allowance -= b.tokens
				continue
			}
			allowance, size = allowance-tokens, size-b.tokens+tokens
			m.Blocks = slices.Clone(m.Blocks)
			m.Blocks[b.block] = short
			v.costs[b.msg] = e.meter.message(m)
			changes = append(changes, change{v.index[b.msg], Outcome{Fate: Clipped, Reason: "it has to stay, and is too large for the budget"}})
		}
	}
	return changes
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

// clipBlock returns b within about the given tokens.
func (c *cut) clipBlock(b Block, tokens int) (Block, bool) {
	m, tools := c.e.meter, c.e.opts.Tools
	have := m.block(&b)
	if have <= tokens {
		return b, false
	}
	switch b.Kind {
	case BlockToolCall:
		return evictBlock(&b, b.originalRef(), describeArguments(&b)+recallHint(tools)), true
	case BlockMedia:
		return evictBlock(&b, b.ref(), fmt.Sprintf("%s, too large for the budget.%s", mediaName(b.Media), recallHint(tools))), true
	}
	rest := have - m.text(b.Text)
	if len(b.Content) > 0 && rest+min(have-rest, leastClip) > tokens {
		// Images cannot be shortened, so they go.
		ref := b.originalRef()
		_, size, body, again := marker.ParseClipped(b.Text)
		if !again {
			size, body = len(b.Text), b.Text
		}
		hint := fmt.Sprintf(" %s did not fit.%s", attachments(b.Content), recallHint(tools))
		b.Text, b.Content = marker.ClipHeader(ref, size, hint)+body, nil
		rest = m.block(&b) - m.text(b.Text)
	}
	b.Text = clipText(m, &b, tokens-rest, tools)
	return b, true
}
