package search

// This file reads a query: which words it has, and which of them tell what it
// is about.

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/winnow/winnow/internal/clip"
)

const (
	// maxQueryBytes is how much of a query is used. People ask before or after
	// what they paste, so a longer one loses its middle.
	maxQueryBytes = 2048

	// weakWeight is that of a [Weak] term, where a word has 1.
	weakWeight = 0.3

	// shortLetters is the length up to which words are common in any language.
	shortLetters = 2

	// doubtfulLetters is the length up to which a word may well be common.
	doubtfulLetters = 4

	// soundPairs is how many pairs in a row make a word, in an alphabet that is
	// written without spaces.
	soundPairs = 3
)

// A Key is a distinct word of a query.
type Key struct {
	// Forms are the terms, any of which is the word. The first is its own.
	Forms []string

	// With are terms that a passage must have as well.
	With []string

	Class  Class
	Weight float64

	// doubtful marks a word that may be a common one of a language with no list.
	doubtful bool
}

// A Query is the words to search by.
type Query []Key

// Terms returns each term that the query needs, once.
func (q Query) Terms() []string {
	var terms []string
	for _, k := range q {
		terms = append(append(terms, k.Forms...), k.With...)
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

// Bounded returns the part of a text that a query uses.
func Bounded(text string) string {
	if len(text) <= maxQueryBytes {
		return text
	}
	return clip.Head(text, maxQueryBytes/2) + "\n" + clip.Tail(text, maxQueryBytes/2)
}

// Query returns the words of a search that someone asked for. The common words
// of English count only if there is no other, and those of other languages
// count for little.
func (a *Analyzer) Query(text string) Query {
	text = Bounded(text)
	all, common := keys(a.Terms(text)), a.commonTerms(text)
	for i, k := range all {
		if common[k.Forms[0]] {
			all[i].Weight = weakWeight
		}
	}
	isStop := func(k Key) bool { return k.Class == Stop }
	if slices.ContainsFunc(all, func(k Key) bool { return !isStop(k) }) {
		return slices.DeleteFunc(all, isStop)
	}
	return all
}

// Telling returns the words that tell what a message is about, for a search that
// nobody asked for. There may be none.
func (a *Analyzer) Telling(text string) Query {
	text = Bounded(text)
	common := a.commonTerms(text)
	all := keys(a.Terms(thaiGrammar.Replace(text)))
	known := len(common) > 0 || slices.ContainsFunc(all, func(k Key) bool { return k.Class == Stop })
	var telling Query
	var pairs []string // the latest of an alphabet without spaces
	for _, k := range all {
		own := k.Forms[0]
		first, _ := utf8.DecodeRuneInString(own)
		if k.Class == Stop || k.Class == Weak || common[k.Forms[len(k.Forms)-1]] || common[own] || isShort(own, text) {
			continue
		}
		if spellsSounds(first) {
			pairs = append(pairs, own)
			if len(pairs) < soundPairs {
				continue
			}
			k.With = pairs[len(pairs)-soundPairs : len(pairs)-1]
		}
		k.doubtful = !known && unicode.IsLetter(first) && !unspaced(first) && utf8.RuneCountInString(own) <= doubtfulLetters
		telling = append(telling, k)
	}
	return telling
}

// isShort reports whether a term of text is one of the very short words that are
// common in any language. A number is not, nor a name such as "UK" or "Go".
func isShort(term, text string) bool {
	letters := []rune(term)
	if len(letters) > shortLetters || unspaced(letters[0]) || slices.ContainsFunc(letters, func(r rune) bool { return !unicode.IsLetter(r) }) {
		return false
	}
	first := true
	for word := range strings.FieldsFuncSeq(text, isSpacing) {
		// A capital at the start of the text says nothing.
		name := word != strings.ToLower(word) && (!first || word == strings.ToUpper(word))
		if !name && Fold(word) == term {
			return true
		}
		first = false
	}
	return false
}

func isSpacing(r rune) bool { return !inWord(r) }

// commonTerms returns the terms of text that are common words of a language other
// than English, if text shows more signs of that language than of English.
func (a *Analyzer) commonTerms(text string) map[string]bool {
	// A sure sign counts for two. The host's naming a language counts for one.
	votes, english := map[string]int{}, 0
	for _, tag := range a.Languages {
		votes[primaryTag(tag)] = 1
	}
	words := strings.FieldsFunc(norm.NFC.String(strings.ToLower(text)), isSpacing)
	for _, word := range words {
		if stopWords[word] && len(word) > 1 {
			english++
		}
		for _, s := range commonWords()[word] {
			votes[s.language]++
			if s.sure {
				votes[s.language]++
			}
		}
	}
	spoken := func(s sign) bool { return votes[s.language] >= 2 && votes[s.language] > 2*english }
	common := map[string]bool{}
	for _, word := range words {
		if slices.ContainsFunc(commonWords()[word], spoken) {
			common[englishStem(Fold(word))] = true
		}
	}
	return common
}

// keys groups terms into distinct words.
func keys(terms []Term) Query {
	var q Query
	seen, repeat := map[string]bool{}, false
	for _, t := range terms {
		if t.Class == Variant {
			if !repeat {
				q[len(q)-1].Forms = append(q[len(q)-1].Forms, t.Text)
			}
			continue
		}
		repeat, seen[t.Text] = seen[t.Text], true
		if repeat {
			continue
		}
		k := Key{Forms: []string{t.Text}, Class: t.Class, Weight: 1}
		if t.Class == Weak {
			k.Weight = weakWeight
		}
		q = append(q, k)
	}
	return q
}
