package wire

import "github.com/winnow/winnow"

// overhead returns the tokens that the body spends on anything but its system
// prompt, tools and messages. opts has its Model, Format and Tools.
func (r *Request) overhead(opts winnow.Options) int {
	tokens := 0
	for _, path := range []string{"response_format.json_schema", "text.format.schema", "output_config.format.schema", "output_format.schema"} {
		if schema := canonical(r.setting(path).Raw); opts.Counter != nil {
			tokens += opts.Counter(schema)
		} else {
			tokens += len(schema) / 4
		}
	}
	return tokens
}
