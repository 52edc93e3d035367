// Package args reads and shortens the arguments of tool calls, which are a
// JSON object or, for some tools, free text.
package args

import (
	"encoding/json"
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow/internal/marker"
)

// A Field is one argument. Free text is a single field with no key.
type Field struct {
	Key string
	// Text is the value's strings and numbers, one to a line.
	Text string

	rawKey, rawValue string // as they were written
}

// Size returns the bytes that the field takes in the arguments.
func (f Field) Size() int { return max(len(f.rawKey)+len(f.rawValue), len(f.Text)) }

// IsJSON reports whether arguments are JSON and not free text.
func IsJSON(arguments string) bool {
	// Unlike gjson, encoding/json bounds the depth of nesting.
	return json.Valid([]byte(arguments))
}

// Fields returns the arguments in order.
func Fields(arguments string) []Field {
	if !IsJSON(arguments) {
		return []Field{{Text: arguments}}
	}
	root := gjson.Parse(arguments)
	if !root.IsObject() {
		return []Field{{Text: flatten(root)}}
	}
	var fields []Field
	root.ForEach(func(key, value gjson.Result) bool {
		fields = append(fields, Field{Key: key.Str, Text: flatten(value), rawKey: key.Raw, rawValue: value.Raw})
		return true
	})
	return fields
}

// Text returns the values of fields, one to a line.
func Text(fields []Field) string {
	texts := make([]string, len(fields))
	for i, f := range fields {
		texts[i] = f.Text
	}
	return strings.Join(texts, "\n")
}

func flatten(value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.String()
	}
	const depth = 8
	var lines []string
	for leaf := range leaves(value, depth) {
		lines = append(lines, leaf)
	}
	return strings.Join(lines, "\n")
}

// leaves yields the values under value. Each level scans its text again, so
// what lies deeper than depth is yielded as JSON.
func leaves(value gjson.Result, depth int) iter.Seq[string] {
	return func(yield func(string) bool) {
		if value.Type != gjson.JSON || depth == 0 {
			yield(value.String())
			return
		}
		value.ForEach(func(_, child gjson.Result) bool {
			for leaf := range leaves(child, depth-1) {
				if !yield(leaf) {
					return false
				}
			}
			return true
		})
	}
}

// Replace returns arguments that hold the kept fields and a stand-in for the
// rest. That has a key of its own, because a model that imitates its past calls
// would copy a shortened value. Free text becomes the stand-in.
func Replace(arguments string, kept []Field, standIn string) string {
	if !IsJSON(arguments) {
		return standIn
	}
	var s strings.Builder
	s.WriteByte('{')
	for _, f := range kept {
		if f.rawKey != "" && f.Key != marker.ArgumentsKey {
			s.WriteString(f.rawKey + ":" + f.rawValue + ",")
		}
	}
	s.WriteString(`"` + marker.ArgumentsKey + `":`)
	enc := json.NewEncoder(&s)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(standIn) // A string and a Builder cannot fail.
	return strings.TrimSuffix(s.String(), "\n") + "}"
}

// StandIn returns the text that [Replace] would have put in arguments. It is for
// the caller to see whether that has the form of a stand-in.
func StandIn(arguments string) string {
	if !strings.HasPrefix(arguments, "[") && strings.Contains(arguments, `"`+marker.ArgumentsKey+`"`) {
		return gjson.Get(arguments, marker.ArgumentsKey).Str
	}
	return arguments
}

// Split parts the short arguments, which say what a call was about and stay,
// from the long ones.
func Split(arguments string) (short, long []Field) {
	const fieldBytes, totalBytes = 200, 600
	room := totalBytes
	for _, f := range Fields(arguments) {
		if f.Key != "" && f.Size() <= min(room, fieldBytes) {
			short, room = append(short, f), room-f.Size()
		} else {
			long = append(long, f)
		}
	}
	return short, long
}

// Join returns the arguments that hold just these fields.
func Join(fields []Field) string {
	if len(fields) == 1 && fields[0].rawKey == "" {
		return fields[0].Text
	}
	members := make([]string, len(fields))
	for i, f := range fields {
		members[i] = f.rawKey + ":" + f.rawValue
	}
	return "{" + strings.Join(members, ",") + "}"
}
