// Package strategytest checks that a [winnow.Strategy] of your own keeps
// winnow's five guarantees:
//
//	func TestMyStrategy(t *testing.T) {
//		if err := strategytest.TestStrategy(t.Context(), MyStrategy{}); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// [winnow.ApplyStrategy] mends most of what a strategy can get wrong. The checks
// find the rest, and a failure opens with the name of the guarantee:
//
//   - Fits: a request is within the budget, or fails with a [winnow.FitError].
//     Any other error, or a panic, breaks this.
//   - Valid: the provider's rules hold, the newest message stays, and no
//     character is cut in two.
//   - Untouched: the caller's history is not changed, and one that is well short
//     of the trigger goes out as it came.
//   - Stable: between cuts each request opens with the one before, whether it is
//     made from the whole history, from the last result or with a
//     [winnow.State]. For that, Reduce must give the same output for the same
//     input, unless it calls a model, and then its [winnow.Plan] must have a
//     State. A strategy that runs once on the whole history is exempt.
//   - Accounted for: the report gives each message's fate, and each reference
//     that is sent leads to an original.
//
// Calls of Reduce overlap, so run the test with -race. Give a strategy that calls
// a model a stub in its place.
package strategytest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/script"
)

// conversations is how many TestStrategy makes up: a few for each provider.
const conversations = 44

// TestStrategy checks s on made-up conversations, under each provider's rules
// and at budgets of up to about 8,000 tokens. They have parallel, failed and
// open calls, thinking, images, settings, huge texts and broken pairs, and are
// the same on each run.
//
// The error names each guarantee that s breaks, with the shortest request that
// shows it. It is also an error if s changes nothing, since nothing was tested:
// for a strategy that acts only on your own tools, use [TestHistory].
func TestStrategy(ctx context.Context, s winnow.Strategy) error {
	var all findings
	for seed := range uint64(conversations) {
		history, opts := script.Conversation(seed)
		if err := all.check(ctx, s, history, opts); err != nil {
			return err
		}
	}
	if len(all.broken) == 0 && !all.acted {
		return fmt.Errorf("strategytest: %T changed nothing in %d conversations, so nothing was tested: give TestHistory one that it acts on", s, conversations)
	}
	return all.err()
}

// TestHistory is [TestStrategy] for a conversation of your own. It fits each
// request that history was once sent as, so give opts a budget that the history
// outgrows. It sets opts.State itself.
func TestHistory(ctx context.Context, s winnow.Strategy, history []winnow.Message, opts winnow.Options) error {
	var all findings
	if err := all.check(ctx, s, history, opts); err != nil {
		return err
	}
	return all.err()
}

// A guarantee is one of the five, in the order that they are reported in.
type guarantee int

const (
	fits guarantee = iota
	valid
	untouched
	stable
	accountedFor
)

func (g guarantee) String() string {
	return [...]string{"Fits", "Valid", "Untouched", "Stable", "Accounted for"}[g]
}

// A breach is a guarantee that did not hold for a request.
type breach struct {
	guarantee
	cause   string
	request []winnow.Message
	opts    winnow.Options
}

func (b breach) Error() string {
	return fmt.Sprintf("%s: %s\nModel %q, format %q, budget %d, history:%s",
		b.guarantee, b.cause, b.opts.Model, b.opts.Format, b.opts.Budget, script.Show(b.request...))
}

// findings is what the conversations so far have shown.
type findings struct {
	broken map[guarantee]breach // the one with the shortest request
	acted  bool                 // the strategy has changed a request
}

func (f *findings) add(b breach) {
	if old, ok := f.broken[b.guarantee]; ok && len(old.request) <= len(b.request) {
		return
	}
	if f.broken == nil {
		f.broken = map[guarantee]breach{}
	}
	f.broken[b.guarantee] = b
}

func (f *findings) err() error {
	var errs []error
	for _, g := range slices.Sorted(maps.Keys(f.broken)) {
		errs = append(errs, f.broken[g])
	}
	return errors.Join(errs...)
}
