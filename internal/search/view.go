package search

// This file tells whether the model can already read a passage, in whatever
// quoting, indentation or excerpt a strategy has left it.

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// A view knows the texts that the model is shown, by their fingerprints.
type view struct {
	texts  []string
	prints map[uint64]bool
}

// set makes texts the view. If they only add to it, as they do between two cuts,
// it reads only the new ones.
func (v *view) set(texts []string, mask func(string) string) {
	if len(texts) < len(v.texts) || !slices.Equal(texts[:len(v.texts)], v.texts) {
		v.texts = v.texts[:0]
		clear(v.prints)
	}
	for _, text := range texts[len(v.texts):] {
		v.add(text, mask(text))
	}
}

func (v *view) add(text, masked string) {
	if v.prints == nil {
		v.prints = map[uint64]bool{}
	}
	v.texts = append(v.texts, text)
	for mark := range fingerprints(masked) {
		v.prints[mark] = true
	}
}

// hiddenPercent is how much of a passage must be new for it to be worth quoting.
const hiddenPercent = 20

// isNew reports whether enough of a passage is in none of the views.
func isNew(passage string, views ...*view) bool {
	all, hidden := 0, 0
	for mark := range fingerprints(passage) {
		all++
		if !slices.ContainsFunc(views, func(v *view) bool { return v.prints[mark] }) {
			hidden++
		}
	}
	if all > 0 {
		return hidden*100 >= all*hiddenPercent
	}
	passage = strings.TrimSpace(passage)
	holds := func(text string) bool { return strings.Contains(text, passage) }
	return passage != "" && !slices.ContainsFunc(views, func(v *view) bool { return slices.ContainsFunc(v.texts, holds) })
}

// fingerprints yields the hashes of some of the runs of 16 bytes in text, without
// its ASCII spacing, escaped or not, and punctuation. Which ones depends on the
// runs alone, so the same words give the same hashes wherever they stand.
func fingerprints(text string) iter.Seq[uint64] {
	const (
		runBytes = 16
		oneIn    = 4
		mixA     = 0x9e3779b97f4a7c15
		mixB     = 0xc2b2ae3d27d4eb4f
	)
	return func(yield func(uint64) bool) {
		var older, newer uint64 // the last 16 bytes
		n := 0
		for i := range len(text) {
			c := text[i]
			escape := i > 0 && text[i-1] == '\\' && (c == 'n' || c == 't' || c == 'r')
			if escape || c < utf8.RuneSelf && !inWord(rune(c)) {
				continue
			}
			older, newer = older<<8|newer>>56, newer<<8|uint64(c)
			n++
			hash := older*mixA + newer*mixB
			if n >= runBytes && hash < 1<<64/oneIn && !yield(hash) {
				return
			}
		}
	}
}
