package ledger

// This file spares reading a text twice. A replay folds each ledger into the next,
// and most of its entries come through unchanged.

import "hash/maphash"

// A memo holds the passages and words that the last fit found in each of its
// texts. It holds no text, and changes no result.
type memo struct {
	passages []passage
	hashes   []uint32
	known    map[uint64][2]int32 // the range of passages of each text
	next     map[uint64][2]int32 // the same for the present fit
}

var memoSeed = maphash.MakeSeed()

// turn makes the fitter's passages the memo's, and leaves it none.
func (f *fitter) turn() {
	m := &f.memo
	m.passages, f.passages = f.passages, m.passages[:0]
	m.hashes, f.hashes = f.hashes, m.hashes[:0]
	m.known, m.next = m.next, m.known
	if m.next == nil {
		m.next = map[uint64][2]int32{}
	}
	clear(m.next)
}

// addText appends the passages of a text, from the memo if they are there.
func (f *fitter) addText(item int, t Text, kind Kind, output bool) {
	if t.body == "" {
		return
	}
	type reading struct {
		body, margin string
		kind         Kind
		passageBytes int
		output       bool
	}
	key, first := maphash.Comparable(memoSeed, reading{t.body, t.margin, kind, f.passageBytes, output}), int32(len(f.passages))
	if known, ok := f.memo.known[key]; ok {
		f.copyPassages(item, known[0], known[1])
	} else {
		f.split(item, t, kind)
		for i := int(first); output && i < len(f.passages); i++ {
			f.passages[i].markOutput(f.hashes)
		}
	}
	f.memo.next[key] = [2]int32{first, int32(len(f.passages))}
}

func (f *fitter) copyPassages(item int, first, end int32) {
	if first == end {
		return
	}
	old := f.memo.passages[first:end]
	moved, wordsMoved := int32(len(f.passages))-first, int32(len(f.hashes))-old[0].from
	f.hashes = append(f.hashes, f.memo.hashes[old[0].from:old[len(old)-1].to]...)
	for i := range old {
		o := &old[i]
		p := passage{
			item: int32(item), start: o.start, end: o.end, from: o.from + wordsMoved, to: o.to + wordsMoved,
			parent: o.parent, tokens: o.tokens, shape: o.shape, opensLine: o.opensLine,
		}
		if p.parent != none {
			p.parent += moved
		}
		f.passages = append(f.passages, p)
	}
}
