// Calls and their results: pairing them, the rounds that they make, and mending them.

package winnow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/pairing"
	"github.com/winnow/winnow/internal/setting"
)

// Partner returns the index of the message that holds the result of the first
// call in messages[i], or the call that its first result answers. Calls pair
// with results inside their round, since ids repeat across rounds. For all the
// partners of parallel calls, use [Rounds].
func Partner(messages []Message, i int) (partner int, ok bool) {
	for _, p := range pairUp(messages) {
		switch {
		case !p.whole() || p.call.msg == p.result.msg:
		case p.call.msg == i:
			return p.result.msg, true
		case p.result.msg == i:
			return p.call.msg, true
		}
	}
	return -1, false
}

// A Pair says where a tool call and its result are: the indexes of their
// messages, and of the blocks in those.
type Pair struct {
	Call, CallBlock     int
	Result, ResultBlock int
}

// Pairs returns each answered tool call with its result, in the order of the
// calls. Each further result of an open call makes a pair too, in its own place.
func Pairs(messages []Message) []Pair {
	all := pairUp(messages)
	pairs := make([]Pair, 0, len(all))
	for _, p := range all {
		if p.whole() && !p.server {
			pairs = append(pairs, Pair{p.call.msg, p.call.block, p.result.msg, p.result.block})
		}
	}
	return pairs
}

// Rounds splits messages into the runs that must stay or go whole: one model
// response with all its results, or any other single message. The rounds are
// slices of messages, and together they are all of it.
//
// An open call does not make one round of all the turns up to its last result.
// If a strategy keeps only some of such a call's blocks, [ApplyStrategy] brings
// back the others.
func Rounds(messages []Message) [][]Message {
	bounds := roundBounds(messages, pairUp(messages))
	rounds := make([][]Message, len(bounds)-1)
	for r := range rounds {
		rounds[r] = messages[bounds[r]:bounds[r+1]:bounds[r+1]]
	}
	return rounds
}

// RepairPairs returns messages in which every call that is not open has its
// result. A call with none gets an error result that says so, a result that came
// after the user's next words moves up, and one with no call goes. It does not
// change messages.
func RepairPairs(messages []Message) ([]Message, []Problem) {
	d := draft{msgs: messages}
	d.repairPairs(Rules{})
	return d.msgs, d.problems
}

// pair is a call and its result, either of which may be nowhere.
type pair struct {
	call, result place
	server       bool // the provider ran the call
	late         bool // the call was left open for this result
	open         bool // a result is still to come; set on a call's first pair only
}

func (p pair) whole() bool { return p.call != nowhere && p.result != nowhere }

// pairUp returns the pairs in messages, in the order of their first block.
func pairUp(messages []Message) []pair {
	var calls pairing.Pairer
	pairs := make([]pair, 0, len(messages)/2)
	for i := range messages {
		m := &messages[i]
		if opensResponse(messages, i) {
			calls.NewResponse()
		}
		for j := range m.Blocks {
			switch b, here := &m.Blocks[j], (place{i, j}); {
			case b.Kind == BlockToolCall && m.Role == RoleAssistant:
				calls.Call(len(pairs), b.CallID, b.Name, b.Open)
				pairs = append(pairs, pair{call: here, result: nowhere, open: b.Open})
			case b.Kind == BlockToolResult && m.userSide():
				pairs = addResult(pairs, &calls, b, here)
			case b.Kind != BlockOpaque || b.CallID == "":
			case b.Name != "":
				calls.ServerCall(len(pairs), b.CallID)
				pairs = append(pairs, pair{call: here, result: nowhere, server: true})
			default:
				// This can come a response later, which makes one round of the two.
				if k, ok := calls.ServerResult(b.CallID); ok {
					pairs[k].result = here
				}
			}
		}
	}
	return pairs
}

func addResult(pairs []pair, calls *pairing.Pairer, result *Block, at place) []pair {
	k, match := calls.Result(result.CallID, result.Name, result.Open)
	if match == pairing.None {
		return append(pairs, pair{call: nowhere, result: at})
	}
	first := &pairs[k]
	first.open = result.Open
	if first.result != nowhere {
		return append(pairs, pair{call: first.call, result: at, late: true})
	}
	first.result, first.late = at, match == pairing.Late
	return pairs
}

// opensResponse reports whether messages[i] is the first of a model's turn.
func opensResponse(messages []Message, i int) bool {
	return messages[i].Role == RoleAssistant && (i == 0 || messages[i-1].Role != RoleAssistant)
}

// roundBounds returns the index at which each round starts, then len(messages).
func roundBounds(messages []Message, pairs []pair) []int {
	// A late result that arrives with others belongs to their round.
	joined := map[int]bool{}
	for _, p := range pairs {
		if p.late && p.result.msg > 0 && messages[p.result.msg-1].has(BlockToolResult) {
			joined[p.result.msg] = true
		}
	}
	bounds := make([]int, 0, len(messages)+1)
	reach := -1 // the last result of any call so far
	for i := range messages {
		if i > reach && !joined[i] && (messages[i].Role != RoleAssistant || opensResponse(messages, i)) {
			bounds = append(bounds, i)
		}
		for ; len(pairs) > 0 && pairs[0].call.msg <= i; pairs = pairs[1:] {
			if pairs[0].whole() && !pairs[0].late {
				reach = max(reach, pairs[0].result.msg)
			}
		}
	}
	return append(bounds, len(messages))
}

