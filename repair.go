// Finding the rules that a history breaks, and repairing it.

package winnow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/pairing"
)

// Validate returns the rules that messages break, in order, or nil. For a
// model's rules, see [Options.Resolved].
func Validate(messages []Message, rules Rules) []Problem {
	if p, bad := malformed(messages); bad {
		return []Problem{p}
	}
	d := repair(messages, rules)
	if rules.Strict {
		var ids idSet
		renamed := slices.Clone(d.msgs)
		ids.rename(renamed)
		for i := range renamed {
			d.reportNewIDs(i, &renamed[i])
		}
	}
	return d.sorted()
}

// malformed finds a message that cannot be repaired because it means nothing.
func malformed(messages []Message) (Problem, bool) {
	for i := range messages {
		m := &messages[i]
		if !m.userSide() && m.Role != RoleAssistant && m.Role != RoleSystem {
			return Problem{Index: i, Cause: fmt.Sprintf("unknown role %q", m.Role)}, true
		}
		for j := range m.Blocks {
			switch kind := m.Blocks[j].Kind; kind {
			case BlockText, BlockToolCall, BlockToolResult, BlockThinking, BlockMedia, BlockOpaque:
			default:
				return Problem{Index: i, Cause: fmt.Sprintf("block %d has the unknown kind %q", j, kind)}, true
			}
		}
	}
	return Problem{}, false
}

// A draft is a history under repair. It is the history itself, not a copy,
// until something is wrong.
//
// Each repair depends only on what came before it and on its own turn, so that
// repairing a longer history repeats the repairs of a shorter one.
type draft struct {
	msgs     []Message
	from     []int  // each message's index in the history, or -1; nil while msgs is the history
	pairs    []pair // of msgs, if there are no problems
	problems []Problem
	merged   [][2]int // history indexes: a message, and the one that took its blocks
}

func repair(messages []Message, rules Rules) *draft {
	d := &draft{msgs: messages}
	if noText := rules.NoEmptyText || rules.Strict; noText || rules.NoEmpty {
		d.repairEmpty(noText)
	}
	if rules.NoLoneThinking {
		d.repairLoneThinking()
	}
	d.repairPairs(rules)
	if rules.Strict {
		d.repairStrict(rules)
	} else if rules.SystemAfterUser {
		d.repairSystem()
	}
	d.repairEnds(rules)
	if i := excessMark(d.msgs, rules.MaxCacheMarks); i >= 0 {
		d.report(i, fmt.Sprintf("the messages have more than %d cache marks", max(rules.MaxCacheMarks, 0)), "removed the earliest")
	}
	return d
}

// rounds returns the pairs and the bounds of the rounds after the system prompt,
// counted from its end. The draft's own pairs are used up.
func (d *draft) rounds(system int) ([]pair, []int) {
	if len(d.problems) > 0 {
		d.pairs = pairUp(d.msgs)
	}
	pairs := slices.DeleteFunc(d.pairs, func(p pair) bool { return max(p.call.msg, p.result.msg) < system })
	for i := range pairs {
		for _, at := range []*place{&pairs[i].call, &pairs[i].result} {
			if at.msg < system {
				*at = nowhere
			} else {
				at.msg -= system
			}
		}
	}
	d.pairs = nil
	return pairs, roundBounds(d.msgs[system:], pairs)
}

// source returns the history index of message i, or -1 if a repair made it.
func (d *draft) source(i int) int {
	if d.from == nil {
		return i
	}
	return d.from[i]
}

func (d *draft) report(i int, cause, repair string) {
	for i > 0 && d.source(i) < 0 {
		i--
	}
	d.problems = append(d.problems, Problem{Index: max(d.source(i), 0), Cause: cause, Repair: repair})
}

func (d *draft) sorted() []Problem {
	slices.SortStableFunc(d.problems, func(a, b Problem) int { return cmp.Compare(a.Index, b.Index) })
	return d.problems
}

// A rewrite builds the next version of a draft.
type rewrite struct {
	d    *draft
	msgs []Message
	from []int
	// growing says that the last message's blocks are the rewrite's own.
	growing bool
}

func (d *draft) rewrite() *rewrite {
	return &rewrite{d: d, msgs: make([]Message, 0, len(d.msgs)+2), from: make([]int, 0, len(d.msgs)+2)}
}

// keep adds m as the new form of the draft's message i.
func (w *rewrite) keep(i int, m Message) {
	w.msgs, w.from, w.growing = append(w.msgs, m), append(w.from, w.d.source(i)), false
}

func (w *rewrite) insert(m Message) {
	w.msgs, w.from, w.growing = append(w.msgs, m), append(w.from, -1), false
}

