package winnowhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/flight"
	"github.com/winnow/winnow/internal/models"
)

// noBudget is a budget, in tokens, that no history reaches.
const noBudget = math.MaxInt32 / 4

// An attempt is a body to send.
type attempt struct {
	winnow.Result
	options winnow.Options
	body    []byte
	size    int // of the body, before it is compressed

	// unfit says why the body is the request's own, unchanged.
	unfit error

	// misconfigured says that this is a fault of the options, and so the same
	// for every conversation.
	misconfigured bool
}

// options returns the host's options, lowered to the limits that have been
// learned, and with no cut forced.
func (x *exchange) options() winnow.Options {
	o := x.given
	o.ForceCut, o.Compact = false, false
	if o.State == nil && x.conversation.Session == nil {
		o.State = x.lesson.state
	}
	o.Limits = lowerMedia(o.Limits, x.lesson.media)
	return x.limit().apply(o)
}

// check returns the reason, if any, why nothing can be fitted with o.
func (x *exchange) check(o winnow.Options) error {
	if _, err := o.Resolved(); err != nil {
		return err
	}
	if model := models.Lookup(o.Model); o.Window == 0 && o.Budget == 0 && model.Window > 0 && !model.KnownAt(x.req.URL.Hostname()) {
		return fmt.Errorf("%w: the window of %q is not known on this server, so give a window or a budget", winnow.ErrUnknownModel, o.Model)
	}
	return nil
}

// repairs reports whether a history that needs no cut is to be repaired.
func (x *exchange) repairs() bool { return x.repairing || x.lesson.repair }

// fit makes an attempt. Its error is one that the provider cannot judge.
func (x *exchange) fit(o winnow.Options) (*attempt, error) {
	a := &attempt{options: o, body: x.raw, size: len(x.plain), unfit: x.check(o)}
	history, session := x.decoded.Messages, x.conversation.Session
	strategy := x.transport.Strategy
	if strategy == nil {
		strategy = winnow.Auto{}
	}
	if errors.Is(a.unfit, winnow.ErrUnknownModel) && x.repairs() {
		a.unfit, strategy, o.Budget = nil, winnow.Truncate{}, noBudget // A repair needs no window.
	}
	a.misconfigured = a.unfit != nil

	var err error
	ctx := flight.WithScope(x.ctx, x.transport.memory.summaryScope(x.account))
	switch {
	case a.unfit == nil && session == nil:
		a.Result, err = winnow.ApplyStrategy(ctx, strategy, history, o)
	case a.unfit == nil:
		a.Result, err = session.Fit(ctx, strategy, history, o)
	case session != nil:
		err = session.Sync(x.ctx, history)
	}
	switch {
	case x.ctx.Err() != nil:
		return nil, context.Cause(x.ctx)
	case errors.As(err, new(*winnow.FitError)), errors.Is(err, winnow.ErrSummary):
		a.unfit = err
	case err != nil:
		return nil, fmt.Errorf("winnowhttp: %w", err)
	case a.unfit == nil:
		a.unfit = x.encode(a)
	}
	x.unfit = a.unfit
	if a.unfit != nil {
		a.Messages, a.Report.Model = history, o.Model
		a.Report.Warnings = append(a.Report.Warnings, unchanged(a.unfit))
	}
	return a, nil
}

// encode gives an attempt its body. Providers add features faster than we add
// rules, so a history that needs no cut is not repaired unasked.
func (x *exchange) encode(a *attempt) error {
	r := a.Report
	needsCut := r.Reduced || r.Budget > 0 && r.Before > r.Budget
	if !needsCut && !x.repairs() && !a.options.ProviderRules().Strict {
		// Beside a repair, the host's marks and ours might add up to too many.
		marking := a.options.CacheMarks && (len(r.Repairs) == 0 || !x.hasCacheMarks())
		a.undoRepairs(x.decoded.Messages, marking)
		if !marking {
			return nil
		}
	}
	body, err := x.decoded.Encode(a.Messages)
	if err == nil && !bytes.Equal(body, x.plain) {
		a.body, a.size = compress(contentEncoding(x.req.Header), body), len(body)
	}
	return err
}

// undoRepairs makes the attempt's result the history as it came, but for the
// cache marks on messages that needed no repair, if keepMarks is set.
func (a *attempt) undoRepairs(history []winnow.Message, keepMarks bool) {
	fitted, r := a.Messages, &a.Report
	a.Messages = history
	if keepMarks {
		a.Messages = slices.Clone(history)
	}
	for i, outcome := range r.Outcomes {
		if keepMarks && outcome.At >= 0 && fitted[outcome.At].Equal(history[i]) {
			a.Messages[i] = fitted[outcome.At]
		}
		r.Outcomes[i] = winnow.Outcome{Fate: winnow.Kept, At: i}
	}
	r.After, r.Repairs = r.Before, nil
}

// hasKey reports whether any object in the request's body may have the key.
// Inside a text, the quotes would be escaped.
func (x *exchange) hasKey(key string) bool { return bytes.Contains(x.plain, []byte(`"`+key+`"`)) }

func (x *exchange) hasCacheMarks() bool { return x.api.cacheMark != "" && x.hasKey(x.api.cacheMark) }
