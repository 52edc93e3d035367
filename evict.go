// The strategy that shortens bulky blocks and keeps every message in place.

package winnow

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/names"
)

// Evict replaces bulky tool results, long call arguments and old images by
// pointers. Every message stays in place, and a pointer says what was there,
// how large it was, whether the call succeeded, and the reference by which an
// [Archive] gives it back.
//
// Retrieved passages and superseded results go first, and then what is worth
// least for its size. Active content goes only when nothing else can: that is
// what the last three responses or the user's words among them referred to, and
// the newest unresolved errors. Messages flagged Important are left whole.
type Evict struct {
	// Active replaces the test for active content. It is given winnow's own
	// verdict in e.Active, and no Pointer yet.
	Active func(e Eviction) bool

	// Exempt names the tools whose calls and results are never evicted.
	Exempt []string

	// Route is called for each block that is evicted and each result that is
	// clipped, and may change its Destination and its Pointer. This is the place
	// to write the content to a file or a ticket. An error fails the strategy,
	// after which [Auto] folds instead. Replay calls Route again for the same
	// Ref, so use a [State] with it.
	Route func(ctx context.Context, e Eviction) (Eviction, error)

	// Spare, if not zero, leaves work for the next strategy in a chain: active
	// content stays, and so does the best of the rest, up to this share of the
	// target in all.
	Spare float64

	// Trigger and Target are as in [Plan]. The defaults are 0.8, and five
	// eighths of Trigger.
	Trigger, Target float64
}

// Plan implements [Planner].
func (e Evict) Plan(Options) (Plan, error) {
	if !(e.Spare >= 0 && e.Spare <= 1) {
		return Plan{}, fmt.Errorf("winnow: Evict has Spare %v: want a share from 0 to 1", e.Spare)
	}
	p := shares(e.Trigger, e.Target, usualTrigger, usualTarget)
	p.Route = e.Route
	if e.Active == nil && e.Route == nil {
		p.Key = fmt.Sprintf("%#v", e)
	}
	return p, nil
}

// Reduce implements [Strategy].
func (e Evict) Reduce(ctx context.Context, in Input) (Output, error) {
	excess := in.Size(in.Messages) - aim(in)
	if excess <= 0 {
		return Output{Messages: in.Messages}, nil
	}
	in.Messages = slices.Clone(in.Messages)
	excess -= shedThinking(in)

	candidates := e.candidates(in)
	if e.Spare > 0 {
		bulky := 0
		for _, c := range candidates {
			bulky += c.tokens
		}
		excess = min(excess, bulky-int(e.Spare*float64(in.Target)))
	}
	ed := editor{messages: in.Messages}
	var leaving []candidate
	for _, c := range candidates {
		if c.worth > 0 && excess <= 0 || c.active && e.Spare > 0 {
			continue
		}
		// One huge result gives up its middle before it goes altogether.
		if keep := c.tokens - excess; c.worth > 0 && c.tokens > in.Target/3 && keep > in.Target/10 && c.block.Kind == BlockToolResult && len(c.block.Content) == 0 {
			c.reason = reasonTooLarge
			hint, outcome, err := c.routeClip(ctx, e.Route, in.Tools)
			if err != nil {
				return Output{}, err
			}
			*ed.block(c.place) = clipBlock(in.meter(), *c.block, keep-16, hint)
			in.Note(outcome, in.Messages[c.msg])
			excess = 0
			continue
		}
		leaving = append(leaving, c)
		excess -= c.tokens - pointerTokens(in, &c)
	}
	lists := listNames(in, leaving)
	for k := range leaving {
		if err := e.evict(ctx, in, &ed, &leaving[k], lists[k]); err != nil {
			return Output{}, err
		}
	}
	return Output{Messages: in.Messages}, nil
}

