// Package names finds what a model copies from one message into another: the
// names of things, and whole lines.
package names

import (
	"iter"
	"path"
	"strings"
)

const (
	minName, maxName = 6, 160
	minLine          = 24
)

var inName = func() (table [256]bool) {
	for c := range table {
		table[c] = isLower(byte(c)) || isUpper(byte(c)) || isDigit(byte(c)) || strings.IndexByte("_./-", byte(c)) >= 0
	}
	return table
}()

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// In yields the paths, ids and symbols in text: the words that nobody could
// guess, since they are not prose.
func In(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(text); i++ {
			start := i
			for i < len(text) && inName[text[i]] {
				i++
			}
			if i-start < minName || i-start > maxName {
				continue
			}
			// A leading dot or slash is part of a path; a trailing one ends a sentence.
			word := strings.TrimLeft(strings.TrimRight(text[start:i], "./-"), "-")
			if isName(word) && !yield(word) {
				return
			}
		}
	}
}

func isName(word string) bool {
	if len(word) < minName {
		return false
	}
	for i := range len(word) {
		c := word[i]
		if c == '_' || c == '/' || isDigit(c) || i > 0 && (c == '.' && word[i-1] != '.' || isUpper(c) && isLower(word[i-1])) {
			return true
		}
	}
	return false
}

// Lines yields the lines of text that are long enough to tell it from others,
// without indentation and line numbers.
func Lines(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(line)
			if rest := strings.TrimLeft(line, "0123456789"); len(rest) < len(line) {
				line = strings.TrimSpace(strings.TrimLeft(rest, ":|→"))
			}
			if len(line) >= minLine && !yield(line) {
				return
			}
		}
	}
}

// File returns the last element of name, if name looks like the path of a file.
func File(name string) (base string, ok bool) {
	base = path.Base(name)
	ext := strings.TrimPrefix(path.Ext(base), ".")
	if ext == "" || len(ext) > 5 || !isLower(ext[0]) || ext != strings.ToLower(ext) {
		return "", false
	}
	return base, true
}

// Notable reports whether a name is worth listing: not a measurement, a date or
// a stretch of encoded data.
func Notable(name string) bool {
	letters := 0
	for i := range len(name) {
		if isLower(name[i]) || isUpper(name[i]) {
			letters++
		}
	}
	if strings.Trim(name, "0123456789") == "" {
		return true // an order number, say
	}
	return (letters > 2 || !strings.ContainsAny(name, "./-")) && (len(name) <= 48 || strings.ContainsAny(name, "./_"))
}
