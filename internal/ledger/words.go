package ledger

// This file reads a passage once, for its words and its size. Words are kept as
// hashes, since all that is asked of them is whether two are the same. Each fold
// reads the whole ledger again, which package search would do too slowly.

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// FNV-1a, which is the same in every process.
const hashBasis, hashPrime = 2166136261, 16777619

// isName is the bit of a word's hash that says it is shaped like a name or a
// figure: it has a digit or an inner capital, or is joined to the next word.
const isName = 1

// About how many bytes of each sort a tokenizer puts in a token.
const lettersPerToken, digitsPerToken, symbolsPerToken = 8, 3, 4

// The classes of bytes.
const (
	symbol uint8 = iota
	wide         // part of a character outside ASCII
	small
	capital
	digit
)

var classes = func() (classes [256]uint8) {
	for b := range classes {
		switch r := rune(b); {
		case r >= utf8.RuneSelf:
			classes[b] = wide
		case unicode.IsLower(r):
			classes[b] = small
		case unicode.IsUpper(r):
			classes[b] = capital
		case unicode.IsDigit(r):
			classes[b] = digit
		}
	}
	return classes
}()

// add appends a passage with its words and its estimated tokens.
func (f *fitter) add(p passage, text string) {
	p.from = int32(len(f.hashes))
	tokens := 0
	if p.opensLine {
		tokens++
	}
	for i := 0; i < len(text); {
		start := i
		for i < len(text) && classes[text[i]] == symbol {
			i++
		}
		if n := i - start; n > 1 || n == 1 && text[start] != ' ' { // One space joins the next token.
			tokens += 1 + min(n/symbolsPerToken, 2)
		}
		if i == len(text) {
			break
		}
		hash, size, wordTokens := readWord(text[i:])
		if size > 0 {
			f.hashes = append(f.hashes, hash)
		} else {
			_, size = utf8.DecodeRuneInString(text[i:])
		}
		i, tokens = i+size, tokens+wordTokens
	}
	p.to, p.tokens = int32(len(f.hashes)), int32(tokens)
	f.passages = append(f.passages, p)
}

// readWord returns the hash of the word that text opens with, whatever its case,
// with its bytes and its estimated tokens. In a script that is written without
// spaces, each character counts as a word.
func readWord(text string) (hash uint32, size, tokens int) {
	const lowerCase = 'a' - 'A' // a bit that digits have too
	hash = hashBasis
	digits, named := 0, false
	for size < len(text) {
		c := text[size]
		class := classes[c]
		if class >= small {
			if class != small {
				named = named || size > 0
				digits += int(class - capital)
			}
			hash, size = (hash^uint32(c|lowerCase))*hashPrime, size+1
			continue
		}
		if class == symbol {
			named = named || (c == '_' || c == '.' || c == '/' || c == '-') && size+1 < len(text) && classes[text[size+1]] >= small
			break
		}
		r, n := utf8.DecodeRuneInString(text[size:])
		if !unicode.IsLetter(r) && !unicode.IsMark(r) || unspaced(r) && size > 0 {
			break
		}
		hash, size = (hash^uint32(unicode.ToLower(r)))*hashPrime, size+n
		if unspaced(r) {
			break
		}
	}
	// The lowest bit of FNV is its weakest, so it is the one to give up.
	hash &^= isName
	if named || digits > 0 {
		hash |= isName
	}
	switch digits {
	case 0:
		return hash, size, 1 + size/lettersPerToken
	case size:
		return hash, size, 1 + (size-1)/digitsPerToken
	}
	return hash, size, 1 + size/2 // An id changes between letters and digits all the time.
}

// unspaced reports whether r is of a script that does not part its words.
func unspaced(r rune) bool {
	const firstThai = 0x0E00
	return r >= firstThai && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// shapeOf returns a hash that is the same for lines which differ only in their
// names and figures, or 0 for a line of nothing else.
func shapeOf(words []uint32) uint32 {
	var shape uint32
	for _, hash := range words {
		if hash&isName == 0 {
			shape = (shape ^ hash) * hashPrime
		}
	}
	return shape
}

// pathHash returns the hash of the last path in a line, or 0.
func pathHash(line string) uint32 {
	slash := strings.LastIndexByte(line, '/')
	if slash < 0 {
		return 0
	}
	const ends = " ,=\"'"
	path := line[strings.LastIndexAny(line[:slash], ends)+1:]
	if end := strings.IndexAny(path, ends); end >= 0 {
		path = path[:end]
	}
	hash := uint32(hashBasis)
	for i := range len(path) {
		hash = (hash ^ uint32(path[i])) * hashPrime
	}
	return hash
}
