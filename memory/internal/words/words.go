// Package words turns text into search terms. The terms are stored, so a change
// here hides what was indexed before it.
package words

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// Class says how much a term tells.
type Class int

// The classes.
const (
	// Word is a word, a part of an identifier, or two letters of a script that
	// is written without spaces.
	Word Class = iota
	// Whole is an identifier or a path whose parts follow as words.
	Whole
	// Letter is one letter of a script that is written without spaces.
	Letter
	// Stop is a word too common to search by, unless there is no other.
	Stop
)

// Term is one term of a text.
type Term struct {
	Text  string
	Class Class

	// Asked says that the term stands in a question.
	Asked bool
}

// maxTermBytes bounds a term. A longer one ends in a hash of itself.
const maxTermBytes = 64

// joiners tie words into an identifier, a path or an address.
const joiners = `_-./\:@`

// Analyzer remembers the stems that it has worked out. The zero value works.
type Analyzer struct {
	stems map[string]string
	terms []Term
	start int // the first term of the present sentence
}

// Terms returns the terms of text in order. The slice is valid until the next call.
func (a *Analyzer) Terms(text string) []Term {
	a.terms, a.start = a.terms[:0], 0
	for text = plain(text); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case unspaced(r):
			size = span(text, func(r rune) bool { return unspaced(r) || unicode.IsMark(r) })
			a.pairs(text[:size])
		case inWord(r):
			size = tokenLength(text)
			a.token(text[:size])
		case unicode.Is(unicode.So, r) && r != utf8.RuneError:
			a.add(string(r), Word)
		case strings.ContainsRune(".!?\n。", r):
			for ; a.start < len(a.terms); a.start++ {
				a.terms[a.start].Asked = r == '?'
			}
		}
		text = text[size:]
	}
	return a.terms
}

// plain removes accents, and differences of width, ligature and apostrophe.
func plain(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	accent := runes.Predicate(func(r rune) bool { return r >= 0x300 && r <= 0x36f })
	// None of these transformers can fail.
	text, _, _ = transform.String(transform.Chain(norm.NFKD, runes.Remove(accent), norm.NFC), text)
	return strings.ReplaceAll(text, "’", "'")
}

// Fold returns a word without its case and accents.
func Fold(word string) string { return lower(plain(word)) }

func lower(word string) string {
	if len(word) == utf8.RuneCountInString(word) {
		return strings.ToLower(word)
	}
	return cases.Fold().String(word)
}

// unspaced includes Hangul, whose words carry their particles.
func unspaced(r rune) bool {
	return r >= 0xe00 && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func inWord(r rune) bool {
	return (unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) && !unicode.Is(unicode.Variation_Selector, r)) && !unspaced(r)
}

func isJoiner(r rune) bool { return strings.ContainsRune(joiners, r) }

// span returns the length of the opening of text whose runes are all in.
func span(text string, in func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, in))
}

// tokenLength measures the words at the start of text that joiners or
// apostrophes hold together, with the signs that end names such as C++ and F#.
func tokenLength(text string) int {
	end := span(text, inWord)
	for {
		gap := span(text[end:], isJoiner)
		if strings.HasPrefix(text[end:], "'") {
			gap = 1
		}
		word := span(text[end+gap:], inWord)
		if word == 0 || gap > len("://") || strings.HasPrefix(text[end:], "..") {
			break
		}
		end += gap + word
	}
	for _, sign := range []string{"++", "#"} {
		if rest, ok := strings.CutPrefix(text[end:], sign); ok && span(rest, inWord) == 0 {
			return end + len(sign)
		}
	}
	return end
}

// pairs adds each letter of a run and each two that are neighbours.
func (a *Analyzer) pairs(run string) {
	letters := []rune(run)
	for i, r := range letters {
		a.add(string(r), Letter)
		if i > 0 {
			a.add(string(letters[i-1:i+1]), Word)
		}
	}
}

// token adds a token whole, and then its parts: a path's segments, a file's
// name without its extension, and the words of an identifier.
func (a *Analyzer) token(token string) {
	for _, separators := range []string{`:@`, `/\`, `.`, `_-`} {
		if !strings.ContainsAny(token, separators) {
			continue
		}
		a.add(lower(token), Whole)
		for part := range strings.FieldsFuncSeq(token, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
			a.token(part)
		}
		return
	}
	if name := strings.TrimRight(token, "+#"); name != token {
		a.add(lower(token), Whole)
		token = name
	}
	a.word(token)
	if parts := humps(token); len(parts) > 1 {
		for _, part := range parts {
			a.word(part)
		}
	}
}

// humps splits parseHTTPRequest into parse, HTTP and Request.
func humps(word string) []string {
	var parts []string
	var before rune
	start := 0
	for i, r := range word {
		if i > 0 && unicode.IsUpper(r) {
			next, _ := utf8.DecodeRuneInString(word[i+utf8.RuneLen(r):])
			if unicode.IsLower(before) || before != '\'' && unicode.IsLower(next) && word[i+utf8.RuneLen(r):] != "s" {
				parts, start = append(parts, word[start:i]), i
			}
		}
		before = r
	}
	return append(parts, word[start:])
}

func (a *Analyzer) word(word string) {
	word = lower(word)
	if before, after, found := strings.Cut(word, "'"); found && contractions[after] {
		word = before
	}
	switch {
	case word == "":
	case stopWords[word] || strings.HasSuffix(word, "n't"):
		a.add(word, Stop)
	default:
		a.add(a.stem(word), Word)
	}
}

func (a *Analyzer) stem(word string) string {
	if len(word) > maxTermBytes || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	stem, ok := a.stems[word]
	if !ok {
		if stem = word; baseForms[word] != "" {
			stem = baseForms[word]
		}
		stem = english.Stem(stem, true)
		if a.stems == nil {
			a.stems = map[string]string{}
		}
		a.stems[word] = stem
	}
	return stem
}

func (a *Analyzer) add(text string, class Class) {
	if len(text) > maxTermBytes {
		sum := fnv.New64a()
		_, _ = sum.Write([]byte(text)) // a hash never fails
		text = fmt.Sprintf("%s%016x", text[:maxTermBytes-16], sum.Sum64())
	}
	a.terms = append(a.terms, Term{Text: text, Class: class})
}
