package cuttable

import (
	"slices"
	"sync"

	"github.com/winnow/winnow/internal/lru"
)

// Prefixes remembers how far the hashing of each recent history got, so that the
// next request hashes only what is new. It holds no text but the last few bytes
// inside a hash's state. The zero value is empty, and safe for concurrent use.
type Prefixes struct {
	mu     sync.Mutex
	hashed lru.Cache[uint64, Hashed]
}

// Hashed is a prefix of a history that has been hashed.
type Hashed struct {
	Keys  []Key  // one for each message
	State []byte // of the hash after the last
}

const (
	prefixesBytes = 32 << 20
	hashedBytes   = 256 // besides the keys
)

// Take returns and forgets the longest of the prefixes that have these
// fingerprints, shortest first. The result is empty if it knows none.
func (p *Prefixes) Take(fingerprints []uint64) Hashed {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, fingerprint := range slices.Backward(fingerprints) {
		if h, ok := p.hashed.Peek(fingerprint); ok {
			p.hashed.Remove(fingerprint)
			return h
		}
	}
	return Hashed{}
}

// Put remembers a prefix, which nobody may change afterwards.
func (p *Prefixes) Put(fingerprint uint64, h Hashed) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hashed.Put(fingerprint, h, hashedBytes+len(h.Keys)*len(Key{}))
	p.hashed.Trim(prefixesBytes)
}
