package winnow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/marker"
)

// An assembly is a strategy's output, made valid.
type assembly struct {
	view
	required []bool    // for each message of the view
	kept     []keeping // for each message that the strategy was given
	clipped  []change
}

// keeping is what became of a message in a cut.
type keeping uint8

const (
	gone keeping = iota
	whole
	edited
)

// addition is a message that a strategy made, to go before message slot.
type addition struct {
	slot int
	msg  Message
}

// assemble makes a valid view of whatever a strategy returned.
func (c *cut) assemble(out []Message) assembly {
	a := assembly{kept: make([]keeping, len(c.msgs))}
	edits, additions := c.trace(out, a.kept)
	n := c.completeRounds(a.kept) + 2*len(additions) + 4
	halves := tied(c.msgs, c.pairs, func(i int) bool { return a.kept[i] != gone })
	for i, blocks := range halves {
		a.kept[i] = whole
		if len(blocks) < len(c.msgs[i].Blocks) {
			a.kept[i], edits[i] = edited, blocks
		}
	}
	a.view, a.required = newView(n), make([]bool, 0, n)

	previous := -1 // the message added last, or -2 if the cut made it
	add := func(m Message, price cost, index int, required, adjacent bool) {
		if !adjacent {
			c.mendSeam(&a, &m)
		}
		a.add(m, price, index)
		a.required = append(a.required, required)
	}
	for i, k := range a.kept {
		for ; len(additions) > 0 && additions[0].slot <= i; additions, previous = additions[1:], -2 {
			m := additions[0].msg
			add(m, c.e.meter.message(&m), made, false, false)
		}
		if k == gone {
			continue
		}
		m, price := c.msgs[i], c.costs[i]
		if k == edited {
			m.Blocks = edits[i]
			price = c.e.meter.message(&m)
		}
		add(m, price, c.index[i], c.required[i] || halves[i] != nil, previous == i-1 || c.sameRound(previous, i))
		previous = i
	}
	return a
}

// sameRound reports whether message i is of the round of a later one.
func (c *cut) sameRound(i, later int) bool {
	lo, _ := c.round(later)
	return i >= lo
}

// mendSeam adds what must stand before next.
func (c *cut) mendSeam(a *assembly, next *Message) {
	var before *Message
	if n := len(a.msgs); n > 0 {
		before = &a.msgs[n-1]
	}
	add := func(filler Message) {
		a.add(filler, c.e.meter.message(&filler), made)
		a.required = append(a.required, false)
	}
	if filler, ok := seam(before, next, c.e.rules); ok {
		add(filler)
	} else if c.e.rules.SystemAfterUser && before != nil && before.Role == RoleSystem && next.Role == RoleSystem &&
		before.onlySettings() != next.onlySettings() {
		// A setting may stand where its neighbour may not, so each gets its own place.
		add(Assistant(marker.Ack))
		add(User(marker.Gap))
	}
}

// trace finds which of the cut's messages each of out is, and sets kept for
// them. It returns the blocks of those that were edited, and the new messages.
func (c *cut) trace(out []Message, kept []keeping) (edits map[int][]Block, additions []addition) {
	var finder *finder
	last, edits := -1, map[int][]Block{}
	for j := range out {
		m := &out[j]
		i := m.origin - 1
		if !c.traced(m) || kept[i] != gone {
			if m.isDigest() && !c.traced(m) && !slices.ContainsFunc(c.msgs, m.Equal) {
				i = -1
			} else {
				if finder == nil {
					finder = newFinder(c.msgs)
				}
				i = finder.find(m, last, kept)
			}
		}
		if i < 0 {
			if made, ok := madeMessage(m); ok && (!c.traced(m) || !m.Equal(c.msgs[m.origin-1])) {
				additions = append(additions, addition{c.slot(last+1, &made), made})
			}
			continue
		}
		last, kept[i] = i, whole
		if !sameBlocks(m.Blocks, c.msgs[i].Blocks) && c.allowsEdit(i, m.Blocks) {
			kept[i], edits[i] = edited, m.Blocks
		}
	}
	slices.SortStableFunc(additions, func(a, b addition) int { return cmp.Compare(a.slot, b.slot) })
	return edits, additions
}

// A finder traces messages that a strategy built anew instead of copying: by
// their calls and results if they have any, and else by their content.
type finder map[string][]int

func newFinder(messages []Message) *finder {
	f := finder{}
	for i := range messages {
		key := findKey(&messages[i])
		f[key] = append(f[key], i)
	}
	return &f
}

func findKey(m *Message) string {
	var key strings.Builder
	for i := range m.Blocks {
		if b := &m.Blocks[i]; b.Kind == BlockToolCall || b.Kind == BlockToolResult {
			key.WriteString(string(b.Kind) + ":" + cmp.Or(b.CallID, b.Name) + "\n")
		}
	}
	if key.Len() == 0 {
		return m.Ref()
	}
	return key.String()
}

// find returns the first message like m after last, or -1.
func (f finder) find(m *Message, last int, kept []keeping) int {
	like := f[findKey(m)]
	if k, _ := slices.BinarySearch(like, last+1); k < len(like) && kept[like[k]] == gone {
		return like[k]
	}
	return -1
}