// merge appends the blocks of the draft's message i to the message added last.
func (w *rewrite) merge(i int) {
	last, m := w.last(), &w.d.msgs[i]
	if !w.growing {
		last.Blocks, w.growing = slices.Clone(last.Blocks), true
	}
	last.Blocks = append(last.Blocks, m.Blocks...)
	last.Important = last.Important || m.Important
	w.d.noteMerge(i, w.from[len(w.from)-1])
}

// noteMerge records that the blocks of message i went to a message of the history.
func (d *draft) noteMerge(i, into int) {
	if from := d.source(i); from >= 0 && into >= 0 {
		d.merged = append(d.merged, [2]int{from, into})
	}
}

func (w *rewrite) last() *Message {
	if len(w.msgs) == 0 {
		return nil
	}
	return &w.msgs[len(w.msgs)-1]
}

// omit leaves out the draft's message i. If that was a whole turn, a filler
// takes its place, so that the turns on either side do not run together.
func (w *rewrite) omit(i int) {
	msgs, before := w.d.msgs, w.last()
	ends := i+1 == len(msgs)
	switch {
	case msgs[i].Role == RoleAssistant:
		if before != nil && before.userSide() && !ends && msgs[i+1].Role != RoleAssistant && !msgs[i+1].has(BlockToolResult) {
			w.insert(Assistant(marker.Ack))
		}
	case before != nil && before.Role == RoleAssistant:
		if ends || msgs[i+1].Role == RoleAssistant {
			w.insert(User(marker.Continue))
		}
	case before == nil || before.Role == RoleSystem && msgs[i].userSide():
		if msgs[i].userSide() && (ends || !msgs[i+1].userSide()) {
			w.insert(User(marker.Gap))
		}
	}
}

func (w *rewrite) commit() { w.d.msgs, w.d.from = w.msgs, w.from }

func (d *draft) repairEmpty(noText bool) {
	blank := func(b Block) bool { return noText && b.Kind == BlockText && b.Text == "" && b.editable() }
	broken := func(i int) bool {
		m := &d.msgs[i]
		if m.Role == RoleAssistant && i+1 == len(d.msgs) {
			return false // An empty prefill is allowed.
		}
		for j := range m.Blocks {
			if m.Blocks[j].Text == "" && blank(m.Blocks[j]) {
				return true
			}
		}
		return len(m.Blocks) == 0
	}
	system, _ := SplitSystem(d.msgs)
	first := len(system)
	for first < len(d.msgs) && !broken(first) {
		first++
	}
	if first == len(d.msgs) {
		return
	}
	w := d.rewrite()
	for i, m := range d.msgs {
		if i < first || !broken(i) {
			w.keep(i, m)
			continue
		}
		m = without(m, blank)
		if len(m.Blocks) > 0 {
			d.report(i, "it has an empty text block", "removed the block")
			w.keep(i, m)
		} else {
			d.report(i, "it has no content", "dropped it")
			w.omit(i)
		}
	}
	w.commit()
}

func (d *draft) repairLoneThinking() {
	var lone map[int]bool
	for i := len(d.msgs) - 1; i >= 0; i-- {
		if d.msgs[i].onlyThinking() && (i+1 == len(d.msgs) || d.msgs[i+1].Role != RoleAssistant || lone[i+1]) {
			if lone == nil {
				lone = map[int]bool{}
			}
			lone[i] = true
		}
	}
	if lone == nil {
		return
	}
	w := d.rewrite()
	for i, m := range d.msgs {
		if lone[i] {
			d.report(i, "its reasoning lacks the output that followed it", "dropped it")
			w.omit(i)
		} else {
			w.keep(i, m)
		}
	}
	w.commit()
}

// repairSystem makes user messages of the system messages that stand where the
// provider takes none. Settings stay as they are, since a user can make none.
func (d *draft) repairSystem() {
	system, _ := SplitSystem(d.msgs)
	copied := false
	for i := len(system); i < len(d.msgs); i++ {
		if d.msgs[i].Role != RoleSystem {
			continue
		}
		end := i
		for end < len(d.msgs) && d.msgs[end].Role == RoleSystem {
			end++
		}
		before := &d.msgs[i-1]
		served := len(before.Blocks) > 0 && before.Blocks[len(before.Blocks)-1].Kind == BlockOpaque
		placed := (before.userSide() || served) && (end == len(d.msgs) || d.msgs[end].Role == RoleAssistant)
		for ; i < end; i++ {
			if placed || d.msgs[i].onlySettings() {
				continue
			}
			if !copied {
				d.msgs, copied = slices.Clone(d.msgs), true
			}
			d.report(i, "a system message must follow the user's turn and precede the model's", "made it a user message")
			d.msgs[i].Role = RoleUser
		}
	}
}

