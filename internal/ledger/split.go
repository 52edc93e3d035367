package ledger

// This file splits a text into passages, and finds what each needs above it.

import (
	"strings"
	"unicode/utf8"

	"github.com/winnow/winnow/internal/clip"
)

// A passage is what stays or goes as one: a line, or a part of a long line.
type passage struct {
	item           int32
	start, end     int32  // in its text
	from, to       int32  // its words, in the fitter's list
	parent         int32  // the passage without which it cannot be understood, or none
	tokens         int32  // estimated
	path           uint32 // of a call's first line: the hash of the path in it, or 0
	shape          uint32 // of a line of output: see shapeOf
	weight         uint16
	pathWeight     uint16
	opensLine      bool
	repeated       bool // the user says it again later, word for word
	wanted, chosen bool
}

const none = -1

// markOutput completes a passage of a call's output.
func (p *passage) markOutput(hashes []uint32) {
	if p.opensLine {
		p.tokens++ // its bar
	}
	p.shape = shapeOf(hashes[p.from:p.to])
}

// A line is split at the first end of a sentence or record after
// leastPassageBytes, or leastSentenceBytes in prose, and in any case by
// mostPassageBytes.
const leastSentenceBytes, leastPassageBytes, mostPassageBytes = 40, 100, 400

// An ancestor is a passage that later, deeper lines stand under.
type ancestor struct {
	passage int32
	depth   int
}

// split appends the passages of a text.
func (f *fitter) split(item int, t Text, kind Kind) {
	verbatim, prose, least := kind == User, kind != Call, leastPassageBytes
	if prose {
		least = leastSentenceBytes
	}
	above := f.ancestors[:0]
	inTable, fenced := false, false
	for start := 0; start < len(t.body); {
		end := lineEnd(t.body, start)
		line := t.body[start:end]
		for line != "" && isBlank(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		at := start
		start = end + 1 + len(t.margin)

		indent, content := indentation(line)
		fence := strings.HasPrefix(content, "```")
		if fence {
			fenced = !fenced
		}
		// A fence is left out, since half of a pair would turn all that follows into code.
		if line == "" || fence && !verbatim && len(content) < maxFenceBytes {
			continue
		}
		if line == gap {
			f.add(passage{item: int32(item), start: int32(at), end: int32(at + len(gap)), parent: none}, "")
			continue
		}
		row := isRow(content)
		depth := depthOf(indent, content, row && inTable, fenced)
		inTable = row
		for len(above) > 0 && above[len(above)-1].depth >= depth {
			above = above[:len(above)-1]
		}
		parent := int32(none)
		if len(above) > 0 {
			parent = above[len(above)-1].passage
		}
		first := int32(len(f.passages))
		for rest := line; rest != ""; {
			n := passageEnd(rest, min(least, f.passageBytes/2), f.passageBytes)
			f.add(passage{item: int32(item), start: int32(at), end: int32(at + n), parent: parent, opensLine: len(rest) == len(line)}, rest[:n])
			at, rest = at+n, rest[n:]
			// A sentence of a paragraph stands by itself, and a part of anything else does not.
			if !prose || depth != indent*levels {
				parent = first
			}
		}
		if strings.HasSuffix(line, ":") && depth >= 0 {
			above = append(above, ancestor{int32(len(f.passages) - 1), depth})
		} else {
			above = append(above, ancestor{first, depth})
		}
	}
	f.ancestors = above
}

const maxFenceBytes = 20

// isRow reports whether a line is of a table: it opens with a bar, or has three
// columns.
func isRow(content string) bool {
	_, rest, _ := strings.Cut(content, "  ")
	return strings.HasPrefix(content, "|") || strings.Contains(strings.TrimLeft(rest, " "), "  ")
}

// indentation returns the columns before a line's content. A line number, as
// tools put before the lines of a file, is neither.
func indentation(line string) (columns int, content string) {
	content = afterBlanks(line)
	if numbered := afterDigits(content); len(numbered) < len(content) {
		for _, after := range []string{"\t", "→"} {
			if rest, ok := strings.CutPrefix(numbered, after); ok {
				line, content = rest, afterBlanks(rest)
			}
		}
	}
	return len(line) - len(content), content
}

// These are strings.TrimLeft, which would build its set anew for every line.

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func afterBlanks(text string) string {
	for text != "" && isBlank(text[0]) {
		text = text[1:]
	}
	return text
}

func afterDigits(text string) string {
	for text != "" && classes[text[0]] == digit {
		text = text[1:]
	}
	return text
}

// levels is how many depths share one indentation.
const levels = 3

// depthOf orders lines so that each stands under the nearest one above it with
// less depth: a heading, the line that opens a list or a block, a table's header.
func depthOf(indent int, content string, laterRow, fenced bool) int {
	const deepestHeading = 7
	depth := indent * levels
	hashes := len(content) - len(strings.TrimLeft(content, "#"))
	switch {
	case fenced:
		return depth + 2
	case hashes > 0 && hashes < deepestHeading && indent == 0 && strings.HasPrefix(content[hashes:], " "):
		return hashes - deepestHeading
	case strings.HasPrefix(content, "["+gap): // An excerpt's note on the list below it.
		return depth - 1
	case laterRow:
		return depth + 2
	case strings.HasPrefix(content, "- "), strings.HasPrefix(content, "* "):
		return depth + 2
	case content != "" && content[0] >= '0' && content[0] <= '9' && strings.HasPrefix(afterDigits(content), ". "):
		return depth + 1
	}
	return depth
}

// passageEnd returns the length of the first passage of a line.
func passageEnd(line string, least, most int) int {
	if len(line) <= least*3/2 {
		return len(line)
	}
	head := clip.Head(line, most)
	pause := len(head)
	for i := least; i < len(head)-1; i++ {
		switch c := head[i]; {
		case head[i+1] == ' ' && (c == '.' || c == '?' || c == '!') && !strings.HasPrefix(line[i+2:], gap), c == ',' && head[i-1] == '}':
			return i + 1
		case c >= utf8.RuneSelf:
			r, size := utf8.DecodeRuneInString(head[i:])
			if strings.ContainsRune("。！？；…।؟", r) {
				return i + size
			}
			if r == '，' {
				pause = i + size
			}
			i += size - 1
		case c == ',' || c == ';':
			pause = i + 1
		case c == ' ' && (pause == len(head) || pause < most/2):
			pause = i
		}
	}
	if len(head) == len(line) {
		return len(line)
	}
	return pause
}
