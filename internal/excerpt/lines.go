package excerpt

// This file reads a text line by line, and weighs each line.

import (
	"hash/maphash"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow/internal/clip"
)

// What multiplies a line's worth.
const (
	errorWeight   = 3    // for the report of a failure
	causeWeight   = 2    // for the lines that follow it
	headingWeight = 2    // for a declaration, a file of a diff or an element with an id
	changeWeight  = 1.5  // for a line that a diff adds or removes
	edgeWeight    = 1.5  // for the first and the last line, and less for those near them
	likeWeight    = 0.35 // for a line like an earlier one
	linkWeight    = 0.15 // for an address that nobody asked about
)

const labelledWorth = 1 // of a line such as "Status: Pending", beyond its words

const (
	causeLines     = 2    // that follow an error
	edgeLines      = 6    // at either end
	mostErrorBytes = 1000 // A longer line is weighed sentence by sentence.
	leastEchoBytes = 32   // from which a line is shown only once under one heading
	mostEchoes     = 3    // times that a shorter one is, such as a closing bracket
)

// A line is a line of the text, or a JSON value that spans several.
type line struct {
	text       string // without its number and indentation
	indent     int
	piece, end id // the pieces from one up to the other are its own
	shape      uint64
	isJSON     bool
	fragment   bool // It is a record of a list whose opening is lost.
}

// A reader adds the lines of one text to a tree.
type reader struct {
	*tree
	at         place
	outline    outline
	sinceError int // lines
}

// readLines adds the lines of text.
func (t *tree) readLines(at place, text string) {
	r, start := reader{tree: t, at: at, sinceError: causeLines}, len(t.lines)
	for size, fragment := -1, false; text != ""; {
		if size < 0 {
			size, fragment = strings.IndexByte(text, '\n'), false
		}
		if size < 0 {
			size = len(text)
		}
		used := r.readJSON(text, size, fragment)
		if used == 0 {
			r.readLine(text[:size])
			used = min(size+1, len(text))
		} else if strings.HasPrefix(text[used:], ",") {
			used, fragment = used+1, true
		}
		text, size = text[used:], size-used
	}
	lines := t.lines[start:]
	for i := range min(edgeLines, len(lines)/2) {
		weight := 1 + (edgeWeight-1)/float32(i+1)
		for _, l := range []line{lines[i], lines[len(lines)-1-i]} {
			if !l.isJSON && at.under == none {
				t.scale(l.piece, l.end, weight)
			}
		}
	}
	t.findLists(lines)
	clear(lines)
	t.lines = t.lines[:start]
}

// readJSON adds the JSON that begins in the first size bytes of text, if any,
// and what stands before it. It returns the bytes that it used.
func (r *reader) readJSON(text string, size int, fragment bool) int {
	raw, start := r.findJSON(text, size)
	if raw == "" {
		return 0
	}
	before, mark, lines := *r, r.end(), len(r.lines)
	lead, at := text[:start], r.at
	margin := len(lead) - len(trimIndent(lead))
	if margin < len(lead) {
		r.readLine(lead)
		at = at.below(r.anchor(mark))
	} else if above := r.outline.above(levelAt(lead)); above != none {
		at.under = above
	}
	at.indent += int32(margin)
	l := line{piece: r.end(), indent: margin, isJSON: true, fragment: fragment || strings.HasSuffix(lead, "},")}
	used, whole := r.addJSON(at, gjson.Parse(raw))
	if brokenOff := start+len(raw) == len(text) && used > smallObjectBytes; !whole && !brokenOff || r.end() == l.piece {
		r.jsonSpare -= len(raw)
		if r.end() > mark {
			r.truncate(mark)
		}
		*r = before
		r.lines = r.lines[:lines]
		return 0
	}
	l.end = l.piece + 1
	for l.end < r.end() && r.pieces[l.end].parent != root {
		l.end++
	}
	r.lines = append(r.lines, l)
	if r.pieces[l.piece].form == object && margin == len(lead) {
		r.outline.push(l.piece, levelAt(lead))
	}
	return start + used
}

