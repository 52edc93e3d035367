package winnow

import (
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
)

// replayed holds the newest cuts that replay made in this process, so that the
// next request need not make them again. It changes no result.
var replayed = State{MaxBytes: 32 << 20}

// A cutLog is one request's dealings with the State that records its cuts, or
// with the cache of replayed ones.
type cutLog struct {
	e       *engine
	state   *State // nil if there is nothing to consult
	lengths []int  // of the source's prefixes that may have an entry
	keys    []historyKey
}

func (e *engine) openLog(points []int) *cutLog {
	l := &cutLog{e: e}
	switch {
	case len(e.source.msgs) == 0:
	case e.state != nil:
		l.state, l.keys = e.state, storedKeys(e.source.msgs)
		l.lengths = slices.Concat(e.source.index[1:], []int{len(e.source.index)})
	case e.plan.Key != "" && e.meter.key != "" && !e.plan.once() && e.before-e.fixed > min(e.trigger, e.limit):
		l.state, l.keys, l.lengths = &replayed, e.replayKeys(points), points
	}
	return l
}

// storedKeys returns the key of each prefix of messages.
func storedKeys(messages []Message) []historyKey {
	h, keys := newHasher(), make([]historyKey, len(messages))
	for i := range messages {
		h.message(&messages[i])
		keys[i] = h.key()
	}
	return keys
}

// replayKeys returns a key for the source up to each point, which also covers
// all else that replay depends on.
func (e *engine) replayKeys(points []int) []historyKey {
	type link struct {
		before, message uint64
		important       bool
	}
	sum := maphash.String(countSeed, fmt.Sprint(e.plan.Key, e.plan.Trigger, e.meter.key, e.schedule, e.rules, e.opts.Format, recallHint(e.opts.Tools)))
	keys := make([]historyKey, 0, len(points))
	for i := range e.source.msgs {
		sum = maphash.Comparable(countSeed, link{sum, e.source.costs[i].sum, e.important(&e.source.msgs[i])})
		if i+1 == points[len(keys)] {
			var key historyKey
			binary.LittleEndian.PutUint64(key[:], sum)
			binary.LittleEndian.PutUint64(key[8:], uint64(i))
			keys = append(keys, key)
		}
	}
	return keys
}

// resume returns the view of the last request that is on record, and how many
// of the source's messages that request had.
func (l *cutLog) resume() (w *walker, from int) {
	e := l.e
	w = e.newWalker()
	if l.state == nil {
		return w, 0
	}
	seen, cut, last, cutEntry := l.state.find(l.keys)
	if cut >= 0 {
		v, ok := e.restore(cutEntry.Cut, l.lengths[cut])
		if !ok {
			return w, 0
		}
		from = l.lengths[cut]
		e.push(w, v)
		w.last, w.covers = v, from
	}
	if seen >= 0 {
		e.push(w, e.source.slice(from, l.lengths[seen]))
		from, w.floor, w.failures, w.retryAt = l.lengths[seen], last.Floor, last.failures, last.retryAt
	}
	// If the trigger was lowered since, the view has yet to be cut for it.
	if w.floor > e.trigger {
		w.level = e.level(w.total())
	}
	return w, from
}

// put records the walker as it is after the request of that length.
func (l *cutLog) put(w *walker, length int) {
	key := func(length int) historyKey {
		i, _ := slices.BinarySearch(l.lengths, length)
		return l.keys[i]
	}
	if w.unsaved {
		l.state.put(key(w.covers), entry{Floor: l.e.size(w.last), Cut: l.e.record(w.last, w.covers)})
		w.unsaved = false
		// Hosts add a reminder to one request and not to the next. A cut that was
		// paid for is therefore recorded for the history without it too.
		if l.e.plan.State != nil && l.e.endsOnLooseMessage(w.last, w.covers) {
			v, n := w.last.slice(0, len(w.last.msgs)-1), w.covers-1
			l.state.put(key(n), entry{Floor: l.e.size(w.last), Cut: l.e.record(v, n)})
		}
	}
	l.state.put(key(length), entry{Floor: w.floor, failures: w.failures, retryAt: w.retryAt})
	l.state.prune(l.keys)
	if w.covers > 0 {
		l.state.touch(key(w.covers))
	}
}

// endsOnLooseMessage reports whether v, the view of the source's first n
// messages, ends on a user's message that can be taken off it.
func (e *engine) endsOnLooseMessage(v view, n int) bool {
	last := len(v.msgs) - 1
	if last < 1 || n < 2 || v.index[last] != n-1 || v.index[last-1] != n-2 {
		return false
	}
	m := &v.msgs[last]
	return m.Role != RoleAssistant && !m.has(BlockToolResult) && m.Equal(e.source.msgs[n-1])
}

// saveReplay remembers, for this process, any work that replay did up to the
// request of that length.
func (l *cutLog) saveReplay(w *walker, length int) {
	if l.state == &replayed && (w.unsaved || w.failures > 0) {
		l.put(w, length)
	}
}

// saveRequest records the present request in the State: under its history, and
// under its view for those who feed that back.
func (l *cutLog) saveRequest(w *walker) {
	if l.state == nil || l.state == &replayed {
		return
	}
	l.put(w, len(l.keys))
	if w.covers > 0 && len(w.msgs) > 0 {
		keys := storedKeys(w.msgs)
		l.state.put(keys[len(keys)-1], entry{Floor: w.floor})
		l.state.prune(keys)
	}
}
