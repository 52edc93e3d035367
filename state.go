// State: the cuts that were made, as they are held and stored.

package winnow

import (
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/winnow/winnow/internal/calibration"
	"github.com/winnow/winnow/internal/cuttable"
)

// State records what replay cannot know: the cuts that were made, summaries
// among them, and what reported usage has taught. A recorded cut stands, so a
// change of options, flags, estimates or winnow's version moves only future
// cuts. Of each conversation it holds the newest two, and ever fewer of the older
// ones, for a rewind.
//
// The zero value is ready for use, by many conversations and goroutines at
// once. To outlast a restart, save a *State with encoding/json; a State held by
// value is not marshalled. It holds summaries and ledgers, so it is as private
// as the conversations are.
type State struct {
	// MaxBytes bounds the memory that the state holds; what was used longest
	// ago goes first, and the next request that needed it gets a warning. The
	// default is 16 MiB. Set it before first use.
	MaxBytes int

	cuts cuttable.Table[*record]

	mu    sync.Mutex
	bills calibration.Bills

	// A scope keeps its cuts in root, under keys that are mixed with salt.
	root *State
	salt historyKey
}

type entry = cuttable.Entry[*record]

const (
	stateVersion    = 1
	defaultMaxBytes = 16 << 20
)

// Observe corrects later estimates for the model by the prompt tokens that the
// provider reported for the request that r describes, cached ones included. A
// figure below 0.75 or above 1.75 times the uncorrected estimate describes
// something else, such as several calls or a prompt that the server truncated:
// Observe then ignores it and returns false. So it does for a report that has
// been through JSON, which leaves out the uncorrected estimate.
func (s *State) Observe(r Report, promptTokens int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bills.Add(r.Model, promptTokens, r.estimate)
}

