package winnowhttp

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/winnow/winnow"
)

// Bounds on what a Transport remembers. The least recently used goes first.
const (
	maxEntries    = 4096
	maxStateBytes = 256 << 20
)

type digest = [sha256.Size]byte

func hash(fields ...string) digest {
	h := sha256.New()
	for _, field := range fields {
		_, _ = fmt.Fprintf(h, "%d:%s", len(field), field)
	}
	return digest(h.Sum(nil))
}

// identifying matches the headers and query parameters that say who is asking.
// It leaves out those that change with each request, such as Idempotency-Key.
var identifying = regexp.MustCompile(`(?i)authorization$|(api|access|subscription|virtual)[-_]?key$|^key$|(auth|access)[-_]token$|-(organization|project|account-id|workspace-id)$`)

// accountOf returns the key for all that is learned of one model, on one
// server, under one set of credentials.
func accountOf(req *http.Request, at endpoint, model string) digest {
	path := at.before
	if path == "" {
		path = req.URL.Path
	}
	fields := []string{req.URL.Scheme, req.URL.User.String(), req.URL.Host, req.Host, path, at.model, model}
	for _, named := range []map[string][]string{req.Header, req.URL.Query()} {
		for _, name := range slices.Sorted(maps.Keys(named)) {
			if identifying.MatchString(name) {
				fields = append(append(fields, name), named[name]...)
			}
		}
	}
	return hash(fields...)
}

// accounts holds states and limits by their keys. The zero value is empty.
type accounts struct {
	mu     sync.Mutex
	states *simplelru.LRU[digest, *sizedState]
	limits *simplelru.LRU[digest, limit]
	bytes  int // the sum of the states' sizes
}

type sizedState struct {
	winnow.State
	size int
}

// lock takes the mutex, and makes the tables on first use.
func (a *accounts) lock() {
	a.mu.Lock()
	if a.states == nil {
		// NewLRU fails only for a size that is not positive.
		a.states, _ = simplelru.NewLRU(maxEntries, func(_ digest, s *sizedState) { a.bytes -= s.size })
		a.limits, _ = simplelru.NewLRU[digest, limit](maxEntries, nil)
	}
}

func (a *accounts) state(key digest) *winnow.State {
	a.lock()
	defer a.mu.Unlock()
	s, ok := a.states.Get(key)
	if !ok {
		s = &sizedState{}
		a.states.Add(key, s)
	}
	return &s.State
}

// resize notes that a state has changed, and drops others until the total is
// within bound.
func (a *accounts) resize(key digest, bound int) {
	a.lock()
	defer a.mu.Unlock()
	if s, ok := a.states.Get(key); ok {
		size := s.Size()
		a.bytes += size - s.size
		s.size = size
	}
	for a.bytes > bound && a.states.Len() > 1 {
		a.states.RemoveOldest()
	}
}

// limit returns the lowest of the limits under the keys.
func (a *accounts) limit(keys ...digest) limit {
	a.lock()
	defer a.mu.Unlock()
	var lowest limit
	for _, key := range keys {
		l, _ := a.limits.Get(key)
		lowest = lowest.and(l)
	}
	return lowest
}

func (a *accounts) lower(key digest, l limit) {
	a.lock()
	defer a.mu.Unlock()
	known, _ := a.limits.Get(key)
	a.limits.Add(key, known.and(l))
}
