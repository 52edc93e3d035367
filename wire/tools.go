package wire

import (
	"encoding/json"
	"fmt"

	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// Tools returns the declarations of tools as a format has them: the JSON array
// that is a body's "tools", or in Converse its "toolConfig.tools". A tool with no schema takes no arguments. A tool
// that the provider defines, one with a Type, is an error, because a
// [winnow.Tool] does not hold its settings.
func Tools(format winnow.Format, tools ...winnow.Tool) (json.RawMessage, error) {
	at, err := layoutOf(format)
	if err != nil {
		return nil, err
	}
	for i, t := range tools {
		switch {
		case t.Type != "":
			return nil, fmt.Errorf("wire: tool %d is the provider's own %q: declare it as the provider says", i, t.Type)
		case t.Name == "":
			return nil, fmt.Errorf("wire: tool %d has no name", i)
		case len(t.Schema) > 0 && !isObject(string(t.Schema)):
			return nil, fmt.Errorf("wire: the schema of tool %q is not a JSON object", t.Name)
		}
	}
	if len(tools) == 0 {
		return json.RawMessage("[]"), nil
	}
	return json.RawMessage(at.codec.writeTools(tools)), nil
}

// readTool reads a declaration whose schema is under one of the keys.
func readTool(o object, schemaKeys ...string) winnow.Tool {
	return winnow.Tool{Name: o.str("name"), Description: o.str("description"), Schema: schemaOf(o.get(schemaKeys...))}
}

func schemaOf(v gjson.Result) json.RawMessage {
	if !v.Exists() {
		return nil
	}
	return json.RawMessage(canonical(v.Raw))
}

// declare writes each tool into a copy of template, under prefix.
func declare(tools []winnow.Tool, template patch, prefix, schemaKey string) string {
	out := make([]string, len(tools))
	for i, t := range tools {
		schema := `{"type":"object","properties":{}}`
		if len(t.Schema) > 0 {
			schema = canonical(string(t.Schema))
		}
		out[i] = string(template.text(prefix+"name", t.Name).optional(prefix+"description", t.Description).set(prefix+schemaKey, schema))
	}
	return array(out)
}
