package winnow

import (
	"hash/maphash"
	"runtime"
	"sync"
	"sync/atomic"
)

// parallelBytes is how much must have been counted before the rest of a history
// is taken to be worth goroutines: about a millisecond's work.
const parallelBytes = 64 << 10

// batch is the most messages that are priced together.
const batch = 16

// costs returns the price of each message. A warm request reads each text once,
// here. A history that proves to be large and new is shared among the cores.
func (m *meter) costs(msgs []Message) []cost {
	out := make([]cost, len(msgs))
	limit := m.counted.Load() + parallelBytes
	for start, n := 0, 1; start < len(msgs); start, n = start+n, min(n+1, batch) {
		if m.counted.Load() > limit {
			m.costsInParallel(msgs[start:], out[start:])
			break
		}
		m.priceBatch(msgs[start:min(start+n, len(msgs))], out[start:])
	}
	return out
}

func (m *meter) costsInParallel(msgs []Message, out []cost) {
	n := min(1+len(msgs)/256, batch)
	var next atomic.Int64
	work := func() {
		for {
			start := int(next.Add(int64(n))) - n
			if start >= len(msgs) {
				return
			}
			m.priceBatch(msgs[start:min(start+n, len(msgs))], out[start:])
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(msgs)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
}

// A whole message's entry in the cache is its tokens above these flags.
const (
	flagRough = 1 << iota
	flagOpen  // its open part has an entry of its own
	flagBits  = iota
)

// priceBatch prices up to a batch of messages. Waiting for memory takes longer
// than hashing, and a loop of nothing but probes lets the processor overlap the
// waits.
func (m *meter) priceBatch(msgs []Message, out []cost) {
	var entries [batch]int
	var known [batch]bool
	if m.key != "" {
		for i := range msgs {
			out[i].sum = m.fingerprint(&msgs[i])
		}
		for i := range msgs {
			entries[i], known[i] = counts.get(m.salted(asMessage, out[i].sum))
		}
	}
	for i := range msgs {
		sum := out[i].sum
		c := cost{always: entries[i] >> flagBits, rough: entries[i]&flagRough != 0}
		if known[i] && entries[i]&flagOpen != 0 {
			c.open, known[i] = counts.get(m.salted(asOpenPart, sum))
		}
		if !known[i] {
			c = m.message(&msgs[i])
			m.remember(sum, c)
		}
		out[i], out[i].sum = c, sum
	}
}

func (m *meter) remember(sum uint64, c cost) {
	if m.key == "" {
		return
	}
	entry := c.always << flagBits
	if c.rough {
		entry |= flagRough
	}
	if c.open > 0 {
		entry |= flagOpen
		counts.put(m.salted(asOpenPart, sum), c.open)
	}
	counts.put(m.salted(asMessage, sum), entry)
}

// fingerprint returns a hash, which holds for this process only, of all that a
// message says and all that its price depends on.
func (m *meter) fingerprint(msg *Message) uint64 {
	type frame struct {
		blocks   uint64
		labelled bool
		role     Role
	}
	return maphash.Comparable(countSeed, frame{hashBlocks(0, msg.Blocks), m.labelled(msg), msg.Role})
}

func hashBlocks(sum uint64, blocks []Block) uint64 {
	type content struct {
		before, parts                              uint64
		isError, sealed, compaction                bool
		kind                                       BlockKind
		text, id, name, arguments, signature, data string
	}
	for i := range blocks {
		b := &blocks[i]
		parts := hashBlocks(0, b.Content)
		if b.Media != nil {
			parts += maphash.Comparable(countSeed, *b.Media)
		}
		sum = maphash.Comparable(countSeed, content{
			sum, parts, b.IsError, b.Sealed, b.Compaction, b.Kind, b.Text, b.CallID, b.Name, b.Arguments, b.Signature, b.Data,
		})
	}
	return sum
}
