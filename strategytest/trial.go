package strategytest

// This file takes a strategy through one conversation, in each way that a host
// may call it, and compares the ways.

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/script"
)

// A trial is one strategy on one conversation.
type trial struct {
	*findings
	ctx      context.Context
	strategy winnow.Strategy
	plan     winnow.Plan
	opts     winnow.Options
	rules    winnow.Rules

	request []winnow.Message // the part of the history that is being fitted
	failed  bool
}

// check adds what a conversation shows. Its error says that none could be run.
func (f *findings) check(ctx context.Context, s winnow.Strategy, history []winnow.Message, opts winnow.Options) error {
	opts.State = nil
	// An empty history finds the faults of the options and of the plan.
	if _, err := winnow.ApplyStrategy(ctx, s, nil, opts); err != nil && !isUnfit(err) {
		return fmt.Errorf("strategytest: %w", err)
	}
	resolved, _ := opts.Resolved() // which has just passed, as has Plan
	plan, _ := winnow.PlanOf(s, resolved)
	t := &trial{findings: f, ctx: ctx, strategy: s, plan: plan, opts: opts, rules: opts.ProviderRules()}
	t.run(history)
	return ctx.Err()
}

func isUnfit(err error) bool { return errors.As(err, new(*winnow.FitError)) }

// expect records a breach unless ok. Only a trial's first counts, since the
// others may follow from it.
func (t *trial) expect(ok bool, g guarantee, format string, args ...any) {
	if !ok && !t.failed {
		t.failed = true
		t.add(breach{g, fmt.Sprintf(format, args...), t.request, t.opts})
	}
}

// A fitting is the answer to one request.
type fitting struct {
	winnow.Result
	err error
}

// same reports whether the provider would get the same from both, or nothing.
func (f fitting) same(other fitting) bool {
	if f.err != nil || other.err != nil {
		return f.err != nil && other.err != nil
	}
	return script.Equal(f.Messages, other.Messages)
}

// expectSame records a breach of Stable, with the first messages that differ,
// unless both would send the same.
func (t *trial) expectSame(want, got fitting, cause string) {
	if want.same(got) {
		return
	}
	i := 0
	for i < min(len(want.Messages), len(got.Messages)) && want.Messages[i].Equal(got.Messages[i]) {
		i++
	}
	show := func(f fitting) string {
		if f.err != nil {
			return " " + f.err.Error()
		}
		return script.Show(f.Messages[i:min(i+1, len(f.Messages))]...)
	}
	t.expect(false, stable, "%s\nAt message %d, one request has:%s\nand the other:%s", cause, i, show(want), show(got))
}

func (t *trial) fit(s winnow.Strategy, history []winnow.Message, state *winnow.State) (f fitting) {
	defer func() {
		if p := recover(); p != nil {
			f.err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	opts := t.opts
	opts.State = state
	f.Result, f.err = winnow.ApplyStrategy(t.ctx, s, history, opts)
	return f
}

// run fits each request of history in turn, until one breaks a guarantee or
// cannot fit.
func (t *trial) run(history []winnow.Message) {
	once := t.plan.Trigger == 0 || t.plan.Trigger == t.plan.Target
	replayed := !once && t.plan.State == nil
	state := new(winnow.State)
	var previous fitting
	for _, n := range script.Requests(history) {
		fedBack := slices.Concat(previous.Messages, history[len(t.request):n])
		t.request = history[:n]
		given := clone(t.request)
		now := t.fit(t.strategy, given, state)
		t.checkRequest(given, now)
		if !t.acted && now.Report.Cut {
			t.acted = !now.same(t.fit(idle(t.plan), t.request, nil))
		}
		t.expect(now.Report.Usage.Calls == 0 || t.plan.State != nil, stable,
			"it calls a model, but its Plan has no State, so each request would pay for past cuts again; a strategy that wraps another must forward its Plan")
		if !once && now.err == nil {
			t.expect(now.Report.Cut || len(now.Report.Repairs) > 0 || script.OpensWith(now.Messages, previous.Messages), stable,
				"no cut is reported, but the request does not open with the one before")
		}
		if replayed && !t.failed {
			t.checkReplay(now, fedBack)
		}
		if t.failed || now.err != nil {
			return
		}
		previous = now
	}
}

func clone(messages []winnow.Message) []winnow.Message {
	out := make([]winnow.Message, len(messages))
	for i, m := range messages {
		out[i] = m.Clone()
	}
	return out
}

// idle is a strategy that changes nothing, and so shows what ApplyStrategy does
// by itself.
type idle winnow.Plan

func (p idle) Plan(winnow.Options) (winnow.Plan, error) {
	return winnow.Plan{Trigger: p.Trigger, Target: p.Target}, nil
}

func (idle) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	return winnow.Output{Messages: in.Messages}, nil
}

// keyless is a strategy without its Plan.Key, so that the process remembers none
// of its cuts.
type keyless struct{ winnow.Planner }

func (k keyless) Plan(opts winnow.Options) (winnow.Plan, error) {
	p, err := k.Planner.Plan(opts)
	p.Key = ""
	return p, err
}

// checkReplay checks that a host with no State gets the request that one with a
// State got. A new process, which makes every cut again, is tried at each cut.
func (t *trial) checkReplay(want fitting, fedBack []winnow.Message) {
	const hint = "Reduce must depend on its Input alone, and not on a clock, chance, the order of a map or what it saw before"
	var afresh [2]fitting
	if want.Report.Cut {
		s := t.strategy
		if planner, ok := s.(winnow.Planner); ok {
			s = keyless{planner}
		}
		var overlapping sync.WaitGroup
		for i := range afresh {
			overlapping.Go(func() { afresh[i] = t.fit(s, t.request, nil) })
		}
		overlapping.Wait()
		for _, got := range afresh {
			t.expectSame(want, got, "the same history gave different requests: "+hint)
		}
	}
	if t.plan.Key != "" {
		t.expectSame(want, t.fit(t.strategy, t.request, nil), fmt.Sprintf(
			"the cuts that are remembered under its Plan.Key, %q, are not those that it makes: strategies that reduce differently need different keys", t.plan.Key))
	}
	t.expectSame(want, t.fit(t.strategy, fedBack, nil), "feeding the last result back gave another request than the whole history: "+hint)
}
