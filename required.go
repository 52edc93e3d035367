package winnow

import (
	"context"
	"slices"
)

// findRequired works out what stays whatever the strategy does.
func (c *cut) findRequired() {
	c.bounds = c.e.boundsOf(c.msgs)
	c.required = make([]bool, len(c.msgs))
	c.request, c.turn, c.thinking = lastRequest(c.msgs), openTurn(c.msgs), -1
	if len(c.msgs) == 0 {
		return
	}
	// A reminder after the newest round does not take that round's place.
	last := len(c.msgs) - 1
	for c.require(last); last > 0 && (c.msgs[last].Role == RoleSystem || c.msgs[last].isFiller()); c.require(last) {
		last--
	}
	c.newest, _ = c.round(last)
	if c.request >= 0 {
		c.require(c.request)
	}
	compacted := false
	for i := len(c.msgs) - 1; i >= 0; i-- {
		if m := &c.msgs[i]; !compacted && m.compacts() || m.Role == RoleSystem && m.has(BlockOpaque) {
			compacted = compacted || m.compacts()
			c.require(i)
		}
	}
	if c.e.keepsTurnThinking() {
		c.requireThinking()
	}
}

// require keeps the round of message i.
func (c *cut) require(i int) {
	for lo, hi := c.round(i); lo < hi && !c.required[hi-1]; lo++ {
		c.required[lo] = true
	}
}

// requireThinking keeps the open turn's first thinking, and the user's message
// before it, without which the turn would reach further back.
func (c *cut) requireThinking() {
	first := slices.IndexFunc(c.msgs[c.turn:], func(m Message) bool { return m.has(BlockThinking) })
	if first < 0 {
		return
	}
	c.require(c.turn + first)
	c.thinking, _ = c.round(c.turn + first)
	for i := c.turn; i >= 0; i-- {
		if c.msgs[i].opensTurn() && !c.msgs[i].isDigest() {
			c.require(i)
			return
		}
	}
}

// keepsTurnThinking reports whether the open turn must open with its thinking.
// Claude asks for that; OpenAI's reasoning items and Gemini's signatures belong
// to their own round alone.
func (e *engine) keepsTurnThinking() bool {
	return !e.rules.NoLoneThinking && !formats[e.opts.Format].roundThinking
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
