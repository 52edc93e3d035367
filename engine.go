package winnow

import (
	"fmt"
	"slices"
)

const (
	assumedBudget = 128_000
	marginPercent = 5
)

// An engine is one call of ApplyStrategy. It counts in the meter's own tokens:
// what a State has learned scales the budget down and the report back up.
type engine struct {
	strategy Strategy
	plan     Plan
	given    Options
	opts     Options // resolved
	rules    Rules
	meter    *meter
	state    *State
	scale    float64

	history []Message
	draft   *draft
	system  []Message
	source  view   // the repaired history, without its system prompt
	pairs   []pair // in the source
	bounds  []int  // of the source's rounds

	fixed  int // tokens of the system prompt, the tools and the overhead
	before int // tokens of the history as it was given
	schedule

	outcomes []Outcome // for each repaired message, system prompt included
	report   Report
}

// A view is a list of messages with what the engine knows of each.
type view struct {
	msgs  []Message
	costs []cost
	index []int // the place in the engine's source, or made
}

// made is the index of a message that is not from the history.
const made = -1

func newView(capacity int) view {
	return view{make([]Message, 0, capacity), make([]cost, 0, capacity), make([]int, 0, capacity)}
}

func (v *view) add(m Message, c cost, index int) {
	m.origin = 0
	v.msgs, v.costs, v.index = append(v.msgs, m), append(v.costs, c), append(v.index, index)
}

// slice returns a part of v that can be appended to without harm to v.
func (v view) slice(lo, hi int) view {
	return view{v.msgs[lo:hi:hi], v.costs[lo:hi:hi], v.index[lo:hi:hi]}
}

func (v *view) extend(more view) {
	if len(v.msgs) == 0 {
		*v = more.slice(0, len(more.msgs))
		return
	}
	v.msgs, v.costs, v.index = append(v.msgs, more.msgs...), append(v.costs, more.costs...), append(v.index, more.index...)
}

func (v view) clone() view {
	return view{slices.Clone(v.msgs), slices.Clone(v.costs), slices.Clone(v.index)}
}

func newEngine(s Strategy, history []Message, given Options) (*engine, error) {
	opts, err := given.Resolved()
	if err != nil {
		return nil, err
	}
	opts.ForceCut = opts.ForceCut || opts.Compact
	e := &engine{strategy: s, given: given, opts: opts, rules: *opts.Rules, meter: newMeter(given), state: opts.State, history: history}
	if e.plan, err = PlanOf(s, opts); err != nil {
		return nil, err
	}
	if p, bad := malformed(history); bad {
		return nil, fmt.Errorf("winnow: %s", p)
	}
	if e.state == nil {
		e.state = e.plan.State
	}
	e.scale = e.state.scale(opts.Model)

	e.draft = repair(history, e.rules)
	e.system, e.source.msgs = SplitSystem(e.draft.msgs)
	e.pairs, e.bounds = e.draft.rounds(len(e.system))
	e.source.costs = e.meter.costs(e.source.msgs)
	e.source.index = make([]int, len(e.source.msgs))
	rough := false
	for i := range e.source.index {
		e.source.index[i] = i
		rough = rough || e.source.costs[i].rough
	}
	e.outcomes = allKept(len(e.draft.msgs))

	fixed := e.meter.fixed(e.system)
	e.fixed = fixed.always
	e.before = e.fixed + e.size(e.source)
	if len(e.draft.problems) > 0 {
		system, rest := SplitSystem(history)
		e.before = e.meter.fixed(system).always + e.size(view{msgs: rest, costs: e.meter.costs(rest)})
	}
	estimated := !e.meter.exact || fixed.rough || e.scale != 1
	e.report = Report{Exact: !estimated && !rough, Before: e.scaled(e.before), Model: opts.Model}
	e.warn(e.plan.Warnings...)
	e.setBudget(given.inputCap(), estimated)
	return e, nil
}

// setBudget works out the budget and when to cut. Unlike the report's Exact,
// estimated does not depend on the history, so one image moves no past cut.
func (e *engine) setBudget(inputCap int, estimated bool) {
	r, planned := &e.report, e.opts.Budget
	switch r.Budget = planned; {
	case r.Budget > 0:
	case e.opts.Window > 0:
		planned = e.opts.Window - e.opts.Reserve
		if inputCap > 0 {
			planned = min(planned, inputCap)
		}
		if !r.Exact {
			r.Margin = planned * marginPercent / 100
		}
		if r.Budget = planned - r.Margin; estimated {
			planned = r.Budget
		}
	case e.plan.Target > 0:
		r.Budget, r.Assumed, planned = assumedBudget, true, assumedBudget
	default:
		e.schedule = schedule{room: unlimited, limit: unlimited, target: unlimited, growth: 1}
		return
	}
	e.schedule = newSchedule(e.plan, e.unscaled(planned), e.unscaled(r.Budget), e.fixed)
}

