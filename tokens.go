package winnow

import (
	"fmt"

	"github.com/winnow/winnow/internal/bpe"
	"github.com/winnow/winnow/internal/models"
)

// Count returns the prompt tokens of a request with these messages and options:
// system prompt, tools, framing, media and thinking included. It needs no
// window, so any model will do.
//
// The figure is exact for messages of plain text under a public tokenizer or the
// caller's Counter. Otherwise it is an estimate, which [Options.State] corrects
// by the usage that it has observed.
func Count(messages []Message, opts Options) (tokens int, exact bool, err error) {
	if err := opts.check(); err != nil {
		return 0, false, err
	}
	m := newMeter(opts)
	system, history := SplitSystem(messages)
	fixed := m.fixed(system)
	exact = m.exact && !fixed.rough

	sum := tally{compacts: formats[opts.format(models.Lookup(opts.Model))].compacts}
	for i, c := range m.costs(history) {
		sum.add(&history[i], c)
		exact = exact && !c.rough
	}
	scale := opts.State.scale(opts.Model)
	return scaleUp(fixed.always+sum.total(), scale), exact && scale == 1, nil
}

// Encoding returns a counter, for use as [Options.Counter], of one of OpenAI's
// encodings: o200k_base, cl100k_base, p50k_base, p50k_edit or r50k_base. The
// vocabularies are embedded, and each is loaded on first use. Special tokens and
// invalid UTF-8 are counted as ordinary text.
func Encoding(name string) (func(text string) int, error) {
	count, err := bpe.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("winnow: %w", err)
	}
	return count, nil
}
