// Package toolcall reads a tool call: which tool it is really for, what that tool
// seems to be for, and its arguments as lines that a model can read.
package toolcall

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow/internal/args"
)

const (
	// A value of up to shortBytes on one line stands beside its key.
	shortBytes = 200

	// What is nested deeper than maxDepth stays JSON, since each level reads its
	// text again.
	maxDepth = 4

	// Indentation adds about one part in so many.
	growthParts = 16
)

// Text returns arguments as text. The short ones, which say what the call is
// about, are on the first line, and each long one is indented under its key.
func Text(arguments string) string {
	if !args.IsJSON(arguments) {
		return arguments
	}
	var s strings.Builder
	s.Grow(len(arguments) + len(arguments)/growthParts)
	root := gjson.Parse(arguments)
	if !root.IsObject() {
		write(&s, root, 0)
		return s.String()
	}
	fields := fieldsOf(root)
	if len(fields) == 1 && fields[0].value.Type == gjson.String {
		return fields[0].value.Str
	}
	writeFields(&s, fields, "\n", 0)
	return s.String()
}

type field struct {
	key   string
	value gjson.Result
}

func fieldsOf(object gjson.Result) []field {
	fields := make([]field, 0, 2)
	for key, value := range object.ForEach {
		fields = append(fields, field{key.Str, value})
	}
	return fields
}

// write appends a value, from where the line has got to.
func write(s *strings.Builder, value gjson.Result, depth int) {
	indent := "\n" + strings.Repeat(" ", depth)
	switch {
	case value.Type != gjson.JSON || depth >= maxDepth:
		for line := range strings.Lines(value.String()) {
			text, more := strings.CutSuffix(line, "\n")
			s.WriteString(text)
			if more {
				s.WriteString(indent)
			}
		}
	case value.IsArray():
		between := ""
		value.ForEach(func(_, element gjson.Result) bool {
			s.WriteString(between)
			write(s, element, depth+1)
			between = indent
			return true
		})
	default:
		writeFields(s, fieldsOf(value), indent, depth)
	}
}

func writeFields(s *strings.Builder, fields []field, indent string, depth int) {
	long, between := fields[:0], ""
	for _, f := range fields {
		text := f.value.String()
		if len(text) > shortBytes || strings.Contains(text, "\n") {
			long = append(long, f)
		} else if text != "" {
			writeAll(s, between, f.key, "=", text)
			between = ", "
		}
	}
	for i, f := range long {
		if i > 0 || between != "" {
			s.WriteString(indent)
		}
		writeAll(s, f.key, ":", indent, " ")
		write(s, f.value, depth+1)
	}
}

func writeAll(s *strings.Builder, texts ...string) {
	for _, text := range texts {
		s.WriteString(text)
	}
}
