// Package excerpt shortens a text to the parts that say the most.
//
// A text is read into a tree of pieces: lines, sentences, and the fields of
// JSON. Pieces are then chosen by what their words add for each byte, and
// written in their order. A piece brings along what it needs to be understood,
// such as its heading, its table's header or its record's name.
//
// An excerpt adds two things to the text's own words. A gap, "…", stands
// wherever something is left out. A note describes a whole list, of which only
// some items may follow:
//
//	[… 41 items in all; conclusion: success ×39, failure ×2]
//
// JSON comes out in lines: a record's short fields on one, and indented below
// it the record's lists and long strings, decoded. A gap between lines is a line
// of its own, and is never indented.
package excerpt

import (
	"strings"

	"github.com/winnow/winnow/internal/clip"
)

// Gap stands for what was left out.
const Gap = "…"

// Shrink returns an excerpt of text in at most maxBytes. It favours what the
// topic names, which may be nil. The same arguments give the same excerpt.
//
// The text is not trusted: secrets are masked as by [Redact], terminal colours
// go, and what looks like one of winnow's notes is respelt. A text that fits
// is otherwise returned whole.
func Shrink(text string, maxBytes int, about *Topic) string {
	return shrink(clean(text), maxBytes, about, false)
}

// Again is [Shrink] for a text that Shrink or Again returned. It believes the
// notes in it, so counts go on describing the original.
func Again(excerpt string, maxBytes int, about *Topic) string {
	return shrink(excerpt, maxBytes, about, true)
}

func shrink(text string, maxBytes int, about *Topic, trusted bool) string {
	if len(text) <= maxBytes {
		return text
	}
	if maxBytes < len(Gap) {
		return ""
	}
	if len(text) > mostWholeBytes {
		return shrinkInParts(text, maxBytes, about, trusted)
	}
	return newTree(text, maxBytes, about, trusted).excerpt(text, maxBytes)
}

// A tree takes several times its text in memory, so a text of more than
// mostWholeBytes is read a part at a time. Its lists then get no notes, since
// their counts would be those of one part.
const mostWholeBytes, partBytes, leastShareBytes = 8 << 20, 1 << 20, 4 << 10

func shrinkInParts(text string, maxBytes int, about *Topic, trusted bool) string {
	share := max(maxBytes/(len(text)/partBytes+1)-1, min(maxBytes, leastShareBytes))
	var excerpts []string
	for text != "" {
		part := clip.Head(text, partBytes)
		for _, end := range []string{"\n", "},", " "} {
			if i := strings.LastIndex(part, end); i > partBytes/2 && len(part) < len(text) {
				part = part[:i+len(end)]
				break
			}
		}
		t := newTree(part, share, about, trusted)
		t.isPart = true
		excerpts, text = append(excerpts, t.excerpt(part, share)), text[len(part):]
	}
	joined := strings.Join(excerpts, "\n")
	if len(joined) <= maxBytes {
		return joined
	}
	t := newTree(joined, maxBytes, about, true)
	t.isPart = true
	return t.excerpt(joined, maxBytes)
}

// excerpt reads text into the tree, and uses that up.
func (t *tree) excerpt(text string, maxBytes int) string {
	defer t.release()
	t.readLines(place{}, text)
	if size, found := t.choose(maxBytes); found {
		var out strings.Builder
		out.Grow(size)
		t.write(&out, root)
		return out.String()
	}
	return strings.TrimRight(clip.Head(strings.TrimSpace(text), maxBytes-len(Gap)), "[") + Gap
}
