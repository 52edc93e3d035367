package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/bpe"
)

// Count returns the tokens that a request with these messages and options is
// billed for, and whether that figure is exact or an estimate.
func Count(messages []Message, opts Options) (tokens int, exact bool, err error) {
	if err := opts.check(); err != nil {
		return 0, false, err
	}
	m := newMeter(opts)
	lead := 0
	for lead < len(messages) && messages[lead].Role == RoleSystem {
		lead++
	}
	fixed := m.fixed(messages[:lead])
	tokens, rough := fixed.always, fixed.rough
	history := messages[lead:]
	open := 0
	for i, c := range m.costs(history) {
		if history[i].Role == RoleUser && !history[i].has(BlockToolResult) {
			open = 0
		}
		tokens += c.always
		open += c.open
		rough = rough || c.rough
	}
	return tokens + open, m.exact && !rough, nil
}

// Encoding returns a counter for one of OpenAI's encodings, for use as
// [Options.Counter].
func Encoding(name string) (func(text string) int, error) {
	count, err := bpe.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("winnow: %w", err)
	}
	return count, nil
}

