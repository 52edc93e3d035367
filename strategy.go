package winnow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// ApplyStrategy returns the history to send. Call it before each request, with
// the whole history or with its last result plus what is new. Either gives the
// same request, but an [Archive] needs the whole.
//
// Whatever the strategy does, a result with a nil error fits the budget and
// obeys the provider's rules; the newest round and the user's newest request
// are in it; and until the next cut, each result opens with the one before.
// The history is never changed, and the report accounts for each message.
//
// With an error, Result.Messages is the history. The error is a [*FitError] if
// the strategy cannot reach the budget, and wraps [ErrSummary] if a summary
// failed. No harsher strategy follows unless it is in a [Chain].
func ApplyStrategy(ctx context.Context, s Strategy, history []Message, opts Options) (Result, error) {
	start := time.Now()
	res, err := apply(ctx, s, history, opts)
	res.Report.Elapsed = time.Since(start)
	return res, err
}

func apply(ctx context.Context, s Strategy, history []Message, opts Options) (Result, error) {
	e, err := newEngine(s, history, opts)
	if err != nil {
		return Result{Messages: history, Report: Report{Model: opts.Model, Outcomes: allKept(len(history))}}, err
	}
	w, err := e.run(ctx)
	if err != nil {
		return e.failure(), err
	}
	return e.result(w), nil
}

// A Strategy makes a history smaller, once. [ApplyStrategy] decides when, keeps
// the cut in place from one request to the next, and makes the output valid.
//
// Reduce returns the messages to keep, aiming for in.Target tokens. It owns
// in.Messages and may edit them. It may leave messages out, shorten their text,
// results and arguments, and add messages of text. ApplyStrategy then restores
// their order, drops rounds that are no longer whole, brings back what is
// [Input.Required], undoes edits that a provider would refuse, and moves added
// messages ahead of the user's newest request. Falling short of the target is
// no error.
//
// Past cuts are replayed on each request, so Reduce must give the same output
// for the same input, and calls may overlap. One that calls a model must say so
// through [Planner], and one that wraps another must forward its Plan.
type Strategy interface {
	Reduce(ctx context.Context, in Input) (Output, error)
}

// A Planner is a [Strategy] that says when it runs. Any other strategy runs
// when the history reaches the budget, and has a target of 60%.
type Planner interface {
	Strategy

	// Plan is called once for each request, with [Options.Resolved] options. It
	// is the one place where a strategy sees them.
	Plan(opts Options) (Plan, error)
}

// Plan says when a strategy runs, and how deep it cuts.
type Plan struct {
	// Trigger and Target are shares of the room that the system prompt and the
	// tools leave. The strategy runs when the history passes Trigger, and aims
	// for Target.
	//
	// With a Trigger of zero it runs on every request, and if Target is zero
	// too it needs no budget. Such a strategy, and one whose Trigger equals its
	// Target, runs once on the whole history and promises no stable prefix.
	Trigger, Target float64

	// State is set by a strategy that calls a model. Its past cuts are never
	// replayed: they are recorded in [Options.State] or, without one, here.
	State *State

	// Key, if not empty, is the same for any two strategies that reduce alike.
	// It lets the process remember their cuts instead of replaying them.
	Key string

	// Route, if set, is told of each result that ApplyStrategy itself clips, as
	// [Evict.Route] is of evictions.
	Route func(context.Context, Eviction) (Eviction, error)
}

// shares returns a plan with the caller's shares, or else the default ones.
func shares(trigger, target, defaultTrigger, defaultTarget float64) Plan {
	if trigger == 0 {
		trigger = max(defaultTrigger, target)
	}
	if target == 0 {
		target = trigger * defaultTarget / defaultTrigger
	}
	return Plan{Trigger: trigger, Target: target}
}

func planOf(s Strategy, opts Options) (Plan, error) {
	if s == nil {
		return Plan{}, errors.New("winnow: the strategy is nil")
	}
	planner, ok := s.(Planner)
	if !ok {
		return Plan{Trigger: 1, Target: 0.6}, nil
	}
	p, err := planner.Plan(opts)
	if err != nil {
		return p, err
	}
	always := p.Trigger == 0 && p.Target >= 0 && p.Target <= 1
	triggered := p.Target > 0 && p.Target <= p.Trigger && p.Trigger <= 1
	if !always && !triggered {
		return p, fmt.Errorf("winnow: %T has the trigger %v and the target %v: want 0 < target <= trigger <= 1", s, p.Trigger, p.Target)
	}
	return p, nil
}

// Output is what a [Strategy] made.
type Output struct {
	// Messages is what stays, without the system prompt.
	Messages []Message

	// Clear asks for no messages at all, not even those that are required.
	Clear bool

	// Usage is what calls to a model cost. It is reported with an error too.
	Usage Usage

	// Warnings go into the report.
	Warnings []string
}

// Chain is a strategy that tries several, least lossy first. Each gets the
// output of the one before, and runs only if that fell short of the target or
// failed. The failure of any but the last is a warning in the report. A chain
// has the trigger and the target of its first strategy.
type Chain []Strategy

// Plan implements [Planner].
func (c Chain) Plan(opts Options) (Plan, error) {
	if len(c) == 0 {
		return Plan{}, errors.New("winnow: the chain is empty")
	}
	var plan Plan
	var keys []string
	for i, s := range c {
		p, err := planOf(s, opts)
		switch {
		case err != nil:
			return p, err
		case i == 0:
			plan = p
		case plan.Target == 0 && p.Target > 0:
			plan.Target = 1
		}
		if plan.State == nil {
			plan.State = p.State
		}
		if plan.Route == nil {
			plan.Route = p.Route
		}
		if p.Key != "" {
			keys = append(keys, p.Key)
		}
	}
	if plan.Key = ""; len(keys) == len(c) {
		plan.Key = "chain(" + strings.Join(keys, ", ") + ")"
	}
	return plan, nil
}

// Reduce implements [Strategy].
func (c Chain) Reduce(ctx context.Context, in Input) (Output, error) {
	var all Output
	for i, s := range c {
		out, err := s.Reduce(ctx, in)
		all.Usage.add(out.Usage)
		all.Warnings = append(all.Warnings, out.Warnings...)
		if err != nil {
			if i == len(c)-1 || ctx.Err() != nil {
				return all, err
			}
			all.Warnings = append(all.Warnings, fmt.Sprintf("%v; %T took over", err, c[i+1]))
			continue
		}
		all.Clear, in.Messages = out.Clear, out.Messages
		if out.Clear || i == len(c)-1 || in.Size(in.Messages) <= in.Target {
			break
		}
	}
	all.Messages = in.Messages
	return all, nil
}

// builtIn reports whether s is known to leave its input as it is, which spares
// a deep copy.
func builtIn(s Strategy) bool {
	switch s := s.(type) {
	case Truncate, TokenWindow, SlidingWindow, Selective, Evict, Fold, *Compaction, Auto:
		return true
	case Chain:
		for _, link := range s {
			if !builtIn(link) {
				return false
			}
		}
		return true
	}
	return false
}
