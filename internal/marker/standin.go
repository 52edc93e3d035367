package marker

// This file holds the two texts that stand in a block for its content.

import (
	"fmt"
	"strconv"
	"strings"
)

// RefLen is the length of a reference, in hexadecimal digits.
const RefLen = 12

// UpTo opens a reference to a message and all those before it.
const UpTo = "upto-"

// ArgumentsKey is the key under which a stand-in is put in a call's arguments.
const ArgumentsKey = "_winnow"

// MaxPointer is the size in bytes above which a text is no pointer, whatever
// it looks like. Typing a pointer therefore shields nothing from eviction.
const MaxPointer = 4096

// maxHeader is the same for the line above an excerpt.
const maxHeader = 1024

const (
	evicted = "[Evicted, ref "
	clipped = "[Clipped, ref "

	// What follows the size in an excerpt's header, now and in version 1.
	sized   = " bytes in all; … marks what is left out."
	v1Sized = " bytes in all, of which the start and the end follow."

	checkMark, checkLen = " #", len(" #0000")
)

// A StandIn is a pointer, which only says what was there, or an excerpt.
//
// A view that is fed back cannot say who wrote such a text, and a tool may well
// print one. So it ends its first line with a check on itself and on the id of
// its call. Version 1 had none.
type StandIn struct {
	Ref  string // to the whole
	Note string // sentences on one line

	Excerpt bool
	Size    int // of an excerpt's whole, in bytes
	Body    string

	// Checked says that winnow wrote it, in the place where it was found.
	Checked bool
}

// Text returns what the model reads, in the block with that call id.
func (s StandIn) Text(callID string) string {
	if !s.Excerpt {
		header := evicted + s.Ref + ": " + s.Note
		return header + check(callID, header, "") + "]"
	}
	header := strings.TrimSuffix(clipped+s.Ref+": "+strconv.Itoa(s.Size)+sized+" "+s.Note, " ")
	return header + check(callID, header, s.Body) + "]\n" + s.Body
}

func check(texts ...string) string {
	const basis, prime = 2166136261, 16777619 // of FNV-1a; package fnv would copy each text
	sum := uint32(basis)
	for _, text := range texts {
		for i := range len(text) {
			sum = (sum ^ uint32(text[i])) * prime
		}
	}
	return fmt.Sprintf("%s%04x", checkMark, sum>>16)
}

// IsPointer reports whether text has the form of a pointer and nothing else.
func IsPointer(text string) bool {
	_, _, ok := cutRef(text, evicted)
	return ok && len(text) <= MaxPointer && strings.HasSuffix(text, "]")
}

// Parse takes apart a text that has the form of a stand-in, of either version.
func Parse(text, callID string) (s StandIn, ok bool) {
	if IsPointer(text) {
		header, checked := cutCheck(text[:len(text)-1], callID, "")
		s.Ref, s.Note, _ = cutRef(header, evicted)
		s.Checked = checked
		return s, true
	}
	if !strings.HasPrefix(text, clipped) {
		return s, false
	}
	end := strings.Index(text[:min(len(text), 2*maxHeader)], "]\n")
	if end < 0 {
		return s, false
	}
	s.Excerpt, s.Body = true, text[end+len("]\n"):]
	header, checked := cutCheck(text[:end], callID, s.Body)
	ref, rest, ok := cutRef(header, clipped)
	digits, note, found := strings.Cut(rest, sized)
	if !found {
		digits, note, found = strings.Cut(rest, v1Sized)
	}
	size, err := strconv.Atoi(digits)
	s.Ref, s.Size, s.Note, s.Checked = ref, size, strings.TrimPrefix(note, " "), checked
	return s, ok && found && err == nil
}

// cutCheck returns a header without its check, if it has the right one.
func cutCheck(header, callID, body string) (string, bool) {
	const leastBytes = len(evicted) + RefLen + len(": ")
	at := len(header) - checkLen
	if at < leastBytes || header[at:] != check(callID, header[:at], body) {
		return header, false
	}
	return header[:at], true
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

// PassagesNote is in the note of any stand-in for retrieved passages.
const PassagesNote = "passages retrieved for this message"

// IsPassages reports whether text is retrieved passages, or stands in for them.
func IsPassages(text string) bool {
	if !strings.HasPrefix(text, evicted) && !strings.HasPrefix(text, clipped) {
		return strings.HasPrefix(text, Passages)
	}
	header, _, _ := strings.Cut(text[:min(len(text), maxHeader)], "\n")
	return strings.Contains(header, PassagesNote)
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

// DigestRef returns the reference in the first line of a ledger or a summary.
func DigestRef(text string) string {
	_, rest, _ := strings.Cut(text, ", ref ")
	ref, _, _ := strings.Cut(rest, ".")
	return ref
}
