// Package vector finds the nearest embeddings by looking at all of them.
package vector

import (
	"math"
	"slices"
	"sort"
)

// Nearest keeps the Limit candidates that are most like Query.
type Nearest[T any] struct {
	Query []float32
	Limit int

	// Best is ordered from the most similar; ties go to the one added first.
	Best   []T
	scores []float64
}

// Add offers a candidate. One whose vector has another length is passed over.
func (n *Nearest[T]) Add(candidate T, v []float32) {
	if len(v) == 0 || len(v) != len(n.Query) {
		return
	}
	var dot, norm float64
	for i, x := range v {
		dot += float64(x) * float64(n.Query[i])
		norm += float64(x) * float64(x)
	}
	// The query's own norm is the same for all, so it cannot change the order.
	score := dot / math.Sqrt(norm)
	at := sort.Search(len(n.scores), func(i int) bool { return n.scores[i] < score })
	if at >= n.Limit {
		return
	}
	size := min(len(n.Best)+1, n.Limit)
	n.Best = slices.Insert(n.Best, at, candidate)[:size]
	n.scores = slices.Insert(n.scores, at, score)[:size]
}
