package winnow

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/winnow/winnow/internal/marker"
)

// repairStrict gives the history the shape that [Rules.Strict] describes, but
// for its ends and its ids.
func (d *draft) repairStrict(rules Rules) {
	known := len(d.problems)
	system, _ := SplitSystem(d.msgs)
	w := d.rewrite()
	for i, m := range d.msgs {
		before := w.last()
		if i >= len(system) && m.Role == RoleSystem {
			d.report(i, "a system message is not first", "made it a user message")
			m.Role = RoleUser
		}
		switch {
		case before == nil:
		case m.Role == RoleSystem:
			d.report(i, "there is more than one system message", "merged it into the first")
			w.merge(i)
			continue
		case m.Role == RoleAssistant && before.Role == RoleAssistant && !rules.NoLoneThinking:
			// Where thinking is a message of its own, a response is several.
			d.report(i, "two model messages are neighbours", "merged it into the first")
			w.merge(i)
			continue
		case m.userSide() && before.userSide() && !m.has(BlockToolResult):
			d.report(i, "two messages on the user's side are neighbours", "put an acknowledgement between them")
			w.insert(Assistant(marker.Ack))
		}
		w.keep(i, m)
	}
	if len(d.problems) > known {
		w.commit()
	}
}

// reportNewIDs reports the draft's message i if sent, which was made from it,
// has a call under another id.
func (d *draft) reportNewIDs(i int, sent *Message) {
	ids := func(m *Message) (ids []string) {
		for j := range m.Blocks {
			if m.Blocks[j].Kind == BlockToolCall {
				ids = append(ids, m.Blocks[j].CallID)
			}
		}
		return ids
	}
	if !slices.Equal(ids(&d.msgs[i]), ids(sent)) {
		d.report(i, "it uses the id of an earlier call", "gave the call and its result a new id")
	}
}

// An idSet holds the call ids in use, each with the number of substitutes that
// have been tried for it.
type idSet map[string]int

// rename gives new ids to the calls in messages, which are whole rounds, whose
// ids are in use. It replaces the blocks that it changes.
func (s *idSet) rename(messages []Message) {
	if *s == nil {
		*s = idSet{}
	}
	ed := editor{messages: messages}
	for _, p := range pairUp(messages) {
		if p.server || !p.whole() {
			continue
		}
		old := messages[p.call.msg].Blocks[p.call.block].CallID
		if id := s.claim(old); id != old {
			ed.block(p.call).CallID, ed.block(p.result).CallID = id, id
		}
	}
}

// claim returns id, or if that is in use the first free substitute for it.
// Substitutes are nine letters and digits, which every server takes.
func (s idSet) claim(id string) string {
	free := id
	for _, used := s[free]; used && id != ""; _, used = s[free] {
		s[id]++
		free = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", id, s[id])))[:9]
	}
	s[free] = 0
	return free
}
