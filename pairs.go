// Calls and their results: pairing them, the rounds that they make, and mending them.

package winnow

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/marker"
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
// calls.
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
func Rounds(messages []Message) [][]Message {
	bounds := roundBounds(messages, pairUp(messages))
	rounds := make([][]Message, len(bounds)-1)
	for r := range rounds {
		rounds[r] = messages[bounds[r]:bounds[r+1]:bounds[r+1]]
	}
	return rounds
}

// RepairPairs returns messages in which every call has its result. A call with
// none gets an error result that says so, a result that came after the user's
// next words moves up, and one with no call goes. It does not change messages.
func RepairPairs(messages []Message) ([]Message, []Problem) {
	d := draft{msgs: messages}
	d.repairPairs(Rules{})
	return d.msgs, d.problems
}

// pair is a call and its result, either of which may be nowhere.
type pair struct {
	call, result place
	server       bool // the provider ran the call
}

func (p pair) whole() bool { return p.call != nowhere && p.result != nowhere }

// pairUp returns the pairs in messages, in the order of their first block.
func pairUp(messages []Message) []pair {
	p := pairer{messages: messages, pairs: make([]pair, 0, len(messages)/2)}
	for i := range messages {
		m := &messages[i]
		if opensResponse(messages, i) {
			p.closeResponse()
		}
		for j := range m.Blocks {
			b, here := &m.Blocks[j], place{i, j}
			switch {
			case b.Kind == BlockToolCall && m.Role == RoleAssistant:
				p.pairs = append(p.pairs, pair{call: here, result: nowhere})
			case b.Kind == BlockToolResult && m.userSide():
				p.answer(b, here)
			case b.Kind == BlockOpaque && b.CallID != "":
				p.serve(b, here)
			}
		}
	}
	return p.pairs
}

// opensResponse reports whether messages[i] is the first of a model's turn.
func opensResponse(messages []Message, i int) bool {
	return messages[i].Role == RoleAssistant && (i == 0 || messages[i-1].Role != RoleAssistant)
}

// callKey is what a result finds its call by: the id, or else the name.
type callKey struct {
	id, name string
	server   bool
}

// A pairer matches results to calls. Results that come in the order of their
// calls, as nearly all do, need no index.
type pairer struct {
	messages []Message
	pairs    []pair
	next     int               // the newest response has no open call before this pair
	indexed  int               // nor any that open lacks before this one
	open     map[callKey][]int // open calls of the newest response
	older    map[callKey]int   // open calls of earlier ones, and the provider's own
}

func (p *pairer) block(at place) *Block { return &p.messages[at.msg].Blocks[at.block] }

func (p *pairer) isOpen(k int) bool { return p.pairs[k].result == nowhere && !p.pairs[k].server }

func (p *pairer) remember(key callKey, k int) {
	if p.older == nil {
		p.older = map[callKey]int{}
	}
	p.older[key] = k
}

func (p *pairer) closeResponse() {
	for k := p.next; k < len(p.pairs); k++ {
		if p.isOpen(k) {
			p.remember(callKey{id: p.block(p.pairs[k].call).CallID}, k)
		}
	}
	p.next, p.open = len(p.pairs), nil
}

func (p *pairer) answer(result *Block, at place) {
	if k, ok := p.find(result); ok {
		p.pairs[k].result = at
	} else {
		p.pairs = append(p.pairs, pair{call: nowhere, result: at})
	}
}

func (p *pairer) find(result *Block) (int, bool) {
	for p.next < len(p.pairs) && !p.isOpen(p.next) {
		p.next++
	}
	if p.next < len(p.pairs) {
		call := p.block(p.pairs[p.next].call)
		if call.CallID == result.CallID && (call.CallID != "" || call.Name == result.Name) {
			return p.next, true
		}
		if k, ok := p.findOpen(result); ok {
			return k, true
		}
	}
	k, ok := p.older[callKey{id: result.CallID}]
	return k, ok && result.CallID != "" && p.isOpen(k)
}

// findOpen matches by id, or by name where either block lacks an id.
func (p *pairer) findOpen(result *Block) (int, bool) {
	if p.open == nil {
		p.open = map[callKey][]int{}
	}
	for p.indexed = max(p.indexed, p.next); p.indexed < len(p.pairs); p.indexed++ {
		if p.isOpen(p.indexed) {
			call := p.block(p.pairs[p.indexed].call)
			for _, key := range []callKey{{id: call.CallID}, {name: call.Name}} {
				p.open[key] = append(p.open[key], p.indexed)
			}
		}
	}
	if result.CallID != "" {
		if k, ok := p.firstOpen(callKey{id: result.CallID}); ok {
			return k, true
		}
	}
	k, ok := p.firstOpen(callKey{name: result.Name})
	return k, ok && (result.CallID == "" || p.block(p.pairs[k].call).CallID == "")
}

func (p *pairer) firstOpen(key callKey) (int, bool) {
	queue := p.open[key]
	for len(queue) > 0 && !p.isOpen(queue[0]) {
		queue = queue[1:]
	}
	p.open[key] = queue
	if len(queue) == 0 {
		return 0, false
	}
	return queue[0], true
}

// serve pairs the blocks of a call that the provider runs. Its result can come
// a response later, which makes one round of the two.
func (p *pairer) serve(b *Block, at place) {
	key := callKey{id: b.CallID, server: true}
	if b.Name != "" {
		p.remember(key, len(p.pairs))
		p.pairs = append(p.pairs, pair{call: at, result: nowhere, server: true})
	} else if k, ok := p.older[key]; ok {
		p.pairs[k].result = at
		delete(p.older, key)
	}
}

// roundBounds returns the index at which each round starts, then len(messages).
func roundBounds(messages []Message, pairs []pair) []int {
	bounds := make([]int, 0, len(messages)+1)
	reach := -1 // the last result of any call so far
	for i := range messages {
		if i > reach && (messages[i].Role != RoleAssistant || opensResponse(messages, i)) {
			bounds = append(bounds, i)
		}
		for ; len(pairs) > 0 && pairs[0].call.msg <= i; pairs = pairs[1:] {
			if pairs[0].whole() {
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
		if p.server {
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
			if gathered, m.Blocks = append(gathered, results...), other; i != home && len(other) == 0 {
				w.d.noteMerge(i, w.d.source(home))
			}
		}
		if messages[i] = m; len(m.Blocks) == 0 && i != home {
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

// lasting returns the messages that bear on all later turns, and so have to
// outlast any cut.
func lasting(messages []Message, _ []pair) []int {
	var found []int
	for i := range messages {
		if m := &messages[i]; m.Role == RoleSystem && m.has(BlockOpaque) {
			found = append(found, i)
		}
	}
	return found
}
