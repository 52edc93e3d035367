package winnow

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/marker"
)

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