// callsOf returns the call of each result.
func callsOf(messages []Message, pairs []pair) map[place]*Block {
	calls := make(map[place]*Block, len(pairs))
	for _, p := range pairs {
		if p.whole() {
			calls[p.result] = &messages[p.call.msg].Blocks[p.call.block]
		}
	}
	return calls
}

// repairPairs gives each call its result, in the place where the rules want it.
func (d *draft) repairPairs(rules Rules) {
	known := len(d.problems)
	orphans := map[place]bool{}
	missing := map[int][]Block{} // by the message of the call
	moved := map[int]bool{}      // messages with calls whose results are out of place

	var turn turnShape
	d.pairs = pairUp(d.msgs)
	for _, p := range d.pairs {
		if p.server || p.late || p.open && p.result == nowhere {
			continue
		}
		if p.call != nowhere && p.call.msg >= turn.answers {
			turn = shapeOf(d.msgs, p.call.msg, rules)
		}
		// Moving a result past a response would rewrite requests already sent.
		lost := p.whole() && p.result.msg >= turn.end && (!rules.LateResults || rules.Strict)
		if p.call != nowhere && (p.result == nowhere || lost) {
			call := &d.msgs[p.call.msg].Blocks[p.call.block]
			d.report(p.call.msg, fmt.Sprintf("call %s has no result", call.label()), "added a result that says so")
			missing[p.call.msg] = append(missing[p.call.msg],
				Block{Kind: BlockToolResult, CallID: call.CallID, Name: call.Name, Text: marker.NoResult, IsError: true})
		}
		if p.call == nowhere || lost {
			d.report(p.result.msg, fmt.Sprintf("result %s has no call", d.msgs[p.result.msg].Blocks[p.result.block].label()), "dropped the result")
			orphans[p.result] = true
		} else if p.whole() && !moved[p.call.msg] && turn.misplaced(p, rules) {
			d.report(p.result.msg, "something stands between a call and its result", "moved the result up")
			moved[p.call.msg] = true
		}
	}
	if len(d.problems) > known {
		d.rebuildTurns(rules, orphans, missing, moved)
	}
}

func (b *Block) label() string {
	if b.CallID != "" {
		return fmt.Sprintf("%q", b.CallID)
	}
	return fmt.Sprintf("%q", b.Name)
}

// turnShape is where a response ends and where the results after it may stand.
type turnShape struct {
	answers int   // the first message after the response
	end     int   // the first message of the next response
	barrier place // the first block that no result may follow
}

// shapeOf describes the turn of the model message at i.
func shapeOf(msgs []Message, i int, rules Rules) turnShape {
	t := turnShape{answers: i}
	for t.answers < len(msgs) && msgs[t.answers].Role == RoleAssistant {
		t.answers++
	}
	t.end = t.answers
	for t.end < len(msgs) && msgs[t.end].Role != RoleAssistant {
		t.end++
	}
	t.barrier = place{t.end, 0}
	for k := t.answers; k < t.end; k++ {
		m := &msgs[k]
		other := slices.IndexFunc(m.Blocks, func(b Block) bool { return b.Kind != BlockToolResult })
		if !m.userSide() || len(m.Blocks) == 0 || other >= 0 {
			t.barrier = place{k, max(other, 0)}
			if !rules.ResultsFirst && m.userSide() {
				t.barrier.block = len(m.Blocks)
			}
			break
		}
	}
	return t
}

func (t turnShape) misplaced(p pair, rules Rules) bool {
	if rules.LateResults && !rules.Strict {
		return false
	}
	if rules.NoSplitResponse && p.call.msg+1 < t.answers {
		return true
	}
	return p.result.msg > t.barrier.msg || p.result.msg == t.barrier.msg && p.result.block > t.barrier.block
}

// rebuildTurns rewrites each broken turn as the response, its results, and
// then whatever else the user's side said.
func (d *draft) rebuildTurns(rules Rules, orphans map[place]bool, missing map[int][]Block, moved map[int]bool) {
	w := d.rewrite()
	for start := 0; start < len(d.msgs); {
		turn := shapeOf(d.msgs, start, rules)
		var added []Block
		reorder := false
		for i := start; i < turn.answers; i++ {
			added = append(added, missing[i]...)
			reorder = reorder || moved[i] || missing[i] != nil
		}
		w.addResponse(start, turn.answers, reorder && rules.NoSplitResponse)

		var answers []int // the messages that are left, each without its orphans
		left := map[int]Message{}
		for i := turn.answers; i < turn.end; i++ {
			m, j := d.msgs[i], -1
			if m.has(BlockToolResult) {
				m = without(m, func(Block) bool { j++; return orphans[place{i, j}] })
			}
			if len(m.Blocks) > 0 || len(d.msgs[i].Blocks) == 0 {
				answers, left[i] = append(answers, i), m
			}
		}
		if reorder {
			w.addAnswers(answers, left, added)
		} else {
			for i := turn.answers; i < turn.end; i++ {
				if m, ok := left[i]; ok {
					w.keep(i, m)
				} else {
					w.omit(i)
				}
			}
		}
		start = turn.end
	}
	w.commit()
}

