package winnow

import "slices"

func (b *Block) markable() bool {
	return b.Kind != BlockThinking && (b.Kind != BlockText || b.Text != "")
}

// lastMark returns the last cache mark in the message, or "".
func (m *Message) lastMark() string {
	for i := len(m.Blocks) - 1; i >= 0; i-- {
		if m.Blocks[i].Cache != "" {
			return m.Blocks[i].Cache
		}
	}
	return ""
}

// moveMarks gives the cache mark of each message that left to what replaced it,
// or else to the message before its place. Marks thus keep their order.
func (e *engine) moveMarks(out []Message, index []int) {
	at := 0 // the first of out that is not before the source's message i
	for i := range e.source.msgs {
		mark := e.source.msgs[i].lastMark()
		if mark == "" {
			continue
		}
		for at < len(out) && index[at] < i {
			at++
		}
		to := at - 1
		if at < len(out) && index[at] == i {
			to = at
		} else if to > 0 && out[to].isFiller() {
			to--
		}
		if to >= 0 && out[to].lastMark() == "" {
			setMark(&out[to], mark)
		}
	}
}

func setMark(m *Message, mark string) {
	for i := len(m.Blocks) - 1; i >= 0; i-- {
		if m.Blocks[i].markable() {
			m.Blocks = slices.Clone(m.Blocks)
			m.Blocks[i].Cache = mark
			return
		}
	}
}

// trimMarks removes the earliest marks until at most most are left.
func trimMarks(messages []Message, most int) {
	if excessMark(messages, most) < 0 {
		return
	}
	for i := len(messages) - 1; i >= 0; i-- {
		m := &messages[i]
		if m.lastMark() == "" {
			continue
		}
		m.Blocks = slices.Clone(m.Blocks)
		for j := len(m.Blocks) - 1; j >= 0; j-- {
			if m.Blocks[j].Cache == "" {
				continue
			}
			if most--; most < 0 {
				m.Blocks[j].Cache = ""
			}
		}
	}
}
