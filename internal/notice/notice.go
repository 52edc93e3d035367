// Package notice recognises the text that hosts send in the user's role, such as
// reminders, by its shape.
package notice

import (
	"strings"
	"unicode"
)

// hostWords are the parts of tag names by which hosts label their own text. Other
// tags, such as <task> or <user_query>, may wrap what the user typed.
var hostWords = []string{"system", "remind", "notice", "notification", "environment", "hook"}

// maxTagBytes bounds the search for the end of a tag's name.
const maxTagBytes = 64

// Tagged reports whether text is nothing but elements whose tags name the host.
func Tagged(text string) bool {
	text = strings.TrimSpace(text)
	for strings.HasPrefix(text, "<") {
		end := strings.IndexAny(text[:min(len(text), maxTagBytes)], "> \n")
		if end < 0 || !namesHost(text[1:end]) {
			return false
		}
		_, rest, closed := strings.Cut(text, "</"+text[1:end]+">")
		text = strings.TrimSpace(rest)
		if !closed || text == "" {
			return closed
		}
	}
	return false
}

func namesHost(tag string) bool {
	tag = strings.ToLower(tag)
	for _, word := range hostWords {
		if strings.Contains(tag, word) {
			return true
		}
	}
	return false
}

const (
	openingLetters = 20 // that the texts of a series share
	seriesLength   = 3  // texts that make one
)

// A Series finds texts that a template made: several that open alike, but for
// their numbers. The zero value is empty.
type Series struct {
	openings map[opening]int
}

type opening [openingLetters]rune

// openingOf returns the first letters of text, or false if it has too few to
// tell a template from "go on".
func openingOf(text string) (o opening, ok bool) {
	n := 0
	for _, r := range text {
		if !unicode.IsLetter(r) {
			continue
		}
		o[n] = r
		n++
		if n == len(o) {
			return o, true
		}
	}
	return o, false
}

// Add notes a text.
func (s *Series) Add(text string) {
	o, ok := openingOf(text)
	if !ok {
		return
	}
	if s.openings == nil {
		s.openings = map[opening]int{}
	}
	s.openings[o]++
}

// Has reports whether text belongs to a series among those added.
func (s *Series) Has(text string) bool {
	if len(s.openings) == 0 {
		return false
	}
	o, ok := openingOf(text)
	return ok && s.openings[o] >= seriesLength
}
