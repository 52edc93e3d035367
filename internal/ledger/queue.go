package ledger

// This file orders passages by their worth. Worths within a sixteenth of each
// other count as equal, which lets a list for each rank take the place of a heap.

import "math/bits"

const (
	rankBits = 4 // of a worth, after its leading one
	ranks    = 64 << rankBits
)

// rankOf returns a number that grows with the logarithm of a worth.
func rankOf(worth int64) int {
	drop := max(bits.Len64(uint64(worth))-1-rankBits, 0)
	return drop<<rankBits + int(worth>>drop)
}

// A queue yields the passage of the highest rank and, of equals, the one that was
// pushed last. The zero value is empty.
type queue struct {
	bids []bid
	last [ranks]int32 // one more than the index of the newest bid of each rank
	top  int          // no higher rank has a bid
}

type bid struct{ passage, before int32 }

func (q *queue) reset() {
	clear(q.last[:q.top+1])
	q.bids, q.top = q.bids[:0], 0
}

func (q *queue) push(passage int32, rank int) {
	q.bids = append(q.bids, bid{passage, q.last[rank]})
	q.last[rank], q.top = int32(len(q.bids)), max(q.top, rank)
}

// pop returns the best passage, or none, and the rank that it was pushed with.
func (q *queue) pop() (passage int32, rank int) {
	for q.last[q.top] == 0 {
		if q.top == 0 {
			return none, 0
		}
		q.top--
	}
	b := q.bids[q.last[q.top]-1]
	q.last[q.top] = b.before
	return b.passage, q.top
}