// madeMessage returns what may be sent of a message that a strategy made.
func madeMessage(m *Message) (Message, bool) {
	out := Message{Role: RoleUser, Important: m.Important, ID: m.ID}
	if m.Role == RoleAssistant {
		out.Role = RoleAssistant
	}
	for _, b := range m.Blocks {
		switch {
		case b.Kind == BlockText && strings.TrimSpace(b.Text) != "":
			out.Blocks = append(out.Blocks, Block{Kind: BlockText, Text: b.Text})
		case b.Kind == BlockMedia && b.Media != nil && out.Role == RoleUser:
			out.Blocks = append(out.Blocks, Block{Kind: BlockMedia, Media: b.Media})
		}
	}
	return out, len(out.Blocks) > 0
}

// slot returns where a made message may go that the strategy put before
// message i. Later cuts would take a note after the user's newest request for
// that request, so only a ledger or a summary may follow it, and directly.
func (c *cut) slot(i int, m *Message) int {
	if i = min(i, c.newest); i < len(c.msgs) {
		if lo, hi := c.round(i); lo < i {
			i = hi
		}
	}
	if c.request >= 0 {
		lo, hi := c.round(c.request)
		if m.isDigest() && c.msgs[c.request].opensTurn() {
			lo = hi
		}
		i = min(i, lo)
	}
	// It would open a turn, which has to be the one with the thinking.
	last := c.newest
	if c.thinking >= 0 {
		last = c.thinking
	}
	if i = min(i, last); len(c.msgs) > 0 && c.msgs[0].compacts() {
		_, hi := c.round(0)
		i = max(i, hi)
	}
	if i > last {
		return len(c.msgs) // There is no place for it.
	}
	return i
}

// completeRounds brings back what is required, drops what is left of broken
// rounds and of old seams, and returns the number of messages that stay.
func (c *cut) completeRounds(kept []keeping) int {
	n := 0
	for r := len(c.bounds) - 2; r >= 0; r-- {
		lo, hi := c.bounds[r], c.bounds[r+1]
		round := kept[lo:hi]
		switch {
		case c.required[lo]:
			for i, k := range round {
				round[i] = max(k, whole)
			}
		case slices.Contains(round, gone), hi-lo == 1 && c.msgs[lo].isFiller() && c.stranded(lo, kept):
			clear(round)
			continue
		}
		n += hi - lo
	}
	return n
}

// stranded reports whether the filler at i has lost its purpose.
func (c *cut) stranded(i int, kept []keeping) bool {
	lostBefore := i > 0 && kept[i-1] == gone && c.msgs[i].Role == RoleAssistant && c.e.rules.UserFirst
	return kept[i+1] == gone || lostBefore
}

// allowsEdit reports whether message i may have these blocks instead of its own.
func (c *cut) allowsEdit(i int, blocks []Block) bool {
	if i >= c.newest || len(blocks) == 0 {
		return false
	}
	m := &c.msgs[i]
	shedsThinking := c.e.rules.ThinkingOptional && i < c.turn &&
		!slices.ContainsFunc(blocks, func(b Block) bool { return b.Kind == BlockThinking })
	// fixed blocks must all be there, in order and in their places.
	fixed := func(b *Block) bool {
		return !b.editable() || b.Kind == BlockToolCall || b.Kind == BlockToolResult || i == c.request && (b.typed() || b.Kind == BlockMedia)
	}
	old := m.Blocks
	next := func() (skipped bool) {
		for len(old) > 0 && (!fixed(&old[0]) || shedsThinking && old[0].Kind == BlockThinking) {
			skipped, old = skipped || old[0].Kind != BlockThinking, old[1:]
		}
		return skipped
	}
	loose := false // a block that is not fixed came since the last fixed one
	for j := range blocks {
		b := &blocks[j]
		if _, _, pointer := b.pointer(); !fixed(b) || b.Kind == BlockText && pointer && i == c.request {
			if !validLoose(b, m.Role) {
				return false
			}
			loose = true
			continue
		}
		// Text may not appear before a result or thinking where there was none.
		skipped := next()
		if len(old) == 0 || loose && !skipped && b.Kind != BlockToolCall || !validEdit(&old[0], b) {
			return false
		}
		old, loose = old[1:], false
	}
	skipped := next()
	return len(old) == 0 && (!loose || skipped || !m.has(BlockToolResult))
}

func validLoose(b *Block, role Role) bool {
	return b.Kind == BlockText && strings.TrimSpace(b.Text) != "" || b.Kind == BlockMedia && b.Media != nil && role != RoleAssistant
}

// validEdit reports whether b may take the place of a block that has to stay.
func validEdit(old, b *Block) bool {
	switch {
	case old.same(b):
		return true
	case !old.editable() || !b.editable() || old.Kind != b.Kind || old.CallID != b.CallID || old.Open != b.Open:
		return false
	case b.Kind == BlockToolCall:
		object := func(s string) bool { return args.IsJSON(s) && strings.HasPrefix(strings.TrimSpace(s), "{") }
		return old.Name == b.Name && (object(b.Arguments) || !object(old.Arguments))
	}
	return b.Kind == BlockToolResult && (old.Name == b.Name || b.CallID != "" && b.Name == "")
}
