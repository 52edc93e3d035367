// The strategy that replaces old rounds by a ledger.

package winnow

import (
	"context"
	"fmt"
	"slices"
)

// Fold replaces the oldest rounds by one ledger, and needs no model. The ledger
// holds the user's words verbatim, flagged messages, the files that were
// changed, the newest commands and the names that were used. It takes at most
// two fifths of the room. When it is full, long messages are clipped and then
// the oldest go; the task and standing rules go last. Its reference recalls all
// that it stands for.
type Fold struct {
	// SkipActive leaves in place the last three responses, and the rounds that
	// hold bulky content: after an [Evict], those that it chose to keep.
	SkipActive bool

	// Trigger and Target are as in [Plan]. The defaults are 0.8, and five
	// eighths of Trigger.
	Trigger, Target float64
}

// Plan implements [Planner].
func (f Fold) Plan(Options) (Plan, error) {
	p := shares(f.Trigger, f.Target, usualTrigger, usualTarget)
	p.Key = fmt.Sprintf("%#v", f)
	return p, nil
}

// Reduce implements [Strategy].
func (f Fold) Reduce(_ context.Context, in Input) (Output, error) {
	goal, size := aim(in), in.Size(in.Messages)
	if size <= goal {
		return Output{Messages: in.Messages}, nil
	}
	rounds := Rounds(in.Messages)
	foldable := f.foldable(in, rounds)
	// The ledger's size is known only once it is written, so this takes a few
	// passes, each of which folds what the last fell short by.
	// The first takes in any earlier ledger, so that a view has only one.
	out := in.Messages
	n := max(slices.IndexFunc(foldable, func(r int) bool { return rounds[r][0].isDigest() }), 0)
	for pass := 1; size > goal && n < len(foldable); pass++ {
		// Folding a little more than is needed allows for the ledger's growth.
		for short := (size-goal)*max(pass/2, 1) + goal/50; n < len(foldable); {
			round := rounds[foldable[n]]
			if n++; !round[0].isDigest() {
				if short -= in.Tokens(round...); round[0].opensTurn() {
					short += min(in.Tokens(round...), longEntry/4) // The ledger keeps the user's words.
				}
				if short <= 0 {
					break
				}
			}
		}
		out = fold(in, rounds, foldable[:n])
		size = in.Size(out)
	}
	if size >= in.Size(in.Messages) {
		return Output{Messages: in.Messages}, nil
	}
	outcome := Outcome{Fate: Folded, Reason: "among the oldest rounds"}
	if !slices.ContainsFunc(out, func(m Message) bool { return m.isDigest() }) {
		outcome = Outcome{Fate: Dropped, Reason: "among the oldest rounds, with no room for a ledger"}
	}
	for _, r := range foldable[:n] {
		in.Note(outcome, rounds[r]...)
	}
	return Output{Messages: out}, nil
}

// foldable returns the indexes of the rounds that may be folded.
func (f Fold) foldable(in Input, rounds [][]Message) []int {
	var found []int
	responses := 0
	for r, round := range slices.Backward(rounds) {
		spared := f.SkipActive && !round[0].isDigest() && (responses < recentTurns || holdsBulk(in, round))
		if !spared && !in.Required(round[0]) && r < len(rounds)-1 {
			found = append(found, r)
		}
		if round[0].Role == RoleAssistant && !round[0].isFiller() {
			responses++
		}
	}
	slices.Reverse(found)
	return found
}

func holdsBulk(in Input, round []Message) bool {
	for i := range round {
		for j := range round[i].Blocks {
			if b := &round[i].Blocks[j]; evictable(&round[i], b, false) && blockTokens(in, b) >= 3*bulk(in) {
				return true
			}
		}
	}
	return false
}

// fold returns the rounds with a ledger in place of the chosen ones.
func fold(in Input, rounds [][]Message, chosen []int) []Message {
	var s scribe
	var stays []Message
	task, request := in.Task(), in.Request()
	start, afterRequest, midRequest, overtakes := 0, 0, false, false
	for r, round := range rounds {
		if len(chosen) > 0 && chosen[0] == r {
			s.round(round, task-start)
			chosen = chosen[1:]
			midRequest = midRequest || request >= 0 && start > request
			overtakes = overtakes || anyHas(stays, BlockToolResult)
		} else if stays = append(stays, round...); start == request && len(stays) == 1 {
			afterRequest = 1
		}
		start += len(round)
	}
	const frame = 80 // about the tokens of the ledger's opening and its seam
	most, ref := digestRoom(in), rangeRef(in.Messages)
	for room := min(in.Limit*2/5, most) - frame; room >= 0 && ref != ""; room -= room/8 + 8 {
		l := s.ledger(in, room, stays)
		l.ref, l.midRequest, l.overtakes = ref, midRequest, overtakes && len(l.files) > 0
		m := User(l.text(in.Tools))
		if s.task() != nil && !m.holdsTask() {
			break
		}
		if in.Size([]Message{m})-in.Size(nil) > most {
			continue
		}
		// Earlier requests go before the live one, which the model must not lose
		// among them. Steps taken for it alone read better after it.
		if slices.ContainsFunc(l.entries, func(e ledgerEntry) bool { return e.kind != entryNoted && e.kind != entryOutput }) {
			afterRequest = 0
		}
		return slices.Insert(stays, afterRequest, m)
	}
	// With no room for a ledger, there may still be some for the task by itself.
	if s.task() != nil {
		return slices.Concat(keptTask(in), stays)
	}
	return stays
}