// repairEnds checks how the history opens and closes.
func (d *draft) repairEnds(rules Rules) {
	system, rest := SplitSystem(d.msgs)
	if len(rest) == 0 {
		return
	}
	response := 0
	for response < len(rest) && rest[response].Role == RoleAssistant {
		response++
	}
	last := len(d.msgs) - 1
	end := d.msgs[last]
	opening := rules.NoOpeningCall && anyHas(rest[:response], BlockToolCall) ||
		(rules.NoOpeningResponse || rules.Strict) && response > 0 && !rest[0].compacts()
	// A turn that the provider paused is resumed by sending it back as it is.
	prefill := (rules.NoPrefill || rules.Strict) && end.Role == RoleAssistant && !end.has(BlockOpaque)
	disorder := rules.ResultsLast && end.has(BlockToolResult) && end.Blocks[len(end.Blocks)-1].Kind != BlockToolResult
	if !opening && !prefill && !disorder {
		return
	}
	if disorder {
		d.report(last, "content follows the last tool result", "moved the results to the end")
		results, other := splitResults(end.Blocks)
		end.Blocks = slices.Concat(other, results)
	}
	w := d.rewrite()
	for i, m := range d.msgs {
		if opening && i == len(system) {
			d.report(i, "the history opens on the model's turn", "put a user message before it")
			w.insert(User(marker.Gap))
		}
		if i == last {
			m = end
		}
		if i < last || !prefill || m.Text() != "" || !m.onlyText() {
			w.keep(i, m)
		}
	}
	if prefill {
		d.report(last, "the history ends on the model's turn", "ended it on a user message")
		if w.last() == nil || !w.last().userSide() {
			w.insert(User(marker.Continue))
		}
	}
	w.commit()
}

func splitResults(blocks []Block) (results, other []Block) {
	for _, b := range blocks {
		if b.Kind == BlockToolResult {
			results = append(results, b)
		} else {
			other = append(other, b)
		}
	}
	return results, other
}

// repairStrict gives the history the shape that [Rules.Strict] describes, but
// for its ends and its ids.
func (d *draft) repairStrict(rules Rules) {
	known := len(d.problems)
	system, _ := SplitSystem(d.msgs)
	w := d.rewrite()
	for i, m := range d.msgs {
		before := w.last()
		if i >= len(system) && m.Role == RoleSystem && !m.onlySettings() {
			d.report(i, "a system message is not first", "made it a user message")
			m.Role = RoleUser
		}
		switch {
		case before == nil || m.onlySettings():
		case m.Role == RoleSystem:
			d.report(i, "there is more than one system message", "merged it into the first")
			w.merge(i)
			continue
		case m.Role == RoleAssistant && before.Role == RoleAssistant && !rules.NoLoneThinking:
			// Where thinking is a message of its own, a response is several.
			d.report(i, "two model messages are neighbours", "merged it into the first")
			w.merge(i)
			continue
		case m.userSide() && before.userSide() && !m.has(BlockToolResult):
			d.report(i, "two messages on the user's side are neighbours", "put an acknowledgement between them")
			w.insert(Assistant(marker.Ack))
		}
		w.keep(i, m)
	}
	if len(d.problems) > known {
		w.commit()
	}
}

// reportNewIDs reports the draft's message i if sent, which was made from it,
// has a call under another id.
func (d *draft) reportNewIDs(i int, sent *Message) {
	ids := func(m *Message) (ids []string) {
		for j := range m.Blocks {
			if m.Blocks[j].Kind == BlockToolCall {
				ids = append(ids, m.Blocks[j].CallID)
			}
		}
		return ids
	}
	if !slices.Equal(ids(&d.msgs[i]), ids(sent)) {
		d.report(i, "it uses the id of an earlier call", "gave the call and its result a new id")
	}
}

// An idSet holds the call ids in use.
type idSet pairing.IDs

// rename gives new ids to the calls in messages, which are whole rounds, whose
// ids are in use. It replaces the blocks that it changes.
func (s *idSet) rename(messages []Message) {
	if *s == nil {
		*s = idSet{}
	}
	ed := editor{messages: messages}
	for _, p := range pairUp(messages) {
		if p.server || p.late || !p.whole() {
			continue
		}
		old := messages[p.call.msg].Blocks[p.call.block].CallID
		// The later results of an open call would not be renamed with it.
		if id := pairing.IDs(*s).Claim(old); id != old && !messages[p.result.msg].Blocks[p.result.block].Open {
			ed.block(p.call).CallID, ed.block(p.result).CallID = id, id
		}
	}
}

// excessMark returns the index of the last message with a mark too many,
// counting from the end, or -1.
func excessMark(messages []Message, most int) int {
	for i, n := len(messages)-1, 0; i >= 0 && most != 0; i-- {
		for j := range messages[i].Blocks {
			if messages[i].Blocks[j].Cache != "" {
				n++
			}
		}
		if n > max(most, 0) {
			return i
		}
	}
	return -1
}
