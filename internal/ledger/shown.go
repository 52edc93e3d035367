package ledger

// This file keeps track of what the model is shown already, and so of what a
// passage would add.

import (
	"math"
	"math/bits"
)

// A word is what is known of all hashes with one slot in the fitter's table. The
// table is large enough for few to share one, and those only blur a worth.
type word struct {
	shown uint16 // the greatest weight of a passage that shows it
	likes uint8  // the lines shown that have this hash as their shape
	topic bool   // the dialogue uses it, or the first line of a call
}

// A use is a word in its place in a passage.
type use struct {
	word, pair uint32 // its slot, and that of the two words which end with it
	factor     uint32
}

// findTopic makes the tables, and marks the words of the dialogue.
func (f *fitter) findTopic() {
	const hashBits, leastBits = 32, 12
	size := max(bits.Len(uint(len(f.hashes)))+2, leastBits)
	f.shift = hashBits - size
	f.words, f.pairs = cleared(f.words, 1<<size), cleared(f.pairs, 1<<size)
	for i := range f.items {
		it := &f.items[i]
		end := it.output
		switch it.Kind {
		case Thought, Notice, System:
			continue
		case Call:
			end = min(end, it.first+1)
		}
		for k := it.first; k < end; k++ {
			for _, hash := range f.hashes[f.passages[k].from:f.passages[k].to] {
				f.words[f.slot(hash)].topic = true
			}
		}
	}
}

// findUses works out, once, all that a word's gain depends on but what is shown.
func (f *fitter) findUses() {
	const turn = 13
	f.uses = cleared(f.uses, len(f.hashes))
	for i := range f.passages {
		p := &f.passages[i]
		var before uint32
		for k := p.from; k < p.to; k++ {
			hash := f.hashes[k]
			// Old words in a new order say something new.
			u := use{f.slot(hash), f.slot(bits.RotateLeft32(before&^isName, turn) ^ hash), 1 + hash&isName*(nameFactor-1)}
			if f.words[u.word].topic {
				u.factor *= topicFactor
			}
			f.uses[k], before = u, hash
		}
	}
}

func cleared[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/4)
	}
	clear(s[:n])
	return s[:n]
}

const goldenRatio = 0x9E3779B1

func (f *fitter) slot(hash uint32) uint32 { return (hash &^ isName * goldenRatio) >> f.shift }

// gain returns what a passage would add to what is shown. A word that a weightier
// passage shows adds nothing.
func (f *fitter) gain(p *passage) int64 {
	var sum int64
	words, pairs, weight := f.words, f.pairs, int64(p.weight)
	for _, u := range f.uses[p.from:p.to] {
		sum += (max(weight-int64(words[u.word].shown), 0) + max(weight-int64(pairs[u.pair]), 0)) * int64(u.factor)
	}
	if p.path != 0 {
		sum += pathWords * int64(p.pathWeight-min(p.pathWeight, words[f.slot(p.path)].shown))
	}
	if p.shape != 0 {
		sum = sum * halvingLikes / (halvingLikes + int64(words[f.slot(p.shape)].likes))
	}
	return sum
}

// show records that the model sees a passage.
func (f *fitter) show(p *passage) {
	if w := &f.words[f.slot(p.shape)]; p.shape != 0 && w.likes < math.MaxUint8 {
		w.likes++
	}
	if w := &f.words[f.slot(p.path)]; p.path != 0 {
		w.shown = max(w.shown, p.pathWeight)
	}
	for _, u := range f.uses[p.from:p.to] {
		w, pair := &f.words[u.word], &f.pairs[u.pair]
		w.shown, *pair = max(w.shown, p.weight), max(*pair, p.weight)
	}
}
