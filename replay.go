package winnow

import (
	"context"
	"errors"
	"slices"

	"github.com/winnow/winnow/internal/marker"
)

// patience is the number of requests in a row that may fail to fit before
// replay stops trying at each. It keeps a hopeless history linear in time.
const patience = 32

// A walker is a view as it grows from request to request.
type walker struct {
	view
	tally
	level int // of the last request
	floor int // the size that the last attempt to cut left

	failures int // requests in a row that could not be made to fit
	retryAt  int // the size at which to try again, once patience has run out

	ids idSet // in use, under strict rules

	// last is the view that the newest cut made, and covers is how many of the
	// source's messages it stands for. covers is 0 if no cut was made.
	last    view
	covers  int
	unsaved bool // that cut is not on record
}

func (e *engine) newWalker() *walker { return &walker{tally: e.newTally()} }

// push appends whole rounds to the walker's view.
func (e *engine) push(w *walker, more view) {
	if e.rules.Strict {
		more = more.clone()
		w.ids.rename(more.msgs)
		more.costs = e.meter.costs(more.msgs)
	}
	w.extend(more)
	for i := range more.msgs {
		w.tally.add(&more.msgs[i], more.costs[i])
	}
}

// run brings a view up to the present request.
func (e *engine) run(ctx context.Context) (*walker, error) {
	if e.room < 0 {
		return nil, e.fitError(0)
	}
	points := []int{len(e.source.msgs)}
	if !e.plan.once() && e.plan.State == nil {
		points = e.requestPoints(e.source.msgs)
	}
	log := e.openLog(points)
	w, from := log.resume()
	if from == len(e.source.msgs) && from > 0 && !e.opts.ForceCut && w.total() <= e.room {
		e.report.Cut = w.covers == from
		e.lookAhead(ctx, w)
		return w, nil // This very request has been fitted before.
	}
	for _, point := range points[:len(points)-1] {
		if point > from {
			e.push(w, e.source.slice(from, point))
			from = point
			if err := e.step(ctx, w, point, false); err != nil {
				return nil, err
			}
		}
	}
	log.saveReplay(w, from)

	end := len(e.source.msgs)
	e.push(w, e.source.slice(from, end))
	// Past patience, a later replay might not try this request's cut again.
	repeatable := !e.opts.ForceCut && w.failures < patience
	err := e.step(ctx, w, end, true)
	if err == nil && repeatable {
		log.saveReplay(w, end)
	}
	// A request that could not fit, or whose summary failed, is recorded too, so
	// that the next does not go through it again.
	if ctx.Err() == nil && (err == nil || e.report.Usage.Calls > 0 || errors.As(err, new(*FitError))) {
		log.saveRequest(w)
	}
	e.report.Cut = w.covers == end && end > 0
	e.lookAhead(ctx, w)
	return w, err
}

// lookAhead tells the plan if a cut is near.
func (e *engine) lookAhead(ctx context.Context, w *walker) {
	near := float64(w.total()) > e.plan.AheadAt*float64(min(e.trigger, e.limit))
	if e.plan.Ahead == nil || !near || e.report.Cut || len(w.msgs) == 0 || ctx.Err() != nil {
		return
	}
	in := e.newCut(w.view, false).input()
	in.DryRun = true
	out := e.plan.Ahead(ctx, in)
	e.report.Usage.Add(out.Usage)
	e.warn(out.Warnings...)
}

// requestPoints returns the lengths at which messages was sent to the model,
// the whole of it last.
func (e *engine) requestPoints(messages []Message) []int {
	_, bounds := e.roundsOf(messages)
	return slices.DeleteFunc(slices.Clone(bounds), func(i int) bool {
		return i < len(messages) && (i == 0 || messages[i].Role != RoleAssistant)
	})
}

// step cuts the view if the request that ends at point calls for it. Only the
// present request can fail to fit.
func (e *engine) step(ctx context.Context, w *walker, point int, present bool) error {
	size := w.total()
	over := size > e.room || size > e.limit && wasCut(w.msgs)
	forced := present && e.opts.ForceCut
	due := over || forced
	switch level := e.level(size); {
	case e.plan.Trigger == 0:
		due = true
	case e.plan.once():
		due = due || level > 0
	case e.plan.State != nil:
		due = due || level > 0 && size >= w.floor+e.growth
	default:
		due = due || level > w.level
		w.level = level
	}
	if !due || len(w.msgs) == 0 || !present && w.failures >= patience && size < w.retryAt {
		return nil
	}

	w.floor = size
	c := e.newCut(w.view, forced)
	next, err := c.run(ctx)
	var unfit *FitError
	switch {
	case errors.As(err, &unfit) && size <= e.room:
		return nil
	case errors.As(err, &unfit) && !present:
		w.failures, w.retryAt = w.failures+1, size+size/4
		return nil
	case err != nil:
		return err
	case !e.worthCutting(c, next, size, over):
		return nil
	}
	c.commit(&next)
	return e.settle(ctx, w, next.view, point)
}

// worthCutting reports whether next should replace a view of that size. A cut
// costs the cache, so one that is not needed has to gain something.
func (e *engine) worthCutting(c *cut, next assembly, size int, over bool) bool {
	gain := size - e.size(next.view)
	switch {
	case c.forced || size > e.room:
		return true
	case e.plan.once():
		return c.changes(next) || e.plan.Trigger > 0 && gain > 0
	case over || e.plan.State != nil:
		return gain > 0
	}
	return gain > e.growth/2
}

// settle makes v the walker's view. A caller may feed v back as a history, and
// replay would then cut wherever v itself passes the trigger. Those cuts are
// made now, so that both ways of calling agree.
func (e *engine) settle(ctx context.Context, w *walker, v view, point int) error {
	next := e.newWalker()
	if e.plan.once() || e.plan.State != nil {
		e.push(next, v)
	} else {
		from := 0
		for _, p := range e.requestPoints(v.msgs) {
			e.push(next, v.slice(from, p))
			from = p
			if err := e.step(ctx, next, point, false); err != nil {
				return err
			}
		}
	}
	next.floor = next.total()
	next.last, next.covers = next.slice(0, len(next.msgs)), point
	next.unsaved = true
	*w = *next
	return nil
}

// wasCut reports whether messages show the marks of a cut. Such a view is held
// to the rounded limit, and any other to the exact one: a history that fits is
// never cut for the rounding's sake.
func wasCut(messages []Message) bool {
	for i := range messages {
		m := &messages[i]
		if m.isDigest() || m.isFiller() && m.Blocks[0].Text == marker.Gap {
			return true
		}
		for j := range m.Blocks {
			if _, _, ok := m.Blocks[j].pointer(); ok {
				return true
			}
		}
	}
	return false
}
