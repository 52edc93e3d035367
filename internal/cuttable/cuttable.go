// Package cuttable remembers, under the hashes of histories, which requests were
// fitted and where cuts were made. It is bounded by bytes.
package cuttable

import (
	"math/bits"
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/lru"
)

// A Key is the hash of a history.
type Key = [16]byte

// A Cut is the record of a cut. Its zero value stands for none.
type Cut interface {
	comparable
	Bytes() int
}

// An Entry says that a history was fitted. Its JSON is part of a stored State.
type Entry[C Cut] struct {
	// Floor is the size that the last attempt to cut left, or 0.
	Floor int `json:"floor,omitzero"`

	// Cut is set if the view was changed at that very request.
	Cut C `json:"cut,omitzero"`

	// Appended says that the change was no cut, and left the prefix as it was.
	Appended bool `json:"-"`

	// Failures and RetryAt are replay's notes on requests that could not fit.
	Failures int `json:"-"`
	RetryAt  int `json:"-"`

	// tip is the newest request that went on from this cut. If one comes that does
	// not extend it, the conversation has branched, and one branch cannot say when
	// the cut is no longer needed.
	tip      Key
	branched bool

	earlier int // cuts of the conversation before this one
}

func (e *Entry[C]) hasCut() bool {
	var none C
	return e.Cut != none
}

const (
	entryBytes = 192 // an entry in the cache, without its cut
	lostBytes  = 128 // a key in the cache of lost cuts
	lostPart   = 16  // of the bound that lost cuts may take besides

	// A retry or an edit goes back a little, so a conversation keeps so many of
	// its newest requests.
	keptRequests = 4
)

// A Table is safe for concurrent use. The zero value is empty.
type Table[C Cut] struct {
	mu      sync.Mutex
	entries lru.Cache[Key, *Entry[C]]
	lost    lru.Cache[Key, struct{}] // cuts that the bound pushed out
}

// Found is what a table knows of a history.
type Found[C Cut] struct {
	// Request is the newest prefix that was fitted, and Cut the newest at which the
	// view changed. Their indexes are among the keys, or -1.
	Request, Cut     Entry[C]
	RequestAt, CutAt int

	// Lost says that a newer cut was made, and has been forgotten.
	Lost bool
}

// Find looks up the keys of a history's prefixes, shortest first.
func (t *Table[C]) Find(keys []Key) Found[C] {
	t.mu.Lock()
	defer t.mu.Unlock()
	f := Found[C]{RequestAt: -1, CutAt: -1}
	for i, key := range slices.Backward(keys) {
		if _, lost := t.lost.Peek(key); lost {
			t.lost.Remove(key)
			f = Found[C]{RequestAt: -1, CutAt: -1, Lost: true}
		}
		e, ok := t.entries.Peek(key)
		if ok && f.RequestAt < 0 {
			f.Request, f.RequestAt = *e, i
		}
		if ok && e.hasCut() {
			e.branched = e.branched || e.tip != Key{} && !slices.Contains(keys[i:], e.tip)
			f.Cut, f.CutAt = *e, i
			break
		}
	}
	return f
}

// Put stores an entry. One without a cut never replaces one with a cut.
func (t *Table[C]) Put(key Key, e Entry[C]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, ok := t.entries.Peek(key); ok && !e.hasCut() {
		e.Cut, e.Appended, e.tip, e.branched, e.earlier = old.Cut, old.Appended, old.tip, old.branched, old.earlier
	}
	t.lost.Remove(key)
	t.entries.Put(key, &e, entryBytes+e.Cut.Bytes())
}

// Advance notes that a conversation has come to tip, one of the keys of its
// prefixes. It forgets the conversation's older requests and cuts, and then the
// entries that were used longest ago, until the table takes at most maxBytes.
func (t *Table[C]) Advance(keys []Key, tip Key, maxBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var newest *Entry[C] // cut
	var following []Key  // the requests between the key at hand and the next cut
	requests, fresh := 0, false
	for _, key := range slices.Backward(keys) {
		e, ok := t.entries.Peek(key)
		switch {
		case !ok:
		case !e.hasCut():
			requests++
			following = append(following, key)
			if requests > keptRequests {
				t.entries.Remove(key)
			}
		case newest == nil:
			// It has to outlast the requests after it, which would pass for never cut.
			t.entries.Get(key)
			newest, fresh, e.tip = e, e.tip == Key{}, tip
		case newest.earlier <= e.earlier:
			newest.earlier = e.earlier + 1
		case !e.branched && outdated(e.earlier+1, newest.earlier+1):
			t.entries.Remove(key)
			for _, request := range following { // After a rewind they would pass for never cut.
				t.entries.Remove(request)
			}
		}
		if ok && e.hasCut() {
			following = following[:0]
		}
		if newest != nil && !fresh && requests > keptRequests {
			break // An earlier request has tidied the rest.
		}
	}
	t.trim(maxBytes)
}

// outdated reports whether a conversation that has had so many cuts can forget
// its nth. It keeps the newest two, and ever fewer of the older ones: one for each
// doubling of their age. A rewind thus finds a cut not far behind it.
func outdated(nth, cuts int) bool {
	span := 2 << bits.TrailingZeros(uint(nth))
	return cuts-nth >= span
}

// trim spares the newest entries: one request writes several, which are of no
// use apart.
func (t *Table[C]) trim(maxBytes int) {
	const perRequest = 4
	for t.entries.Bytes() > maxBytes && t.entries.Len() > perRequest {
		if key, e, _ := t.entries.RemoveOldest(); e.hasCut() {
			t.lost.Put(key, struct{}{}, lostBytes)
		}
	}
	t.lost.Trim(maxBytes / lostPart)
}

// Bytes returns the size of the entries.
func (t *Table[C]) Bytes() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.entries.Bytes()
}

// A Row is an entry under its key.
type Row[C Cut] struct {
	Key   Key
	Entry Entry[C]
}

// Rows returns the entries, oldest first.
func (t *Table[C]) Rows() []Row[C] {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows := make([]Row[C], 0, t.entries.Len())
	for key, e := range t.entries.All() {
		rows = append(rows, Row[C]{key, *e})
	}
	return rows
}

// Replace makes rows the table's entries, within maxBytes.
func (t *Table[C]) Replace(rows []Row[C], maxBytes int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries, t.lost = lru.Cache[Key, *Entry[C]]{}, lru.Cache[Key, struct{}]{}
	for _, row := range rows {
		t.entries.Put(row.Key, &row.Entry, entryBytes+row.Entry.Cut.Bytes())
	}
	t.trim(maxBytes)
}
