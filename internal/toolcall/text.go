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
)

// Text returns arguments as text. The short ones, which say what the call is
// about, are on the first line, and each long one is indented under its key.
func Text(arguments string) string {
	if !args.IsJSON(arguments) {
		return arguments
	}
	root := gjson.Parse(arguments)
	var only gjson.Result
	fields := 0
	root.ForEach(func(_, value gjson.Result) bool {
		only, fields = value, fields+1
		return fields < 2
	})
	if fields == 1 && only.Type == gjson.String {
		return only.Str
	}
	var s strings.Builder
	s.Grow(len(arguments) + len(arguments)/16)
	write(&s, root, 0)
	return s.String()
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
		writeObject(s, value, indent, depth)
	}
}

func writeObject(s *strings.Builder, object gjson.Result, indent string, depth int) {
	var long [][2]gjson.Result
	between := ""
	object.ForEach(func(key, value gjson.Result) bool {
		text := value.String()
		if len(text) > shortBytes || strings.Contains(text, "\n") {
			long = append(long, [2]gjson.Result{key, value})
		} else if text != "" {
			writeAll(s, between, key.Str, "=", text)
			between = ", "
		}
		return true
	})
	for i, field := range long {
		if i > 0 || between != "" {
			s.WriteString(indent)
		}
		writeAll(s, field[0].Str, ":", indent, " ")
		write(s, field[1], depth+1)
	}
}

func writeAll(s *strings.Builder, texts ...string) {
	for _, text := range texts {
		s.WriteString(text)
	}
}