// scale returns the correction of the model's estimates. s may be nil.
func (s *State) scale(model string) calibration.Scale {
	if s == nil {
		return 1
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bills.Scale(model)
}

// Scope returns a state that keeps its cuts in s, within the same MaxBytes, but
// apart from those of any other name; the empty name shares those of s. What it
// observes stays its own, and starts from what s has observed. Scopes nest, and
// cannot be marshalled: to save the cuts of all, save the state that they came from.
func (s *State) Scope(name string) *State {
	scope := &State{root: s.owner(), salt: s.salt}
	if name != "" {
		h := newHasher()
		h.text(string(s.salt[:]), name)
		scope.salt = h.key()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	scope.bills = maps.Clone(s.bills)
	return scope
}

// owner returns the state that holds the cuts.
func (s *State) owner() *State {
	if s.root != nil {
		return s.root
	}
	return s
}

// salted returns the keys under which the owner has this scope's histories.
func (s *State) salted(keys ...cuttable.Key) []cuttable.Key {
	if s.salt == (historyKey{}) {
		return keys
	}
	salted := make([]cuttable.Key, len(keys))
	for i := range keys {
		subtle.XORBytes(salted[i][:], keys[i][:], s.salt[:])
	}
	return salted
}

func (s *State) maxBytes() int {
	if most := s.owner().MaxBytes; most > 0 {
		return most
	}
	return defaultMaxBytes
}

// Size returns the bytes that count against MaxBytes.
func (s *State) Size() int { return s.owner().cuts.Bytes() }

type stateJSON struct {
	Version int               `json:"version"`
	Bills   calibration.Bills `json:"bills,omitempty"`
	Entries []entryJSON       `json:"entries,omitempty"` // oldest first
}

type entryJSON struct {
	Key string `json:"key"`
	entry
}

// MarshalJSON writes the state in a versioned form that later releases read.
func (s *State) MarshalJSON() ([]byte, error) {
	if s.root != nil {
		return nil, errors.New("winnow: a scope holds no cuts of its own: save the State that it came from")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	j := stateJSON{Version: stateVersion, Bills: s.bills}
	for _, row := range s.cuts.Rows() {
		j.Entries = append(j.Entries, entryJSON{hex.EncodeToString(row.Key[:]), row.Entry})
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
	rows := make([]cuttable.Row[*record], len(j.Entries))
	for i, e := range j.Entries {
		key, err := hex.DecodeString(e.Key)
		if err != nil || len(key) != len(cuttable.Key{}) {
			return fmt.Errorf("winnow: reading the state: entry %d has the malformed key %q", i, e.Key)
		}
		rows[i] = cuttable.Row[*record]{Key: cuttable.Key(key), Entry: e.entry}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bills, s.root, s.salt = j.Bills, nil, historyKey{}
	s.cuts.Replace(rows, s.maxBytes())
	return nil
}

// A record is the view that a cut made, as its differences from the history.
// What was kept is thus taken from the history of each later request, with that
// request's cache marks. A record is never changed once made.
type record struct {
	View     []span       `json:"view"`
	Outcomes []outcomeRun `json:"outcomes"`
}

// A span is Count messages of the history from From on, one such message with
// other Blocks, or a Message that the cut made.
type span struct {
	From    int         `json:"from,omitzero"`
	Count   int         `json:"count,omitzero"`
	Blocks  []blockEdit `json:"blocks,omitzero"`
	Message *Message    `json:"message,omitzero"`
}

// A blockEdit is the original message's block at From, or Block in its place.
// From is -1 for a block that has no original.
type blockEdit struct {
	From  int    `json:"from"`
	Block *Block `json:"block,omitzero"`
}

// An outcomeRun is the outcome of Count messages in a row.
type outcomeRun struct {
	Count       int         `json:"count"`
	Fate        Fate        `json:"fate"`
	Reason      string      `json:"reason,omitzero"`
	Destination Destination `json:"destination,omitzero"`
}

// made is the place in the source of a message that is not from there.
const made = -1

// newRecord describes a view of source. index has the place in source of each of
// its messages, and outcomes the fates of those that it stands for.
func newRecord(view []Message, index []int, source []Message, outcomes []Outcome) *record {
	r := &record{}
	for i, from := range index {
		m, last := &view[i], len(r.View)-1
		switch {
		case from == made:
			own := Message{Role: m.Role, Important: m.Important, note: m.note, ID: strings.Clone(m.ID)}
			for j := range m.Blocks {
				own.Blocks = append(own.Blocks, detach(&m.Blocks[j]))
			}
			r.View = append(r.View, span{Message: &own})
		case !m.Equal(source[from]):
			r.View = append(r.View, span{From: from, Blocks: diffBlocks(source[from].Blocks, m.Blocks)})
		case last >= 0 && r.View[last].Count > 0 && r.View[last].From+r.View[last].Count == from:
			r.View[last].Count++
		default:
			r.View = append(r.View, span{From: from, Count: 1})
		}
	}
	for i, o := range outcomes {
		if i > 0 && o.Fate == outcomes[i-1].Fate && o.Reason == outcomes[i-1].Reason && o.Destination == outcomes[i-1].Destination {
			r.Outcomes[len(r.Outcomes)-1].Count++
		} else {
			r.Outcomes = append(r.Outcomes, outcomeRun{1, o.Fate, o.Reason, o.Destination})
		}
	}
	return r
}

// restore returns what [newRecord] was given as the view and its index. It
// returns false for a record that does not describe source, as one that was
// damaged in storage.
func (r *record) restore(source []Message) (view []Message, index []int, ok bool) {
	n := 0
	for _, s := range r.View {
		if s.Message == nil && (s.From < 0 || s.From >= len(source) || s.Count < 0 || s.Count > len(source)-s.From) {
			return nil, nil, false
		}
		n += max(min(s.Count, len(source)), 1)
	}
	view, index = make([]Message, 0, n), make([]int, 0, n)
	for _, s := range r.View {
		switch {
		case s.Message != nil:
			view, index = append(view, s.Message.Clone()), append(index, made)
		case s.Count > 0:
			for from := s.From; from < s.From+s.Count; from++ {
				view, index = append(view, source[from]), append(index, from)
			}
		default:
			m, ok := patch(source[s.From], s.Blocks)
			if !ok {
				return nil, nil, false
			}
			view, index = append(view, m), append(index, s.From)
		}
	}
	return view, index, true
}

// restoreOutcomes sets outcomes to those that [newRecord] was given.
func (r *record) restoreOutcomes(outcomes []Outcome) {
	for _, run := range r.Outcomes {
		n := min(max(run.Count, 0), len(outcomes))
		for i := range n {
			outcomes[i] = Outcome{Fate: run.Fate, Reason: run.Reason, Destination: run.Destination}
		}
		outcomes = outcomes[n:]
	}
}

// Bytes returns about the memory that the record holds. r may be nil.
func (r *record) Bytes() int {
	if r == nil {
		return 0
	}
	n := cap(r.Outcomes)*int(unsafe.Sizeof(outcomeRun{})) + cap(r.View)*int(unsafe.Sizeof(span{}))
	for _, s := range r.View {
		for _, edit := range s.Blocks {
			n += int(unsafe.Sizeof(edit)) + heldBytes(edit.Block)
		}
		for i := 0; s.Message != nil && i < len(s.Message.Blocks); i++ {
			n += int(unsafe.Sizeof(*s.Message)) + heldBytes(&s.Message.Blocks[i])
		}
	}
	return n
}

func heldBytes(b *Block) int {
	if b == nil {
		return 0
	}
	n := int(unsafe.Sizeof(*b)) + len(b.Text) + len(b.CallID) + len(b.Name) + len(b.Arguments) + len(b.Signature) + len(b.Data) + len(b.Raw)
	if b.Media != nil {
		n += len(b.Media.Base64) + len(b.Media.URL)
	}
	for i := range b.Content {
		n += heldBytes(&b.Content[i])
	}
	return n
}

// diffBlocks describes blocks by the old ones that they came from.
func diffBlocks(old, blocks []Block) []blockEdit {
	edits := make([]blockEdit, len(blocks))
	next := 0
	for j := range blocks {
		b := &blocks[j]
		from := slices.IndexFunc(old[next:], func(o Block) bool { return o.Kind == b.Kind && o.Raw == b.Raw })
		if from >= 0 {
			from += next
			next = from + 1
		}
		edits[j].From = from
		if from < 0 || !old[from].same(b) {
			own := detach(b)
			edits[j].Block = &own
		}
	}
	return edits
}

// detach copies a block without what a later request supplies, and so that it
// keeps no part of a request's body in memory.
func detach(b *Block) Block {
	own := *b
	own.Raw, own.Cache, own.Content = "", "", nil
	for _, s := range []*string{&own.Text, &own.CallID, &own.Name, &own.Arguments, &own.Signature, &own.Setting, &own.Data} {
		*s = strings.Clone(*s)
	}
	for i := range b.Content {
		part := detach(&b.Content[i])
		part.Raw = strings.Clone(b.Content[i].Raw)
		own.Content = append(own.Content, part)
	}
	if m := b.Media; m != nil {
		own.Media = &Media{strings.Clone(m.MIME), strings.Clone(m.Base64), strings.Clone(m.URL), strings.Clone(m.Detail)}
	}
	return own
}

// patch returns m with the blocks that edits describe.
func patch(m Message, edits []blockEdit) (Message, bool) {
	old := m.Blocks
	m.Blocks = make([]Block, len(edits))
	for j, edit := range edits {
		if edit.From >= len(old) || edit.From < 0 && edit.Block == nil {
			return m, false
		}
		b := &m.Blocks[j]
		if edit.From >= 0 {
			*b = old[edit.From]
		}
		if edit.Block != nil {
			raw, mark := b.Raw, b.Cache
			*b = *edit.Block
			b.Raw, b.Cache, b.Content = raw, mark, cloneBlocks(b.Content)
		}
	}
	return m, true
}