// candidates returns what the host lets go, in the order to let it go.
func (e Evict) candidates(in Input) []candidate {
	candidates := slices.DeleteFunc(findCandidates(in), func(c candidate) bool {
		return c.call != nil && slices.Contains(e.Exempt, c.call.Name) || pointerTokens(in, &c) >= c.tokens
	})
	for k := range candidates {
		if c := &candidates[k]; e.Active != nil {
			if c.active = e.Active(c.eviction()); c.active {
				c.worth = max(c.worth, 1e-9)
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return boolToInt(a.active) - boolToInt(b.active) })
	return candidates
}

// pointerTokens returns the most that will stand in a candidate's place, unless
// the host words the pointer.
func pointerTokens(in Input, c *candidate) int {
	const sampleRef = "a1b2c3d4e5f6"
	b := evictBlock(c.block, sampleRef, c.describe()+recallHint(in.Tools))
	return blockTokens(in, &b) + listTokens(in, c.tokens)
}

func (c *candidate) describe() string {
	switch b := c.block; {
	case b.Kind == BlockToolCall:
		return describeArguments(b)
	case b.Kind == BlockMedia:
		return mediaName(b.Media) + " was here."
	case b.isPassages():
		return "passages retrieved for this message were here."
	case c.call == nil:
		return describeResult(b, b.Name)
	case c.reason == reasonRerun:
		return describeResult(b, c.call.Name) + " The same call was made again later."
	default:
		return describeResult(b, c.call.Name)
	}
}

func (c *candidate) eviction() Eviction {
	e := Eviction{Ref: c.block.originalRef(), Block: *c.block, Tokens: c.tokens, Age: c.age, Active: c.active, Reason: c.reason, Destination: ToIndex}
	if c.active {
		e.Reason = "still in use, but nothing else could go"
	}
	if c.call != nil {
		e.Call = *c.call
		if c.block.Kind == BlockToolResult && names.RunsCommands(c.call.Name) {
			e.Destination = ToFile
		} else if !names.Reads(c.call.Name) {
			e.Destination = ToHistory
		}
	}
	return e
}

func (e Evict) evict(ctx context.Context, in Input, ed *editor, c *candidate, list []string) error {
	ev := c.eviction()
	if ev.Pointer = c.describe(); len(list) > 0 {
		ev.Pointer += mentions + strings.Join(list, ", ") + "."
	}
	// A clipped result was routed when it was whole, and says where it went.
	route := e.Route
	if clipped, ok := marker.ParseClipped(c.block.Text); ok {
		ev.Pointer, route = ev.Pointer+clipped.Hint, nil
	} else {
		ev.Pointer += recallHint(in.Tools)
	}
	ev, err := ev.routed(ctx, route)
	if err != nil {
		return err
	}
	*ed.block(c.place) = evictBlock(c.block, ev.Ref, ev.Pointer)
	in.Note(Outcome{Fate: Evicted, Reason: ev.Reason, Destination: ev.Destination}, in.Messages[c.msg])
	return nil
}

// routeClip offers the host a result that is about to be clipped. It returns
// what the model is to be told of where the whole is.
func (c *candidate) routeClip(ctx context.Context, route router, tools []Tool) (hint string, o Outcome, err error) {
	hint, o = recallHint(tools), Outcome{Fate: Clipped, Reason: c.reason}
	if _, again := marker.ParseClipped(c.block.Text); again || route == nil || c.block.Kind != BlockToolResult {
		return hint, o, nil
	}
	e := c.eviction()
	e.Reason, e.Pointer = c.reason, "The whole is "+c.describe()+hint
	e, err = e.routed(ctx, route)
	o.Destination = e.Destination
	return " " + clip.Line(e.Pointer, 600), o, err
}

// shedThinking removes the thinking of finished turns where the provider both
// bills for it and can do without it, and returns the tokens saved.
func shedThinking(in Input) int {
	saved := 0
	for i := range openTurn(in.Messages) {
		m := &in.Messages[i]
		if !in.Rules.ThinkingOptional || !m.has(BlockThinking) || m.onlyThinking() || m.Important || in.Required(*m) {
			continue
		}
		lean := without(*m, func(b Block) bool { return b.Kind == BlockThinking })
		if gain := in.Tokens(*m) - in.Tokens(lean); gain > 0 {
			*m, saved = lean, saved+gain
			in.Note(Outcome{Fate: Evicted, Reason: "the thinking of a finished turn", Destination: ToHistory}, lean)
		}
	}
	return saved
}
