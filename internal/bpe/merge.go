package bpe

import "math/bits"

// shortPiece is the size up to which a merge needs no allocation.
const shortPiece = 32

// merges holds the pieces of one text that were last merged. The rare words of
// a text, such as the names in a program, tend to come again.
type merges [1 << mergesBits]struct{ start, end, tokens int }

const mergesBits = 7

func (m *merges) merge(v *vocabulary, text string, start, end int, limit uint32) int {
	last := &m[spread(v.key(text, start, end), mergesBits)]
	if text[last.start:last.end] != text[start:end] {
		last.start, last.end, last.tokens = start, end, v.merge(text, start, end, limit)
	}
	return last.tokens
}

// merge returns how many tokens text[start:end] becomes. It begins with single
// bytes, and keeps joining the two neighbours that make the token of lowest
// rank, the leftmost first, while that rank is below the limit.
//
// A tournament tree finds each such pair in logarithmic time, so a long run of
// one character costs little more for each byte than a word does.
func (v *vocabulary) merge(text string, start, end int, limit uint32) int {
	size := end - start
	leaves := 1 << bits.Len(uint(size-1))

	// The part that begins at byte i has length[i] bytes and follows one of
	// before[i] bytes; no token has more than 128. The tree's leaf i holds the
	// rank of that part joined to the next.
	var (
		shortTree                [2 * shortPiece]uint32
		shortLength, shortBefore [shortPiece]uint8
	)
	tree, length, before := tournament(shortTree[:]), shortLength[:], shortBefore[:]
	if size > shortPiece {
		tree, length, before = make(tournament, 2*leaves), make([]uint8, size), make([]uint8, size)
	}
	tree = tree[:2*leaves]
	for i := range size {
		length[i], before[i] = 1, 1
	}
	for i := range size - 1 {
		tree[leaves+i] = v.pairRank(text, start+i)
	}
	for i := size - 1; i < leaves; i++ {
		tree[leaves+i] = noRank
	}
	for node := leaves - 1; node > 0; node-- {
		tree[node] = min(tree[2*node], tree[2*node+1])
	}

	parts := size
	for ; tree[1] < limit; parts-- {
		left := tree.winner()
		right := left + int(length[left])
		next := right + int(length[right])
		length[left] += length[right]
		tree.set(right, noRank)

		rank := uint32(noRank)
		if next < size {
			before[next] = length[left]
			rank = v.rank(text, start+left, start+next+int(length[next]))
		}
		tree.set(left, rank)
		if left > 0 {
			previous := left - int(before[left])
			tree.set(previous, v.rank(text, start+previous, start+next))
		}
	}
	return parts
}

// A tournament is a binary tree in which each node holds the least of its
// leaves. The root is at 1, and the leaves are the second half.
type tournament []uint32

// winner returns the first leaf that holds the least rank.
func (t tournament) winner() int {
	leaves, least := len(t)/2, t[1]
	node := 1
	for node < leaves {
		node *= 2
		if t[node] != least {
			node++
		}
	}
	return node - leaves
}

func (t tournament) set(leaf int, rank uint32) {
	node := len(t)/2 + leaf
	t[node] = rank
	for node > 1 {
		rank = min(rank, t[node^1])
		node >>= 1
		t[node] = rank
	}
}
