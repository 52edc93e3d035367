package winnow

import (
	"context"
	"math"
)

// Auto uses the least lossy strategy that fits. It evicts, then summarises if
// it has a Compaction, then folds, then clips, and so reaches any budget that
// can be reached. If the summary fails it folds, with a warning in the report,
// and that cut stands.
//
// It cuts at [Options.Budget] or, without one, at the model's effective window:
// see [ForModel]. The zero value is ready for use.
type Auto struct {
	// Evict holds the host's hooks for eviction. Its Spare, Trigger and Target
	// are not used.
	Evict Evict

	// Compaction, if not nil, summarises before anything is folded. Make it
	// once, outside the loop: it remembers its summaries.
	Compaction *Compaction

	// Trigger and Target are as in [Plan]. The defaults are as above, and 65% of
	// Trigger.
	Trigger, Target float64
}

// Plan implements [Planner].
func (a Auto) Plan(opts Options) (Plan, error) { return a.chain(opts).Plan(opts) }

// Reduce implements [Strategy].
func (a Auto) Reduce(ctx context.Context, in Input) (Output, error) {
	return a.chain(Options{}).Reduce(ctx, in)
}

// chain returns what Auto does under resolved options.
func (a Auto) chain(opts Options) Chain {
	trigger := 1.0
	if opts.Budget == 0 && opts.Window > opts.Reserve {
		trigger = min(effectiveWindow(opts.Window)/float64(opts.Window-opts.Reserve), 1)
	}
	plan := shares(a.Trigger, a.Target, trigger, trigger*0.65)
	first, last := a.Evict, a.Evict
	first.Trigger, first.Target, first.Spare = plan.Trigger, plan.Target, 0.5
	last.Trigger, last.Target, last.Spare = 0, 0, 0
	if a.Compaction == nil {
		return Chain{first, Fold{SkipActive: true}, last, Fold{}}
	}
	// A summary costs a call and loses more, so eviction goes further first.
	first.Spare = 0.15
	return Chain{first, a.Compaction, Fold{SkipActive: true}, last, Fold{}}
}

// effectiveWindow returns the tokens of an advertised window that a model can
// be trusted to use well.
func effectiveWindow(window int) float64 {
	share := 0.8 - 0.1*math.Log2(float64(window)/128_000)
	return float64(window) * min(max(share, 0.5), 0.8)
}

// ForModel returns the concrete strategy for a model's effective window. That
// is 80% of an advertised window of up to 128,000 tokens, and ten points less
// for each doubling, down to 50%: a larger window keeps more before it cuts,
// but not in proportion. The strategy holds shares and no window, so apply it
// with the same [Options.Model]. The error wraps [ErrUnknownModel] if the window
// is not known.
func ForModel(model string) (Strategy, error) { return Resolve(Auto{}, Options{Model: model}) }

// Resolve returns the [Chain] that an [Auto] is under these options. Any other
// strategy is returned as it is.
func Resolve(s Strategy, opts Options) (Strategy, error) {
	if p, ok := s.(*Auto); ok && p != nil {
		s = *p
	}
	a, ok := s.(Auto)
	if !ok {
		return s, nil
	}
	opts, err := opts.Resolved()
	if err != nil {
		return nil, err
	}
	return a.chain(opts), nil
}
