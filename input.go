package winnow

// Input is what a [Strategy] is given. Its methods also work on an Input built
// by hand, as in a test: they then count with o200k_base and require nothing.
type Input struct {
	// Messages is the history without its system prompt, and is valid. Those
	// that [Options.Pin] or a mark_important call chose are flagged Important.
	// Copy a message to edit it, so that it can be traced.
	Messages []Message

	// Target is the tokens to aim for, and Limit the most that fit. Without a
	// budget both are very large.
	Target, Limit int

	// Tools are the tools that the request declares.
	Tools []Tool

	// Rules are the provider's rules.
	Rules Rules

	// Forced says that the caller asked for this cut with [Options.ForceCut].
	Forced bool

	cut *cut
}

func (in Input) meter() *meter {
	if in.cut == nil {
		return newMeter(Options{})
	}
	return in.cut.e.meter
}

// Count returns the tokens in a text.
func (in Input) Count(text string) int { return in.meter().text(text) }

// Tokens returns the sum of the messages' own tokens.
func (in Input) Tokens(messages ...Message) int {
	n := 0
	for i := range messages {
		if in.cut != nil {
			n += in.cut.tokens(&messages[i])
		} else {
			c := in.meter().message(&messages[i])
			n += c.always + c.open
		}
	}
	return n
}

// Size returns the tokens that messages would take as the strategy's output:
// with what is required put back, and with acknowledgements at the seams. This
// is the figure to compare with Target.
func (in Input) Size(messages []Message) int {
	if in.cut == nil {
		return in.Tokens(messages...)
	}
	return in.cut.e.size(in.cut.assemble(messages).view)
}

// Required reports whether m stays whatever the strategy does. That holds for
// the newest round, the round of the user's newest request, and those that the
// provider needs: the one with the open turn's thinking, one with a compaction
// block, and a system message that changes the tools.
func (in Input) Required(m Message) bool {
	return in.cut != nil && in.cut.traced(&m) && in.cut.required[m.origin-1]
}

// Note tells the report why messages were edited or left out; o.At is ignored.
// Without a note, an edited message counts as clipped and a missing one as
// dropped. A note that does not match what became of a message has no effect.
func (in Input) Note(o Outcome, messages ...Message) {
	if in.cut != nil {
		in.cut.note(o, messages)
	}
}

// Clip returns text within the given tokens: its start, its end and the error
// lines between them, under a line with the reference to the whole. Below about
// 80 tokens it cannot go.
func (in Input) Clip(text string, tokens int) string {
	return clipText(in.meter(), text, excerpt(&Block{Text: text}, recallHint(in.Tools)), tokens)
}
