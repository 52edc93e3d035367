package winnow

// A schedule says when to cut and how deep, in tokens of history.
type schedule struct {
	room    int // the most that fits
	limit   int // the room, had the fixed part been rounded up to a coarse step
	trigger int
	target  int
	growth  int // the growth after which a cut that fell short is tried again
}

// newSchedule lays a plan's shares over the planned budget. The fixed part is
// rounded so that a clock in the system prompt seldom moves a cut: down for the
// trigger, so that it never comes early, and up for what a cut aims at.
func newSchedule(p Plan, planned, budget, fixed int) schedule {
	down, up := fixed, fixed
	if grain := max(planned/64, 1); !p.once() && planned-fixed > 8*grain {
		down = fixed / grain * grain
		up = down + grain
	}
	s := schedule{room: budget - fixed, limit: budget - up}
	s.trigger = int(p.Trigger * float64(planned-down))
	s.target = min(int(p.Target*float64(planned-up)), s.limit)
	if p.Target == 0 {
		s.target = s.limit
	}
	s.growth = max((s.trigger-s.target)/2, 1)
	return s
}

// once reports whether the strategy runs once on the whole history.
func (p Plan) once() bool { return p.Trigger == 0 || p.Trigger == p.Target }

// level returns 0 for a size within the trigger, and one more for each step
// beyond it. Replay cuts when a request is on a higher level than the last.
// That needs no memory of past cuts, so a fed-back view is judged as the whole
// history is.
func (s schedule) level(size int) int {
	if size <= s.trigger {
		return 0
	}
	return 1 + (size-s.trigger)/s.growth
}
