package price

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/winnow/winnow/internal/models"
)

const (
	claudeArgument = 15 // the XML element around each argument
	claudeTool     = 6  // the one around each declaration
)

// CallName returns the tokens of a call's tool name, which all but Claude repeat
// in the result. It is billed with the call, as a result need not carry it.
func (t *Tariff) CallName(name string) int {
	if t.model.Family == models.Claude {
		return t.Count(name)
	}
	return 2 * t.Count(name)
}

// Arguments returns the tokens of a call's arguments. Claude and Gemini are
// shown strings without JSON's escapes, which are a large part of quoted code.
func (t *Tariff) Arguments(arguments string) int {
	if t.model.Family != models.Claude && t.model.Family != models.Gemini {
		return t.Count(arguments)
	}
	object, ok := decode([]byte(arguments)).(map[string]any)
	if !ok {
		return t.Count(arguments)
	}
	if t.model.Family == models.Gemini {
		tokens, _ := t.leaves(object)
		return tokens
	}
	tokens := 0
	for key, value := range object {
		text, ok := value.(string)
		if !ok {
			text = spaced(value)
		}
		tokens += claudeArgument + t.Count(key) + t.Count(text)
	}
	return tokens
}

// Tool returns the tokens of a function's declaration.
func (t *Tariff) Tool(name, description string, schema []byte) int {
	parameters := decode(schema)
	switch t.model.Family {
	case models.GPT:
		return t.Count(typeScript(name, description, parameters, len(schema)))
	case models.Gemini:
		tokens, leaves := t.leaves(map[string]any{"name": name, "description": description, "parameters": parameters})
		if t.model.Version < 300 {
			return tokens + leaves
		}
		return tokens + leaves*3/2
	}
	return claudeTool + t.Count(spaced(map[string]any{"name": name, "description": description, "parameters": parameters}))
}

// ResponseSchema returns the tokens that a schema for the reply adds.
func (t *Tariff) ResponseSchema(schema []byte) int {
	switch t.model.Family {
	case models.Gemini:
		return 0 // It constrains decoding, and is no part of the prompt.
	case models.GPT:
		return t.Schema + t.Count(compact(decode(schema)))
	}
	return t.Schema + t.Count(spaced(decode(schema)))
}

// leaves returns the tokens of a value's keys and scalars, and how many of those
// it has.
func (t *Tariff) leaves(value any) (tokens, leaves int) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			n, l := t.leaves(member)
			tokens, leaves = tokens+t.Count(key)+n, leaves+1+l
		}
	case []any:
		for _, item := range value {
			n, l := t.leaves(item)
			tokens, leaves = tokens+n, leaves+l
		}
	case string:
		return t.Count(value), 1
	default:
		return t.Count(compact(value)), 1
	}
	return tokens, leaves
}

// decode returns the value of JSON text. What is not JSON stays text, so that it
// is still paid for.
func decode(data []byte) any {
	var value any
	if json.Unmarshal(data, &value) != nil {
		return string(data)
	}
	return value
}

// compact writes a decoded value without spaces or needless escapes.
func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // What was decoded can be encoded.
	return strings.TrimSuffix(text.String(), "\n")
}

var joinLines = strings.NewReplacer(",\n", ", ", "\n", "")

// spaced writes a decoded value with a space after each comma and colon.
func spaced(value any) string {
	var lines bytes.Buffer
	_ = json.Indent(&lines, []byte(compact(value)), "", "") // It is valid JSON.
	return joinLines.Replace(lines.String())
}
