// ApplyStrategy, and what it asks of a strategy.

package winnow

import (
	"context"
	"errors"
	"fmt"
	"reflect"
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
	// It lets the process remember their cuts instead of replaying them all on
	// each request. For a plain struct s, fmt.Sprintf("%#v", s) serves. A Key of
	// that form which names another type was forwarded from a wrapped strategy,
	// and is ignored: append to it what the wrapper's own results depend on.
	Key string

	// Explicit says that the host chose Trigger or Target, so that a [Chain]
	// which cannot honour them warns.
	Explicit bool

	// Warnings go into the report.
	Warnings []string

	// Ahead, if set, is called at each request that makes no cut although the
	// history is past AheadAt, a share of the trigger. It is given what a cut would
	// get, so that slow work can start early, and must return at once. Of its
	// output, only Usage and Warnings are used.
	Ahead   func(ctx context.Context, in Input) Output
	AheadAt float64

	// Route, if set, is told of each result that ApplyStrategy itself clips, as
	// [Evict.Route] is of evictions.
	Route func(context.Context, Eviction) (Eviction, error)
}

// defaultTarget is the target of a strategy that is no [Planner].
const defaultTarget = 0.6

// PlanOf returns the plan of any strategy, checked, as [ApplyStrategy] sees it. A
// strategy that runs others calls it for each.
func PlanOf(s Strategy, opts Options) (Plan, error) {
	if s == nil {
		return Plan{}, errors.New("winnow: the strategy is nil")
	}
	planner, ok := s.(Planner)
	if !ok {
		return Plan{Trigger: 1, Target: defaultTarget}, nil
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
	p.Key = ownKey(p.Key, s)
	return p, nil
}

// ownKey returns key in the form Type{…}, so that no two types share one, or ""
// if key has that form for another type than that of s.
func ownKey(key string, s Strategy) string {
	own := strings.TrimPrefix(reflect.TypeOf(s).String(), "*")
	named, _, _ := strings.Cut(strings.TrimPrefix(key, "&"), "{")
	switch {
	case key == "":
		return ""
	case !strings.HasSuffix(key, "}") || !strings.Contains(named, ".") || strings.Contains(named, " "):
		return own + "{" + key + "}"
	case named == own:
		return key
	}
	return ""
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