// addResponse adds the model messages from start to end, as one if merge.
func (w *rewrite) addResponse(start, end int, merge bool) {
	for i := start; i < end; i++ {
		if merge && i > start {
			w.merge(i)
		} else {
			w.keep(i, w.d.msgs[i])
		}
	}
}

// addAnswers adds a turn's results, those of added among them, before the rest
// of its messages. Results that shared a user message still do.
func (w *rewrite) addAnswers(order []int, messages map[int]Message, added []Block) {
	home := -1 // the user message that gathers results
	var gathered []Block
	for _, i := range order {
		m := messages[i]
		results, other := splitResults(m.Blocks)
		switch {
		case len(results) == 0 || !m.userSide():
			continue
		case m.Role == RoleTool && len(other) == 0:
			w.keep(i, m)
			m.Blocks = nil
		default:
			if home < 0 {
				home = i
			}
			gathered, m.Blocks = append(gathered, results...), other
			if i != home && len(other) == 0 {
				w.d.noteMerge(i, w.d.source(home))
			}
		}
		messages[i] = m
		if len(m.Blocks) == 0 && i != home {
			delete(messages, i)
		}
	}
	if home >= 0 {
		m := messages[home]
		m.Blocks = slices.Concat(gathered, added, m.Blocks)
		w.keep(home, m)
	} else {
		for _, b := range added {
			w.insert(Message{Role: RoleTool, Blocks: []Block{b}})
		}
	}
	for _, i := range order {
		if m, ok := messages[i]; ok && i != home {
			w.keep(i, m)
		}
	}
}

// lasting returns the messages that bear on later turns, and so have to outlast
// a cut: those with a setting that still holds, or with a call whose last result
// is yet to come.
func lasting(messages []Message, pairs []pair) []int {
	var found []int
	var settings setting.Tracker
	for i := range messages {
		for j := range messages[i].Blocks {
			switch b := &messages[i].Blocks[j]; {
			case b.Setting != "":
				settings.Set(b.Setting, i)
			case b.Kind == BlockToolCall:
				settings.Call(b.Name)
			case b.Kind == BlockOpaque && messages[i].Role == RoleSystem:
				found = append(found, i) // There is no knowing what would replace it.
			}
		}
	}
	paused := len(messages) // the first call that the provider is still running
	turn, spoke := openTurn(messages), lastSpoken(messages)
	for _, p := range pairs {
		switch {
		case p.open:
			found = append(found, p.call.msg)
		case p.server && p.result == nowhere && p.call.msg >= max(turn, spoke):
			paused = min(paused, p.call.msg)
		case p.server && p.result == nowhere && p.call.msg >= min(turn, spoke):
			found = append(found, p.call.msg)
		}
	}
	// Until the model speaks again, the calls that follow are that call's own.
	for i := paused; i < len(messages); i++ {
		found = append(found, i)
	}
	return append(found, settings.Holding()...)
}

// lastSpoken returns the index of the model's newest text or thinking, or 0.
func lastSpoken(messages []Message) int {
	for i := len(messages) - 1; i > 0; i-- {
		if m := &messages[i]; m.Role == RoleAssistant && (m.has(BlockText) || m.has(BlockThinking)) {
			return i
		}
	}
	return 0
}

// tied returns the blocks, by their message, that must come back when only the
// messages for which stays is true were to stay. A late result needs its call
// and the call's first result, and those need the last result, without which the
// call would seem open for ever. Only these blocks return, and not their rounds,
// which could tie in further calls without end.
func tied(messages []Message, pairs []pair, stays func(int) bool) map[int][]Block {
	type span struct {
		first, last place
		stays       bool
	}
	spans := map[place]span{} // by the call
	for _, p := range pairs {
		if p.late {
			spans[p.call] = span{}
		}
	}
	if len(spans) == 0 {
		return nil
	}
	for _, p := range slices.Backward(pairs) {
		if s, ok := spans[p.call]; ok {
			spans[p.call] = span{p.result, cmp.Or(s.last, p.result), s.stays || stays(p.call.msg) || stays(p.result.msg)}
		}
	}
	needed, blocks := map[place]bool{}, map[int][]Block{}
	for call, s := range spans {
		for _, at := range []place{call, s.first, s.last} {
			if s.stays && !stays(at.msg) {
				needed[at], blocks[at.msg] = true, nil
			}
		}
	}
	for i := range blocks {
		for j, b := range messages[i].Blocks {
			if needed[place{i, j}] {
				blocks[i] = append(blocks[i], b)
			}
		}
	}
	return blocks
}
