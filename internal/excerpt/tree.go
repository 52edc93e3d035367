package excerpt

// This file holds the tree of pieces, and writes out those that were chosen.

import (
	"strings"
	"sync"
)

// An id is a piece's place in its tree.
type id int32

const (
	none id = iota
	root
)

// A form says how a piece's children are written.
type form uint8

const (
	leaf      form = iota // no children
	gap                   // a gap that the text already had, which is never chosen
	document              // lines
	sentences             // the parts of one line
	tallies               // the parts of a note
	object
	array
)

var forms = [...]struct{ open, between, gap, close string }{
	document:  {"", "\n", Gap, ""},
	sentences: {"", "", Gap + " ", ""},
	tallies:   {noteOpening, noteBetween, Gap, "]"},
	object:    {"{", ",", Gap, "}"},
	array:     {"[", ",", Gap, "]"},
}

// A piece is written as its key and then its text or its children.
type piece struct {
	key  string // of a JSON field, in its quotes
	text string

	parent, first, last, prev, next id
	needs, with                     id // are shown whenever this piece is

	indent   int32   // in spaces, of a line that came from JSON
	from, to int32   // its words, in tree.uses
	weight   float32 // multiplies its worth; at 0 it is shown only if needed
	extra    float32 // worth that it has apart from its words
	form     form
	shown    bool
	surveyed bool // as a row of a list
}

// A tree is one text while it is being shortened.
type tree struct {
	pieces []piece
	vocabulary

	trusted    bool // the text's notes are ours
	isPart     bool // there is more of the text
	pieceBytes int  // above which a line or a sentence is divided
	depth      int  // of the JSON value being read
	jsonSpare  int  // bytes that may yet be scanned for JSON in vain
	repeats    map[uint64]int32

	lines []line // a stack: those of each text that is being read

	size  int  // of the excerpt so far, in bytes
	trial []id // the pieces that the last call of try showed
	queue queue
}

const (
	leastPieceBytes = 24
	mostPieceBytes  = 320
	// A tree that grew past this is not used again, since clearing it would
	// slow down small texts.
	mostPooledWords  = 1 << 13
	mostPooledPieces = 1 << 14
)

var trees = sync.Pool{New: func() any {
	return &tree{repeats: map[uint64]int32{}, vocabulary: vocabulary{index: map[uint64]int32{}}}
}}

func newTree(text string, maxBytes int, about *Topic, trusted bool) *tree {
	t := trees.Get().(*tree)
	t.pieces = append(t.pieces, piece{}, piece{form: document})
	t.about, t.trusted, t.isPart = about, trusted, false
	t.pieceBytes = min(max(maxBytes/2, leastPieceBytes), mostPieceBytes)
	t.jsonSpare = 4 * len(text)
	return t
}

func (t *tree) release() {
	if len(t.words) > mostPooledWords || len(t.pieces) > mostPooledPieces {
		return
	}
	clear(t.pieces)
	clear(t.index)
	clear(t.repeats)
	t.pieces, t.words, t.uses, t.about = t.pieces[:0], t.words[:0], t.uses[:0], nil
	trees.Put(t)
}

// add makes p the last child of parent.
func (t *tree) add(parent id, p piece) id { return t.insert(parent, none, p) }

// insert makes p a child of parent, before next or else at the end.
func (t *tree) insert(parent, next id, p piece) id {
	n := id(len(t.pieces))
	p.parent, p.next = parent, next
	if next == none {
		p.prev, t.pieces[parent].last = t.pieces[parent].last, n
	} else {
		p.prev, t.pieces[next].prev = t.pieces[next].prev, n
	}
	if p.prev == none {
		t.pieces[parent].first = n
	} else {
		t.pieces[p.prev].next = n
	}
	t.pieces = append(t.pieces, p)
	return n
}

// truncate forgets the line or the member n, and all pieces that came later.
func (t *tree) truncate(n id) {
	parent, last := t.pieces[n].parent, t.pieces[n].prev
	for last >= n { // A note was put before it.
		last = t.pieces[last].prev
	}
	clear(t.pieces[n:])
	t.pieces = t.pieces[:n]
	t.pieces[parent].last, t.pieces[last].next = last, none
	if last == none {
		t.pieces[parent].first = none
	}
}

func (t *tree) addText(parent id, text string) id {
	p := piece{text: text, weight: textWeight(text)}
	p.from, p.to = t.read("", text)
	return t.add(parent, p)
}

// scale multiplies the weights of the pieces from one id up to another.
func (t *tree) scale(from, to id, by float32) {
	for n := from; n < to; n++ {
		t.pieces[n].weight *= by
	}
}

// end returns the id that the next piece will have.
func (t *tree) end() id { return id(len(t.pieces)) }

// hidden reports whether n is a piece that is not shown.
func (t *tree) hidden(n id) bool { return n != none && !t.pieces[n].shown }

// growth returns the bytes that showing n adds, once its parent is shown.
func (t *tree) growth(n id) int {
	p := &t.pieces[n]
	own, outer := &forms[p.form], &forms[t.pieces[p.parent].form]
	size := int(p.indent) + len(p.text) + len(own.open) + len(own.close) + len(outer.between)
	if p.key != "" {
		size += len(p.key) + len(":")
	}
	if p.first != none {
		size += len(own.gap)
	}
	before, after := t.hidden(p.prev), t.hidden(p.next)
	switch {
	case before && after: // It parts one gap into two.
		size += len(outer.gap) + len(outer.between)
	case !before && !after: // It closes a gap.
		size -= len(outer.gap) + len(outer.between)
	}
	return size
}

func (t *tree) write(out *strings.Builder, n id) {
	p := &t.pieces[n]
	f := &forms[p.form]
	for range p.indent {
		out.WriteByte(' ')
	}
	if p.key != "" {
		out.WriteString(p.key)
		out.WriteByte(':')
	}
	out.WriteString(p.text)
	out.WriteString(f.open)
	for c := p.first; c != none; c = t.pieces[c].next {
		child := &t.pieces[c]
		if !child.shown && t.hidden(child.prev) {
			continue
		}
		if c != p.first {
			out.WriteString(f.between)
		}
		switch {
		case child.shown:
			t.write(out, c)
		case p.form == sentences && strings.HasSuffix(out.String(), f.gap):
			// The sentence before ends in a gap of its own.
		case p.form == sentences && !t.anyShownFrom(c):
			out.WriteString(Gap)
		default:
			out.WriteString(f.gap)
		}
	}
	out.WriteString(f.close)
}

func (t *tree) anyShownFrom(n id) bool {
	for t.hidden(n) {
		n = t.pieces[n].next
	}
	return n != none
}
