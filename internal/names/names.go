// Package names finds what a model copies from one message into another: the
// names of things, and whole lines.
package names

import (
	"iter"
	"path"
	"slices"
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
		for _, name := range find(text) {
			if !yield(name) {
				return
			}
		}
	}
}

// find yields each name in text after the offset of its end.
func find(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; i < len(text); i++ {
			if i > 0 && text[i-1] == '\\' && (text[i] == 'n' || text[i] == 't') {
				continue // an escaped line break or tab, as in JSON
			}
			start := i
			for i < len(text) && inName[text[i]] {
				i++
			}
			if i-start < minName || i-start > maxName {
				continue
			}
			// A leading dot or slash is part of a path; a trailing one ends a sentence.
			word := strings.TrimRight(text[start:i], "./-")
			end := start + len(word)
			if word = strings.TrimLeft(word, "-"); isName(word) && !yield(end, word) {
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

// extensions tells "main.go" from "this.id" where no slash does.
var extensions = strings.Fields("go mod sum ts tsx js jsx mjs py rs java kt swift c h cc cpp hpp cs rb php sh sql proto " +
	"md rst txt json jsonl yaml yml toml xml ini cfg csv html css vue svelte ipynb pdf png jpg svg docx xlsx")

// File returns the last element of name, if name looks like the path of a file.
func File(name string) (base string, ok bool) {
	base = path.Base(name)
	ext := strings.TrimPrefix(path.Ext(base), ".")
	if base == name {
		return base, slices.Contains(extensions, ext)
	}
	return base, ext != "" && len(ext) <= 6 && isLower(ext[0]) && ext == strings.ToLower(ext)
}

// IsID reports whether all of word is an id, such as a booking number: a name
// with a digit that is no path, version or date.
func IsID(word string) bool {
	for name := range In(word) {
		return name == word && strings.ContainsAny(word, "0123456789") && !strings.ContainsAny(word, "./") && notable(word)
	}
	return false
}

// HasID reports whether there is an id in text.
func HasID(text string) bool {
	for name := range In(text) {
		if IsID(name) {
			return true
		}
	}
	return false
}
