package marker

import (
	"strconv"
	"strings"
)

// RefLen is the length of a reference, in hexadecimal digits.
const RefLen = 12

// UpTo opens a reference to a message and all those before it.
const UpTo = "upto-"

// ArgumentsKey is the key under which a pointer stands in a call's arguments.
const ArgumentsKey = "_winnow"

// MaxPointer is the size in bytes above which a text is no pointer, whatever
// it looks like. Typing a pointer therefore shields nothing from eviction.
const MaxPointer = 4096

const (
	evicted     = "[Evicted, ref "
	clipped     = "[Clipped, ref "
	clippedSize = " bytes in all, of which the start and the end follow."
)

// Pointer returns the text that stands for evicted content.
func Pointer(ref, note string) string { return evicted + ref + ": " + note + "]" }

// ParsePointer takes apart a text that is a pointer and nothing else.
func ParsePointer(text string) (ref, note string, ok bool) {
	if len(text) > MaxPointer || !strings.HasSuffix(text, "]") {
		return "", "", false
	}
	ref, note, ok = cutRef(text, evicted)
	return ref, strings.TrimSuffix(note, "]"), ok
}

// Clipped is an excerpt, under a line that says of what.
type Clipped struct {
	Ref  string // to the whole
	Size int    // of the whole, in bytes
	Hint string // on how to get the whole: sentences on one line, each after a space
	Body string
}

func (c Clipped) String() string {
	return clipped + c.Ref + ": " + strconv.Itoa(c.Size) + clippedSize + c.Hint + "]\n" + c.Body
}

// ParseClipped takes apart what [Clipped.String] wrote.
func ParseClipped(text string) (c Clipped, ok bool) {
	ref, rest, ok := cutRef(text, clipped)
	if !ok {
		return c, false
	}
	line, body, whole := strings.Cut(rest, "]\n")
	digits, hint, sized := strings.Cut(line, clippedSize)
	size, err := strconv.Atoi(digits)
	if err != nil || !whole || !sized || len(line) > 1024 {
		return c, false
	}
	return Clipped{ref, size, hint, body}, true
}

func cutRef(text, opening string) (ref, rest string, ok bool) {
	text, ok = strings.CutPrefix(text, opening)
	if !ok || len(text) < RefLen || !IsRef(text[:RefLen]) {
		return "", "", false
	}
	rest, ok = strings.CutPrefix(text[RefLen:], ": ")
	return text[:RefLen], rest, ok
}

// IsRef reports whether s has the form of a reference.
func IsRef(s string) bool {
	return len(s) == RefLen && strings.Trim(s, "0123456789abcdef") == ""
}

// IsDigest reports whether text opens exactly as a ledger or a summary does.
func IsDigest(text string) bool {
	for _, opening := range []string{Ledger + ", ref " + UpTo, Summary + ", ref " + UpTo} {
		if rest, ok := strings.CutPrefix(text, opening); ok {
			return len(rest) > RefLen && IsRef(rest[:RefLen]) && strings.HasPrefix(rest[RefLen:], ". It ")
		}
	}
	return false
}