// warn adds to the report those warnings that it lacks.
func (e *engine) warn(warnings ...string) {
	for _, w := range warnings {
		if !slices.Contains(e.report.Warnings, w) {
			e.report.Warnings = append(e.report.Warnings, w)
		}
	}
}

func (e *engine) scaled(tokens int) int { return scaleUp(tokens, e.scale) }

func (e *engine) unscaled(tokens int) int {
	n := int(float64(min(tokens, unlimited)) / e.scale)
	if e.scaled(n) > tokens {
		n--
	}
	return n
}

// roundsOf returns the pairs in messages and the bounds of their rounds, neither
// to be changed.
func (e *engine) roundsOf(messages []Message) ([]pair, []int) {
	if len(messages) == len(e.source.msgs) && (len(messages) == 0 || &messages[0] == &e.source.msgs[0]) {
		return e.pairs, e.bounds
	}
	pairs := pairUp(messages)
	return pairs, roundBounds(messages, pairs)
}

// important reports whether m is flagged or pinned.
func (e *engine) important(m *Message) bool {
	return m.Important || e.opts.Pin != nil && e.opts.Pin(*m)
}

func (e *engine) newTally() tally { return tally{compacts: formats[e.opts.Format].compacts} }

func (e *engine) size(v view) int {
	t := e.newTally()
	for i := range v.msgs {
		t.add(&v.msgs[i], v.costs[i])
	}
	return t.total()
}

func (e *engine) fitError(size int) *FitError {
	return &FitError{Needed: e.scaled(e.fixed + size), Allowed: e.report.Budget, Fixed: e.scaled(e.fixed)}
}

// outcome returns the outcome of the source's message at index.
func (e *engine) outcome(index int) *Outcome { return &e.outcomes[len(e.system)+index] }

func allKept(n int) []Outcome {
	outcomes := make([]Outcome, n)
	for i := range outcomes {
		outcomes[i].Fate, outcomes[i].At = Kept, i
	}
	return outcomes
}

// failure returns the result that goes with an error.
func (e *engine) failure() Result {
	r := e.report
	r.After, r.estimate, r.Cut, r.Outcomes = r.Before, e.before, false, allKept(len(e.history))
	return Result{Messages: e.history, Report: r}
}

// result returns the walker's view as the caller is to see it.
func (e *engine) result(w *walker) Result {
	r := e.report
	r.estimate = e.fixed + w.total()
	r.After, r.Reduced = e.scaled(r.estimate), w.covers > 0

	out := slices.Concat(e.system, w.msgs)
	body := out[len(e.system):]
	for i := range e.source.msgs {
		e.outcome(i).At = -1
	}
	for at, index := range w.index {
		if index == made {
			continue
		}
		o := e.outcome(index)
		if o.Fate != Kept && body[at].Equal(e.source.msgs[index]) {
			*o = Outcome{Fate: Kept} // One cut undid the edit of another.
		}
		if o.At = len(e.system) + at; e.rules.Strict {
			e.draft.reportNewIDs(len(e.system)+index, &body[at])
		}
	}
	e.moveMarks(body, w.index)
	trimMarks(out, e.rules.MaxCacheMarks)
	if e.opts.Breakdown {
		parts := breakDown(out, e.given, e.scale)
		r.Breakdown = &parts
	}
	r.Repairs, r.Outcomes = e.draft.sorted(), e.historyOutcomes()
	return Result{Messages: out, Report: r}
}

// historyOutcomes maps the outcomes of the repaired messages onto the history.
func (e *engine) historyOutcomes() []Outcome {
	d := e.draft
	outcomes := e.outcomes
	if d.from != nil {
		outcomes = make([]Outcome, len(e.history))
		for i := range outcomes {
			outcomes[i] = Outcome{Fate: Dropped, Reason: "repaired", At: -1}
		}
		for i, from := range d.from {
			if from >= 0 {
				outcomes[from] = e.outcomes[i]
			}
		}
		for _, merge := range slices.Backward(d.merged) {
			outcomes[merge[0]] = outcomes[merge[1]]
		}
	}
	for _, p := range d.problems {
		if o := &outcomes[p.Index]; o.Reason == "" || o.Reason == "repaired" {
			o.Reason = p.Cause + ": " + p.Repair
		}
	}
	return outcomes
}
