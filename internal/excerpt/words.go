package excerpt

// This file finds the words of a text, and says what each is worth.

import (
	"math"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A Topic holds the words that a conversation uses. The zero value is empty.
// Once filled, it may be used by many goroutines.
type Topic struct {
	weights map[uint64]float32
	top     float32
	// Most words are not in the topic, and a bit says so faster than the map.
	maybe [1 << 9]uint64
}

// Add takes in the words of text. Only the ratios of weights matter. A word
// keeps the greatest weight that it was given, so being common earns it nothing.
func (t *Topic) Add(text string, weight float64) {
	if !(weight > 0) {
		return
	}
	if t.weights == nil {
		t.weights = map[uint64]float32{}
	}
	w := float32(min(weight, math.MaxFloat32))
	t.top = max(t.top, w)
	raise := func(hash uint64) {
		if t.weights[hash] < w {
			t.weights[hash] = w
			at, bit := t.bitOf(hash)
			*at |= bit
		}
	}
	var phrases phrases
	eachWord(text, func(hash uint64, k kind, length int) {
		raise(hash)
		if both, ok := phrases.after(hash, k, length); ok {
			raise(both)
		}
	})
}

// phrases pairs each word with the one before it. That two texts share a pair
// says far more than that they share a word.
type phrases struct {
	last   uint64
	length int
}

func (p *phrases) after(hash uint64, k kind, length int) (both uint64, ok bool) {
	const leastLetters = 9 // Shorter pairs, such as "of the", are in every text.
	if k == compound || k == hump || k == pair {
		return 0, false
	}
	both, ok = mix(p.last+2, hash), p.length > 0 && p.length+length >= leastLetters
	p.last, p.length = hash, length
	return both, ok
}

// share returns a word's weight, from 0 to 1.
func (t *Topic) share(hash uint64) float32 {
	if t == nil {
		return 0
	}
	if at, bit := t.bitOf(hash); *at&bit == 0 {
		return 0
	}
	return t.weights[hash] / t.top
}

func (t *Topic) bitOf(hash uint64) (at *uint64, bit uint64) {
	return &t.maybe[hash>>6%uint64(len(t.maybe))], 1 << (hash % 64)
}

// A kind is a class of words.
type kind uint8

const (
	plain    kind = iota // letters
	figure               // digits
	code                 // letters and digits, as in a hash
	pair                 // two characters of a script that has no spaces
	compound             // words joined by punctuation, such as pod-512 or main.go
	camel                // words joined by capitals, such as retryLimit
	hump                 // one of those
	phrase               // two words in a row
)

const (
	// A word of small letters is known by its first few, so that most of its
	// inflections match, in any language.
	stemLetters = 6

	hashSeed  = 14695981039346656037 // of FNV-1a
	hashPrime = 1099511628211
)

func mix(hash, with uint64) uint64 { return (hash ^ with) * hashPrime }

// A class is a class of characters.
type class uint8

const (
	other class = iota
	joiner
	unspaced
	small
	capital
	digit
)

var asciiClasses = func() (classes [utf8.RuneSelf]class) {
	for r := range rune(utf8.RuneSelf) {
		classes[r] = classOf(r)
	}
	return classes
}()

func classOf(r rune) class {
	const firstUnspaced = 0xE00 // Thai
	const firstCommonHan, lastCommonHan = 0x4E00, 0x9FFF
	switch {
	case r == '-' || r == '_' || r == '.':
		return joiner
	case r >= firstCommonHan && r <= lastCommonHan:
		return unspaced
	case r >= firstUnspaced && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return unspaced
	case unicode.IsUpper(r):
		return capital
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return small
	case unicode.IsDigit(r):
		return digit
	}
	return other
}

// next returns the class of the character at text[i], the character as a small
// letter, and its size.
func next(text string, i int) (c class, r rune, size int) {
	if b := text[i]; b < utf8.RuneSelf {
		return asciiClasses[b], rune(b | ('a' - 'A')), 1
	}
	r, size = utf8.DecodeRuneInString(text[i:])
	return classOf(r), unicode.ToLower(r), size
}

// eachWord calls yield with the hash of each word, its kind, and its length in
// characters. Words are hashed in place because this runs over every byte of
// every result.
func eachWord(text string, yield func(hash uint64, k kind, length int)) {
	var joined uint64 // the hash of the compound so far
	var parts int
	var before rune // the last character, if it is of an unspaced script
	for i := 0; i < len(text); {
		if b := text[i]; b < utf8.RuneSelf && asciiClasses[b] == other && parts <= 1 { // the commonest case
			i, joined, parts, before = i+1, 0, 0, 0
			continue
		}
		c, r, size := next(text, i)
		if c < small {
			before = yieldPair(before, r, c == unspaced, yield)
			if c != joiner {
				if parts > 1 {
					yield(joined, compound, parts)
				}
				joined, parts = 0, 0
			}
			i += size
			continue
		}
		start, hash, stem := i, uint64(hashSeed), uint64(0)
		length, digits, humps := 0, 0, false
		for last := other; c >= small; c, r, size = next(text, i) {
			hash, length = mix(hash, uint64(r)), length+1
			if length <= stemLetters {
				stem = hash
			}
			if c == digit {
				digits++
			}
			humps = humps || c == capital && last == small
			last, i = c, i+size
			for ; i < len(text) && isSmall(text[i]); i++ { // the commonest case
				hash, length, last = mix(hash, uint64(text[i])), length+1, small
				if length <= stemLetters {
					stem = hash
				}
			}
			if i == len(text) {
				break
			}
		}
		joined, parts, before = mix(joined+1, hash), parts+1, 0
		yieldWord(text[start:i], hash, stem, length, digits, humps, yield)
	}
	if parts > 1 {
		yield(joined, compound, parts)
	}
}

// yieldPair yields two characters in a row of an unspaced script. It returns r if
// that is of one, and else 0.
func yieldPair(before, r rune, unspaced bool, yield func(hash uint64, k kind, length int)) rune {
	if !unspaced {
		return 0
	}
	if before != 0 {
		yield(mix(mix(hashSeed, uint64(before)), uint64(r)), pair, 2)
	}
	return r
}

// yieldWord yields a word as the kind that its digits and humps make it.
func yieldWord(word string, hash, stem uint64, length, digits int, humps bool, yield func(hash uint64, k kind, length int)) {
	switch {
	case digits == length:
		yield(hash, figure, length)
	case digits > 0:
		yield(hash, code, length)
	case humps:
		yield(hash, camel, length)
		eachHump(word, yield)
	default:
		yield(stem, plain, length)
	}
}

// eachHump yields the parts of a name such as retryLimit.
func eachHump(name string, yield func(hash uint64, k kind, length int)) {
	stem, length, last := uint64(hashSeed), 0, other
	for i := 0; i < len(name); {
		c, r, size := next(name, i)
		if c == capital && last == small {
			yield(stem, hump, length)
			stem, length = hashSeed, 0
		}
		if length < stemLetters {
			stem = mix(stem, uint64(r))
		}
		length, last, i = length+1, c, i+size
	}
	yield(stem, hump, length)
}

// What a word is worth. The unit is a long word that a text uses once.
const (
	fullLetters   = 7    // A shorter word is worth less in proportion: in any language, it is more common.
	figureWorth   = 0.5  // for a number with the word before it
	codeWorth     = 0.25 // Unless the conversation names it, a hash says little.
	pairWorth     = 0.45 // Each character is in two pairs.
	topicWorth    = 5    // times its own worth, at the topic's greatest weight
	askedWorth    = 6    // for an id or a compound name, at the topic's greatest weight
	phraseWorth   = 5    // at the topic's greatest weight
	idDigits      = 3    // from which a number in the topic is taken for an id
	worthOnceSaid = 0.8  // of what it was, each time that a word is shown
)

// alarms are words that tools use for trouble. They only add weight.
var alarms = func() (t Topic) {
	t.Add("error errors fail failed failure fatal panic exception warning warn denied refused timeout crash killed invalid rejected cannot unable undefined traceback", 1)
	return t
}()

type word struct {
	worth  float32
	alarm  bool
	pieces int32 // that use it
	last   int32 // where the words of the last of those begin in uses
}

// A vocabulary holds the words of one text.
type vocabulary struct {
	about *Topic
	index map[uint64]int32 // into words, by hash
	words []word
	uses  []int32 // into words: the distinct words of each piece in turn
}

// read notes the words of a piece, and returns where they lie in v.uses.
func (v *vocabulary) read(key, text string) (from, to int32) {
	from = int32(len(v.uses))
	var label uint64
	afterFigure := false
	var phrases phrases
	note := func(hash uint64, k kind, length int) {
		if both, ok := phrases.after(hash, k, length); ok && v.about.share(both) > 0 {
			v.use(both, phrase, length, from)
		}
		switch k {
		case hump:
			if v.about.share(hash) > 0 || alarms.share(hash) > 0 {
				v.use(hash, k, length, from)
			}
		case plain, camel, pair:
			v.use(hash, k, length, from)
			label, afterFigure = hash, false
		case figure:
			// "3 failed" and "line 3" do not repeat each other. The later
			// numbers of a date or an address add nothing.
			if !afterFigure {
				v.use(mix(label+1, hash), figure, length, from)
			}
			if length >= idDigits && v.about.share(hash) > 0 {
				v.use(hash, code, length, from)
			}
			afterFigure = true
		case code:
			v.use(hash, k, length, from)
			afterFigure = true
		case compound:
			if v.about.share(hash) > 0 {
				v.use(hash, k, length, from)
			}
		}
	}
	eachWord(key, note)
	eachWord(text, note)
	return from, int32(len(v.uses))
}

func (v *vocabulary) use(hash uint64, k kind, length int, from int32) {
	i, known := v.index[hash]
	if !known {
		i = int32(len(v.words))
		v.index[hash] = i
		v.words = append(v.words, word{worth: v.worthOf(hash, k, length), alarm: alarms.share(hash) > 0, last: -1})
	}
	if w := &v.words[i]; w.last != from {
		w.last = from
		w.pieces++
		v.uses = append(v.uses, i)
	}
}

func (v *vocabulary) worthOf(hash uint64, k kind, length int) float32 {
	share := v.about.share(hash)
	switch {
	case k == figure:
		return figureWorth
	case k == compound || k == code && length >= idDigits:
		return codeWorth + float32(askedWorth*share)
	case k == camel:
		return 1 + float32(askedWorth*share)
	case k == phrase:
		return phraseWorth * share
	case k == code:
		return codeWorth
	case k == pair:
		return pairWorth * (1 + float32(topicWorth*share))
	}
	return float32(min(length, fullLetters)) / fullLetters * (1 + float32(topicWorth*share))
}

// alarming reports whether any of the words is one for trouble.
func (v *vocabulary) alarming(from, to int32) bool {
	return slices.ContainsFunc(v.uses[from:to], func(i int32) bool { return v.words[i].alarm })
}

// weigh lowers the worth of words that many pieces use, once all are read.
func (v *vocabulary) weigh() {
	for i := range v.words {
		w := &v.words[i]
		w.worth /= float32(math.Sqrt(float64(w.pieces)))
	}
}

// said lowers the worth of words that are now shown.
func (v *vocabulary) said(from, to int32) {
	const least = 1e-6 // Arithmetic on far smaller numbers is slow.
	for _, i := range v.uses[from:to] {
		v.words[i].worth = max(v.words[i].worth*worthOnceSaid, least)
	}
}
