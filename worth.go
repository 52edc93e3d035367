package winnow

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/names"
)

// recentTurns is how many model responses back a reference keeps content active.
const recentTurns = 3

// liveErrors is how many unresolved errors, newest first, are taken to matter
// still. Older ones are mostly slips that were worked around.
const liveErrors = 2

const reasonRerun = "the same call was made again later"

// A candidate is a bulky block, with what speaks for keeping it.
type candidate struct {
	place
	block, call *Block // call is nil unless block is a call or its result
	text        string // what the model reads in it
	tokens      int
	age         int // model responses since
	active      bool
	reason      string  // why it can go
	worth       float64 // of each of its tokens; 0 if it is of no more use
}

// A survey reads a history from its end to its start, and so knows of each
// block what came after it.
type survey struct {
	in     Input
	calls  map[place]*Block // the call of each result
	later  *names.Set       // names and lines
	fields map[*Block][]args.Field
	ran    map[[2]string]bool
	asked  map[string]int // the age of the newest mention of each subject
	fresh  []string       // scratch
	errors int            // unresolved ones found so far
}

// bulk returns the tokens from which a block is worth a pointer.
func bulk(in Input) int { return min(max(in.Limit/160, 80), 400) }

// findCandidates returns the blocks that could be evicted, least worth first.
func findCandidates(in Input) []candidate {
	msgs := in.Messages
	pairs := pairUp(msgs)
	s := survey{in: in, calls: callsOf(msgs, pairs), later: names.NewSet(), fields: map[*Block][]args.Field{}, ran: map[[2]string]bool{}, asked: map[string]int{}}
	defer s.later.Release()
	bounds := roundBounds(msgs, pairs)
	newest, request := bounds[max(len(bounds)-2, 0)], in.Request()

	var found []candidate
	age := 0
	for i := len(msgs) - 1; i >= 0; i-- {
		m := &msgs[i]
		for j := len(m.Blocks) - 1; j >= 0; j-- {
			c := s.judge(place{i, j}, age)
			if i < newest && !m.Important && evictable(m, c.block, i == request) {
				if c.tokens = blockTokens(in, c.block); c.tokens >= bulk(in) || c.block.isPassages() {
					// Twice the text is not twice as useful, and its pointer takes room too.
					c.worth *= math.Pow(float64(c.tokens), 0.7) / float64(max(c.tokens-50, 1))
					found = append(found, c)
				}
			}
		}
		if opensResponse(msgs, i) {
			age++
		}
	}
	slices.Reverse(found)
	slices.SortStableFunc(found, func(a, b candidate) int {
		return cmp.Compare(a.worth, b.worth)
	})
	return found
}

func boolToInt(b bool) int {
	if b {
		return 1
	}
	return 0
}

// evictable reports whether a pointer may stand for the block. What the user
// and the model said is left to folding.
func evictable(m *Message, b *Block, request bool) bool {
	if _, _, ok := b.pointer(); ok || !b.editable() {
		return false
	}
	return b.Kind == BlockToolCall || b.Kind == BlockToolResult || b.Kind == BlockMedia && !request || m.Role == RoleUser && b.isPassages()
}

func blockTokens(in Input, b *Block) int { return in.meter().block(b) }

func (s *survey) fieldsOf(call *Block) []args.Field {
	if _, ok := s.fields[call]; !ok {
		s.fields[call] = args.Fields(call.Arguments)
	}
	return s.fields[call]
}

// judge weighs the block at a place, and then adds it to what came later.
func (s *survey) judge(at place, age int) candidate {
	m := &s.in.Messages[at.msg]
	b := &m.Blocks[at.block]
	c := candidate{place: at, block: b, call: s.calls[at], age: age, reason: "not used lately"}
	if c.text = b.Text; b.Kind == BlockToolCall {
		c.call, c.text = b, args.Text(s.fieldsOf(b))
	}
	novelty := s.novelty(c.text)

	// A subject's age is that of its newest mention, which may be this very call.
	used := age
	if c.call != nil {
		for _, subject := range subjects(s.fieldsOf(c.call)) {
			if newest, ok := s.asked[subject]; ok {
				used = min(used, newest)
			}
		}
	}
	c.active = used < recentTurns
	c.worth = (novelty + 0.05) / math.Pow(float64(1+age), 0.25) / math.Sqrt(float64(1+used))

	switch {
	case b.isPassages():
		c.active, c.worth, c.reason = false, 0, "retrieved for an earlier message"
	case b.Kind == BlockToolCall:
		c.active, c.reason = age < recentTurns, "the call has run"
		c.worth *= 1.5 // Models go back to what they wrote more than to what they read.
		s.mention(subjects(s.fieldsOf(b)), age)
	case b.Kind == BlockToolResult && c.call != nil:
		s.judgeResult(&c, novelty)
	case m.Role == RoleUser && b.typed():
		s.mention(fileNames(b.Text), age)
	}
	return c
}

func (s *survey) judgeResult(c *candidate, novelty float64) {
	key := [2]string{c.call.Name, c.call.Arguments}
	_, failed := failure(c.block)
	switch {
	case s.ran[key]:
		c.active, c.worth, c.reason = false, 0, reasonRerun
	case novelty < 0.05 && len(c.block.Content) == 0:
		c.active, c.reason = c.age < recentTurns, "what it says is repeated later"
	case failed && s.errors < liveErrors:
		c.active = true
		s.errors++
	}
	if _, _, evicted := c.call.pointer(); !evicted && (!failed || !names.Reads(c.call.Name)) {
		s.ran[key] = true
	}
}

// novelty returns the share of a text's names and lines that nothing after it
// repeats, and remembers them.
func (s *survey) novelty(text string) float64 {
	fresh := s.fresh[:0]
	total := 0
	for _, facts := range []func(func(string) bool){names.In(text), names.Lines(text)} {
		for fact := range facts {
			if total++; !s.later.Has(fact) {
				fresh = append(fresh, fact)
			}
		}
	}
	for _, fact := range fresh {
		s.later.Put(fact)
	}
	if s.fresh = fresh; total == 0 {
		return 0.5
	}
	return float64(len(fresh)) / float64(total)
}

func (s *survey) mention(subjects []string, age int) {
	for _, subject := range subjects {
		if _, ok := s.asked[subject]; !ok {
			s.asked[subject] = age
		}
	}
}

// subjects returns what a call is about: the files that it names near the start
// of an argument, and the ids that are arguments by themselves.
func subjects(fields []args.Field) []string {
	var found []string
	for _, f := range fields {
		if f.Key != "" && strings.Count(f.Text, "\n") > 3 {
			continue // content, not an address
		}
		text := f.Text[:min(len(f.Text), 400)]
		found = append(found, fileNames(text)...)
		if names.IsID(text) {
			found = append(found, text)
		}
	}
	return found
}

func fileNames(text string) []string {
	var found []string
	for name := range names.In(text) {
		if base, ok := names.File(name); ok {
			found = append(found, base)
		}
	}
	return found
}
