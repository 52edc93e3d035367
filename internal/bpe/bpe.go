// Package bpe counts the tokens of OpenAI's public encodings.
//
// It only counts, which lets it skip most of what an encoder does: there is no
// regular expression, no list of tokens and, for most texts, no allocation.
// Special tokens such as <|endoftext|> count as the ordinary text that they
// are, and a byte that is not UTF-8 counts as U+FFFD, which is what JSON turns
// it into. Each vocabulary is loaded on first use.
package bpe

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

var (
	o200k  = newEncoding("o200k_base", splitO200k)
	cl100k = newEncoding("cl100k_base", splitCl100k)
)

// O200k returns the tokens of text in o200k_base.
func O200k(text string) int { return o200k().count(text) }

// Cl100k returns the tokens of text in cl100k_base.
func Cl100k(text string) int { return cl100k().count(text) }

// Lookup returns the counter of the named encoding.
func Lookup(name string) (func(text string) int, error) {
	switch name {
	case "o200k_base":
		return O200k, nil
	case "cl100k_base":
		return Cl100k, nil
	case "p50k_base", "p50k_edit":
		return p50k, nil
	case "r50k_base":
		return r50k, nil
	}
	return nil, fmt.Errorf("unknown encoding %q: want o200k_base, cl100k_base, p50k_base, p50k_edit or r50k_base", name)
}

type encoding struct {
	vocabulary *vocabulary
	split      splitter
}

func newEncoding(name string, split splitter) func() *encoding {
	return sync.OnceValue(func() *encoding {
		fillClasses()
		return &encoding{loadVocabulary(name), split}
	})
}

func (e *encoding) count(text string) int {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	tokens := 0
	for start := 0; start < len(text); {
		end := e.split(text, start)
		if end-start == 1 || e.vocabulary.has(text, start, end) {
			tokens++
		} else {
			tokens += e.vocabulary.merge(text, start, end)
		}
		start = end
	}
	return tokens
}
