package excerpt

// This file turns one line into pieces.

import (
	"strings"

	"github.com/winnow/winnow/internal/clip"
)

// addLine adds a line as one piece, or if it is long as one of sentences.
func (t *tree) addLine(at place, text string) {
	n := t.end()
	text = withoutPadding(text)
	if len(text) <= min(shortStringBytes, t.pieceBytes) {
		t.addText(root, text)
	} else {
		t.addSentences(t.add(root, piece{form: sentences}), text)
	}
	t.pieces[n].indent, t.pieces[n].needs = at.indent, at.under
}

// withoutPadding leaves two spaces between columns that were aligned.
func withoutPadding(text string) string {
	_, body := withoutNumber(text)
	rest := trimIndent(strings.TrimLeft(body, "+-"))
	if !strings.Contains(rest, aligned+aligned) {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	out.WriteString(text[:len(text)-len(rest)])
	for {
		before, after, more := strings.Cut(rest, aligned)
		out.WriteString(before)
		if !more {
			return out.String()
		}
		out.WriteString(aligned)
		rest = strings.TrimLeft(after, " ")
	}
}

// addSentences divides text among children of parent.
func (t *tree) addSentences(parent id, text string) {
	var heading, opening id // the last heading of HTML, and the start of this sentence
	long := len(text) > mostErrorBytes
	for first := true; text != ""; first = false {
		size, whole := sentence(text, t.pieceBytes)
		// A bracket before a gap would look like the opening of a note.
		if trimmed := strings.TrimRight(text[:size], "["); trimmed != "" && size < len(text) {
			size = len(trimmed)
		}
		part := text[:size]
		text = text[size:]
		if strings.TrimSpace(part) == Gap {
			t.add(parent, piece{form: gap})
			continue
		}
		n := t.addText(parent, part)
		p := &t.pieces[n]
		if long && clip.IsErrorLine(part) {
			p.weight *= errorWeight
		}
		switch {
		case opening != none:
			p.needs = opening
		case isLandmark(part):
			p.weight *= headingWeight
			if isHTMLHeading(part) && heading == p.prev {
				p.needs = heading // the element that it is the heading of
			}
			heading = n
		default:
			p.needs = heading
		}
		if first {
			p.extra++ // A paragraph tends to open with its subject.
			if label, _, _ := strings.Cut(trimIndent(part), " "); strings.ContainsAny(label, ":|\t→") {
				t.pieces[parent].with = n
			}
		}
		if whole {
			opening = none
		} else if opening == none {
			opening = n
		}
	}
}

// sentence returns the size of the first sentence of text, with the space after
// it. An element of HTML and a record count as sentences. If that is over most
// bytes, it returns the best place to break, and false.
func sentence(text string, most int) (size int, whole bool) {
	const leastBytes = 16 // A stop before this is likely to end "1." or "e.g.".
	if rest, ok := strings.CutPrefix(text, Gap+" "); ok {
		return len(text) - len(rest), true
	}
	head := clip.Head(text, most)
	clause, space := 0, 0
	for i, r := range head {
		if i < leastBytes && (i == 0 || !isLandmark(head[i:])) {
			continue
		}
		switch r {
		case ' ', '\t':
			space = i + 1
			switch text[i-1] {
			case '.', '!', '?':
				if space == len(text) || !isSmall(text[space]) && !isDigit(text[space]) {
					return space, true
				}
			case ',', ';':
				if text[i-2] == '}' {
					return space, true
				}
				clause = space
			}
			if strings.HasPrefix(text[space:], Gap+" ") {
				return space, true
			}
		case '。', '！', '？', '।', '؟':
			end := i + len(string(r))
			return len(text) - len(strings.TrimLeft(text[end:], "”」』）")), true
		case '，', '；', '、':
			clause = i + len(string(r))
		case ',':
			if !isDigit(text[i-1]) {
				space = i + 1
			}
		case '<':
			if text[i-1] == '>' && opensBlock(text[i:]) {
				return i, true
			}
			space = i
		}
	}
	switch {
	case len(head) == len(text):
		return len(text), true
	case clause > len(head)/3:
		return clause, false
	case space > len(head)/3:
		return space, false
	}
	return len(head), false
}

// textWeight is low for a text that is mostly an address or encoded data.
func textWeight(text string) float32 {
	const blobBytes = 100
	opaque := 0
	for rest := text; ; {
		_, after, found := strings.Cut(rest, "://")
		if !found {
			break
		}
		size := strings.IndexAny(after, ` ")`)
		if size < 0 {
			size = len(after)
		}
		opaque, rest = opaque+size, after[size:]
	}
	if len(text) >= blobBytes && strings.IndexFunc(text, isBreak) < 0 {
		opaque = len(text)
	}
	return max(1-float32(opaque)/float32(len(text)+1), linkWeight)
}

func isBreak(r rune) bool { return r <= ' ' || r == '.' || r == ',' || r > '~' }
