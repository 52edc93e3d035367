package winnow

import (
	"cmp"
	"context"
	"slices"
)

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
			short, outcome, err := c.shorten(ctx, &v.msgs[b.msg].Blocks[b.block], calls[b.place], share)
			if err != nil {
				return nil, err
			}
			tokens := e.meter.block(&short)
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

// shrinkRequired clips what is required, if that alone is over the limit. It
// does so before the strategy runs, so that smaller messages can stay, and so
// that no model is called for a request that cannot fit.
func (c *cut) shrinkRequired(ctx context.Context) error {
	e := c.e
	least := c.least()
	if least <= e.limit {
		return nil
	}
	given := c.view
	c.view = given.clone()
	clipped, err := c.clip(ctx, c.view, c.required, least, e.target-min(e.size(given)-least, e.target/2))
	if err != nil {
		return err
	}
	if least = c.least(); least > e.room && e.rules.NoLoneThinking && anyHas(c.msgs[c.newest:], BlockThinking) {
		// Reasoning cannot be clipped. Where it is a message of its own, the rest
		// of its response can be sent without it.
		c.view = given.slice(0, c.newest)
		c.extend(c.stripThinking(given.slice(c.newest, len(given.msgs)), "its reasoning alone is too large for the budget"))
		c.findRequired()
		return c.shrinkRequired(ctx)
	}
	if c.prepared = append(c.prepared, clipped...); least > e.room && !c.mayClear() {
		return e.fitError(least)
	}
	return nil
}

// least returns the size of what is required.
func (c *cut) least() int { return c.e.size(c.assemble(nil).view) }

// mayClear reports whether the strategy is worth asking although what is
// required cannot fit: one that needs no budget may want no messages at all.
func (c *cut) mayClear() bool { return c.e.plan.Trigger == 0 && c.e.plan.State == nil }
