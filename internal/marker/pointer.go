package marker

import (
	"fmt"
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
	evicted = "[Evicted, ref "
	clipped = "[Clipped, ref "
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

// ClipHeader returns the line that opens a clipped text of size bytes in all.
// The hint says how to get the rest, and may be empty.
func ClipHeader(ref string, size int, hint string) string {
	return fmt.Sprintf("%s%s: %d bytes in all; the start and the end follow.%s]\n", clipped, ref, size, hint)
}

// ParseClipped takes apart a text that opens with a [ClipHeader].
func ParseClipped(text string) (ref string, size int, body string, ok bool) {
	ref, rest, ok := cutRef(text, clipped)
	if !ok {
		return "", 0, "", false
	}
	line, body, ok := strings.Cut(rest, "]\n")
	if _, err := fmt.Sscanf(line[:min(len(line), 32)], "%d bytes in all;", &size); err != nil || !ok || len(line) > 200 {
		return "", 0, "", false
	}
	return ref, size, body, true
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
