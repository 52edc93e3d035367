package winnow

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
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
	entries *simplelru.LRU[historyKey, entry]
	bytes   int
	bills   map[string]bill // by model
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
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bytes
}

// find returns the entries of the last of keys that has one, and of the last
// that has a cut, with their indexes or -1.
func (s *State) find(keys []historyKey) (seen, cut int, last, cutEntry entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, cut = -1, -1
	for i := len(keys) - 1; i >= 0 && s.entries != nil; i-- {
		e, ok := s.entries.Peek(keys[i])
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
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(key, e)
}

func (s *State) store(key historyKey, e entry) {
	if s.entries == nil {
		s.entries, _ = simplelru.NewLRU(math.MaxInt32, func(_ historyKey, e entry) { s.bytes -= e.bytes() }) // It fails only for no size.
	}
	if old, ok := s.entries.Peek(key); ok && e.Cut == nil {
		e.Cut = old.Cut
	}
	s.entries.Remove(key)
	s.entries.Add(key, e)
	s.bytes += e.bytes()
	most := s.MaxBytes
	if most <= 0 {
		most = defaultMaxBytes
	}
	// One request writes up to four entries, which are of no use apart.
	for s.bytes > most && s.entries.Len() > 4 {
		s.entries.RemoveOldest()
	}
}

// touch makes an entry the last to be forgotten. A cut has to outlast the
// requests after it, which would otherwise pass for never cut.
func (s *State) touch(key historyKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries != nil {
		s.entries.Get(key)
	}
}

// prune forgets the requests among keys at which no cut was made, but for the
// last few: those are the ones that a retry or an edit goes back to.
func (s *State) prune(keys []historyKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, spared := len(keys)-1, 0; i >= 0 && s.entries != nil; i-- {
		if e, ok := s.entries.Peek(keys[i]); ok && e.Cut == nil {
			if spared++; spared > 4 {
				s.entries.Remove(keys[i])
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
	if s.entries != nil {
		for _, key := range s.entries.Keys() {
			e, _ := s.entries.Peek(key)
			j.Entries = append(j.Entries, entryJSON{hex.EncodeToString(key[:]), e})
		}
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
	s.entries, s.bytes, s.bills = nil, 0, j.Bills
	for i, e := range j.Entries {
		s.store(keys[i], e.entry)
	}
	return nil
}

// scaleUp rounds up, but not for the last bit of a float.
func scaleUp(tokens int, scale float64) int { return int(math.Ceil(float64(tokens)*scale - 1e-6)) }
