// Package countcache remembers token counts across requests, since each request
// repeats nearly all of the one before.
package countcache

import (
	"math/rand/v2"
	"sync/atomic"
)

// A Cache maps hashes of content to token counts, in a fixed 4 MiB and
// without locks. It keeps no content. An entry is one word, the hash's top 40
// bits over a 24-bit count, in a bucket that other bits of the hash choose. The
// seed is the process's own, so a collision cannot be prepared, and by chance
// befalls less than one new text in 10¹¹.
type Cache [1 << 16][8]atomic.Uint64

const countMask = 1<<24 - 1

// Get returns the count that was put under a hash, if it is still there.
func (c *Cache) Get(hash uint64) (tokens int, ok bool) {
	bucket := &c[uint16(hash)]
	for i := range bucket {
		entry := bucket[i].Load()
		if entry == 0 {
			break
		}
		if entry^hash <= countMask {
			return int(entry & countMask), true
		}
	}
	return 0, false
}

// Put replaces an entry at random if the bucket is full, which unlike dropping
// the oldest still helps a history that is larger than the cache.
func (c *Cache) Put(hash uint64, tokens int) {
	if tokens > countMask {
		return
	}
	bucket, entry := &c[uint16(hash)], hash&^countMask|uint64(tokens)
	for i := range bucket {
		if bucket[i].CompareAndSwap(0, entry) {
			return
		}
	}
	bucket[rand.N(len(bucket))].Store(entry)
}
