package winnow

import (
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"sync"

	"github.com/winnow/winnow/internal/lru"
)

// State records what replay cannot know: the cuts that were made, summaries
// among them, and what reported usage has taught. A recorded cut stands, so a
// change of options, flags, estimates or winnow's version moves only future
// cuts.
//
// The zero value is ready for use, by many conversations and goroutines at
// once. To outlast a restart, save a *State with encoding/json; a State held by
// value is not marshalled. It holds summaries and ledgers, so it is as private
// as the conversations are.
type State struct {
	// MaxBytes bounds the memory that the state holds; what was used longest
	// ago goes first. The default is 16 MiB. Set it before first use.
	MaxBytes int

	mu      sync.Mutex
	entries lru.Cache[historyKey, entry]
	bills   map[string]bill // by model

	// A scope keeps its entries in root, under keys that are mixed with salt.
	root *State
	salt historyKey
}

// Scope returns a state that keeps its cuts in s, within the same MaxBytes, but
// apart from those of any other name. What it observes stays its own, and starts
// from what s has observed. A scope of a scope is a scope of s. To save the cuts
// of all scopes, save s.
func (s *State) Scope(name string) *State {
	scope := &State{root: s.table()}
	if name != "" {
		h := newHasher()
		h.text(name)
		scope.salt = h.key()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	scope.bills = maps.Clone(s.bills)
	return scope
}

// table returns the state that holds the entries.
func (s *State) table() *State {
	if s.root != nil {
		return s.root
	}
	return s
}

// salted returns the key under which the table has a history of this scope.
func (s *State) salted(key historyKey) historyKey {
	subtle.XORBytes(key[:], key[:], s.salt[:])
	return key
}

const (
	stateVersion    = 1
	defaultMaxBytes = 16 << 20
	maxModels       = 256
)

// An entry says that a history was fitted.
type entry struct {
	// Floor is the size that the last attempt to cut left, or 0.
	Floor int `json:"floor,omitzero"`
	// Cut is set if a cut was made at that very request.
	Cut *record `json:"cut,omitzero"`

	failures, retryAt int // as in a walker; only to save time, so not stored
}

func (e entry) bytes() int { return 128 + e.Cut.bytes() }

// bill is a running sum of what requests were billed and estimated at. Each new
// request halves the weight of those before it.
type bill struct {
	Billed    float64 `json:"billed"`
	Estimated float64 `json:"estimated"`
}

// The bills that are believed, as multiples of the estimate.
const minScale, maxScale = 0.75, 1.75

// Observe corrects later estimates for the model by the prompt tokens that the
// provider reported for the request that r describes, cached ones included. A
// figure below 0.75 or above 1.75 times the uncorrected estimate describes
// something else, such as several calls or a prompt that the server truncated:
// Observe then ignores it and returns false. So it does for a report that has
// been through JSON, which leaves out the uncorrected estimate.
func (s *State) Observe(r Report, promptTokens int) bool {
	seen := bill{float64(promptTokens), float64(r.estimate)}
	if !seen.credible() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.bills[r.Model]; s.bills == nil || !known && len(s.bills) >= maxModels {
		s.bills = map[string]bill{}
	}
	old := s.bills[r.Model]
	s.bills[r.Model] = bill{old.Billed/2 + seen.Billed, old.Estimated/2 + seen.Estimated}
	return true
}

func (b bill) credible() bool {
	return b.Estimated > 0 && b.Billed >= minScale*b.Estimated && b.Billed <= maxScale*b.Estimated
}

// scale returns what the model's estimates are to be multiplied by.
func (s *State) scale(model string) float64 {
	if s == nil {
		return 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.bills[model]; b.credible() {
		return b.Billed / b.Estimated
	}
	return 1
}

// Size returns the bytes that count against MaxBytes.
func (s *State) Size() int {
	t := s.table()
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries.Bytes()
}

// find returns the entries of the last of keys that has one, and of the last
// that has a cut, with their indexes or -1.
func (s *State) find(keys []historyKey) (seen, cut int, last, cutEntry entry) {
	t := s.table()
	t.mu.Lock()
	defer t.mu.Unlock()
	seen, cut = -1, -1
	for i := len(keys) - 1; i >= 0; i-- {
		e, ok := t.entries.Peek(s.salted(keys[i]))
		if ok && seen < 0 {
			seen, last = i, e
		}
		if ok && e.Cut != nil {
			return seen, i, last, e
		}
	}
	return seen, cut, last, entry{}
}

// put stores an entry. One without a cut never replaces one with a cut.
func (s *State) put(key historyKey, e entry) {
	t := s.table()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.store(s.salted(key), e)
}

func (s *State) store(key historyKey, e entry) {
	if old, ok := s.entries.Peek(key); ok && e.Cut == nil {
		e.Cut = old.Cut
	}
	s.entries.Put(key, e, e.bytes())
	most := s.MaxBytes
	if most <= 0 {
		most = defaultMaxBytes
	}
	// One request writes up to four entries, which are of no use apart.
	for s.entries.Bytes() > most && s.entries.Len() > 4 {
		s.entries.RemoveOldest()
	}
}

// touch makes an entry the last to be forgotten. A cut has to outlast the
// requests after it, which would otherwise pass for never cut.
func (s *State) touch(key historyKey) {
	t := s.table()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Get(s.salted(key))
}

// prune forgets the requests among keys at which no cut was made, but for the
// last few: those are the ones that a retry or an edit goes back to.
func (s *State) prune(keys []historyKey) {
	t := s.table()
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, spared := len(keys)-1, 0; i >= 0; i-- {
		if e, ok := t.entries.Peek(s.salted(keys[i])); ok && e.Cut == nil {
			spared++
			if spared > 4 {
				t.entries.Remove(s.salted(keys[i]))
			}
		}
	}
}

type stateJSON struct {
	Version int             `json:"version"`
	Bills   map[string]bill `json:"bills,omitempty"`
	Entries []entryJSON     `json:"entries,omitempty"` // oldest first
}

type entryJSON struct {
	Key string `json:"key"`
	entry
}

// MarshalJSON writes the state in a versioned form that later releases read.
func (s *State) MarshalJSON() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := stateJSON{Version: stateVersion, Bills: s.bills}
	for key, e := range s.entries.All() {
		j.Entries = append(j.Entries, entryJSON{hex.EncodeToString(key[:]), e})
	}
	return json.Marshal(j)
}

// UnmarshalJSON replaces what the state holds, but not its MaxBytes. It refuses
// a state that a later, incompatible release wrote.
func (s *State) UnmarshalJSON(data []byte) error {
	var j stateJSON
	if string(data) == "null" {
		return nil
	}
	err := json.Unmarshal(data, &j)
	if j.Version != stateVersion && (err == nil || j.Version != 0) {
		return fmt.Errorf("winnow: the state has format version %d, and this release reads version %d", j.Version, stateVersion)
	}
	if err != nil {
		return fmt.Errorf("winnow: reading the state: %w", err)
	}
	keys := make([]historyKey, len(j.Entries))
	for i, e := range j.Entries {
		key, err := hex.DecodeString(e.Key)
		if err != nil || len(key) != len(keys[i]) {
			return fmt.Errorf("winnow: reading the state: entry %d has the malformed key %q", i, e.Key)
		}
		keys[i] = historyKey(key)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.bills, s.root, s.salt = lru.Cache[historyKey, entry]{}, j.Bills, nil, historyKey{}
	for i, e := range j.Entries {
		s.store(keys[i], e.entry)
	}
	return nil
}

// scaleUp rounds up, but not for the last bit of a float.
func scaleUp(tokens int, scale float64) int { return int(math.Ceil(float64(tokens)*scale - 1e-6)) }
