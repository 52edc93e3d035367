package winnow

// A tally adds up the tokens of a history, message by message.
type tally struct {
	// compacts says that the provider ignores all before a compaction block.
	compacts     bool
	always, open int
}

func (t *tally) add(m *Message, c cost) {
	if t.compacts && m.compacts() {
		t.always, t.open = 0, 0
	}
	if t.open > 0 && m.opensTurn() {
		t.open = 0
	}
	t.always += c.always
	t.open += c.open
}

func (t *tally) total() int { return t.always + t.open }