func (r *reader) readLine(text string) {
	shown, body := withoutNumber(strings.TrimRight(text, " \t\r"))
	bare := trimIndent(body)
	l := line{text: bare, indent: len(body) - len(bare), piece: r.end()}
	switch {
	case bare == "":
		r.outline.blank()
		return
	case bare == Gap:
		r.add(root, piece{form: gap})
		r.outline.blank()
	case r.isNote(bare):
		r.addNote(place{r.at.indent + int32(l.indent), r.outline.above(levelAt(body[:l.indent]))}, none, bare)
	default:
		words := int32(len(r.uses))
		r.addLine(r.at, shown)
		l.shape = shapeOf(bare)
		weight := r.outline.place(r.tree, l.piece, body)
		novelty := r.novelty(l)
		r.sinceError++
		switch {
		case len(bare) > mostErrorBytes || isCode(bare):
		case clip.IsErrorLine(bare):
			weight, r.sinceError = weight*errorWeight, 0
			r.favourError(l.piece, novelty)
		case r.alarming(words, int32(len(r.uses))) && (strings.Contains(bare, aligned) || strings.Contains(bare, ": ")):
			weight *= causeWeight
			r.favourError(l.piece, novelty)
		case r.sinceError <= causeLines:
			weight *= causeWeight
		}
		r.scale(l.piece, r.end(), weight*novelty)
	}
	l.end = r.end()
	r.lines = append(r.lines, l)
}

// favourError gives the newest line, if it is the first of its kind, worth by
// its length. An error repeats its own words, and ends with its cause.
func (t *tree) favourError(line id, novelty float32) {
	const bytesPerWord = 24
	for n := line; n < t.end() && novelty == 1; n++ {
		t.pieces[n].extra += float32(len(t.pieces[n].text)) / bytesPerWord
	}
}

// anchor returns the piece that stands for a line when another needs it.
func (t *tree) anchor(n id) id {
	if t.pieces[n].form == sentences {
		n = t.pieces[n].first
	}
	if t.pieces[n].form == gap {
		return none
	}
	return n
}

func trimIndent(text string) string {
	for text != "" && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// echoSeed differs between processes, but only equality of its hashes is used.
var echoSeed = maphash.MakeSeed()

// novelty returns a weight for how a line differs from those before it. Of like
// lines the first stands for all, so the others make its words no commoner.
func (t *tree) novelty(l line) float32 {
	p := &t.pieces[l.piece]
	echo := mix(maphash.String(echoSeed, l.text), uint64(p.needs))
	t.repeats[echo]++
	t.repeats[l.shape]++
	if t.repeats[l.shape] == 1 {
		return 1
	}
	for _, w := range t.uses[p.from:p.to] {
		t.words[w].pieces = max(t.words[w].pieces-1, 1)
	}
	if echoes := t.repeats[echo]; echoes > mostEchoes || echoes > 1 && len(l.text) >= leastEchoBytes {
		return 0
	}
	return likeWeight
}

// shapeOf returns a hash that is the same for lines that differ only in fields
// with digits, such as times, counts and generated names.
func shapeOf(text string) uint64 {
	shape, field, digits := uint64(hashSeed), uint64(0), false
	for i := 0; i <= len(text); i++ {
		if i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != '"' && text[i] < utf8.RuneSelf {
			field, digits = mix(field, uint64(text[i])), digits || isDigit(text[i])
			continue
		}
		if field != 0 && !digits {
			shape = mix(shape, field)
		}
		if i < len(text) && text[i] >= utf8.RuneSelf {
			shape = mix(shape, uint64(text[i]))
		}
		field, digits = 0, false
	}
	return shape
}

func isDigit(b byte) bool  { return '0' <= b && b <= '9' }
func isSmall(b byte) bool  { return 'a' <= b && b <= 'z' }
func isLetter(b byte) bool { return isSmall(b | ('a' - 'A')) }

// withoutNumber takes apart a line that a file viewer numbered. It returns the
// line without the number's padding, and the line as the file has it.
func withoutNumber(text string) (shown, body string) {
	shown = trimIndent(text)
	digits := 0
	for digits < len(shown) && isDigit(shown[digits]) {
		digits++
	}
	if digits == 0 {
		return text, text
	}
	rest := shown[digits:]
	for _, mark := range []string{"\t", "→", "|", ":", "-"} {
		body, numbered := strings.CutPrefix(rest, mark)
		if numbered && (body == "" || !isDigit(body[0])) {
			return shown, body
		}
	}
	return text, text
}
