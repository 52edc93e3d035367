package winnow

import (
	"slices"
	"strings"
)

// A record is the view that a cut made, as its differences from the history.
// What was kept is thus taken from the history of each later request, with that
// request's cache marks. A record is never changed once made.
type record struct {
	View     []span       `json:"view"`
	Outcomes []outcomeRun `json:"outcomes"`
}

// A span is Count messages of the history from From on, one such message with
// other Blocks, or a Message that the cut made.
type span struct {
	From    int         `json:"from,omitzero"`
	Count   int         `json:"count,omitzero"`
	Blocks  []blockEdit `json:"blocks,omitzero"`
	Message *Message    `json:"message,omitzero"`
}

// A blockEdit is the original message's block at From, or Block in its place.
// From is -1 for a block that has no original.
type blockEdit struct {
	From  int    `json:"from"`
	Block *Block `json:"block,omitzero"`
}

// An outcomeRun is the outcome of Count messages in a row.
type outcomeRun struct {
	Count       int         `json:"count"`
	Fate        Fate        `json:"fate"`
	Reason      string      `json:"reason,omitzero"`
	Destination Destination `json:"destination,omitzero"`
}

// record describes v, which stands for the first n messages of the source.
func (e *engine) record(v view, n int) *record {
	r := &record{}
	for i, index := range v.index {
		m, last := &v.msgs[i], len(r.View)-1
		switch {
		case index == made:
			own := Message{Role: m.Role, Important: m.Important, ID: strings.Clone(m.ID)}
			for j := range m.Blocks {
				own.Blocks = append(own.Blocks, detach(&m.Blocks[j]))
			}
			r.View = append(r.View, span{Message: &own})
		case !m.Equal(e.source.msgs[index]):
			r.View = append(r.View, span{From: index, Blocks: diffBlocks(e.source.msgs[index].Blocks, m.Blocks)})
		case last >= 0 && r.View[last].Count > 0 && r.View[last].From+r.View[last].Count == index:
			r.View[last].Count++
		default:
			r.View = append(r.View, span{From: index, Count: 1})
		}
	}
	for i := range n {
		o := e.outcome(i)
		run := outcomeRun{1, o.Fate, o.Reason, o.Destination}
		if last := len(r.Outcomes) - 1; last >= 0 {
			if run.Count = r.Outcomes[last].Count; run == r.Outcomes[last] {
				r.Outcomes[last].Count++
				continue
			}
		}
		run.Count = 1
		r.Outcomes = append(r.Outcomes, run)
	}
	return r
}

// diffBlocks describes blocks by the old ones that they came from.
func diffBlocks(old, blocks []Block) []blockEdit {
	edits := make([]blockEdit, len(blocks))
	next := 0
	for j := range blocks {
		b := &blocks[j]
		from := slices.IndexFunc(old[next:], func(o Block) bool { return o.Kind == b.Kind && o.Raw == b.Raw })
		if from >= 0 {
			from += next
			next = from + 1
		}
		if edits[j].From = from; from < 0 || !old[from].same(b) {
			own := detach(b)
			edits[j].Block = &own
		}
	}
	return edits
}

// detach copies a block without what a later request supplies, and so that it
// keeps no part of a request's body in memory.
func detach(b *Block) Block {
	own := *b
	own.Raw, own.Cache, own.Content = "", "", nil
	for _, s := range []*string{&own.Text, &own.CallID, &own.Name, &own.Arguments, &own.Signature, &own.Setting, &own.Data} {
		*s = strings.Clone(*s)
	}
	for i := range b.Content {
		part := detach(&b.Content[i])
		part.Raw = strings.Clone(b.Content[i].Raw)
		own.Content = append(own.Content, part)
	}
	if m := b.Media; m != nil {
		own.Media = &Media{strings.Clone(m.MIME), strings.Clone(m.Base64), strings.Clone(m.URL), strings.Clone(m.Detail)}
	}
	return own
}

// restore rebuilds the view and the outcomes of a cut of the source's first n
// messages. It returns false for a record that does not describe them, as one
// that was damaged in storage; the cut is then made anew.
func (e *engine) restore(r *record, n int) (view, bool) {
	v := newView(len(r.View))
	for _, s := range r.View {
		switch {
		case s.Message != nil:
			m := *s.Message
			m.Blocks = cloneBlocks(m.Blocks)
			v.add(m, e.meter.message(&m), made)
		case s.From < 0 || s.From >= n || s.Count < 0 || s.Count > n-s.From:
			return view{}, false
		case s.Count > 0:
			v.extend(e.source.slice(s.From, s.From+s.Count))
		default:
			m, ok := patch(e.source.msgs[s.From], s.Blocks)
			if !ok {
				return view{}, false
			}
			v.add(m, e.meter.message(&m), s.From)
		}
	}
	if len(Validate(v.msgs, Rules{LateResults: true})) > 0 {
		return view{}, false
	}
	i := 0
	for _, run := range r.Outcomes {
		for end := i + min(run.Count, n-i); i < end; i++ {
			*e.outcome(i) = Outcome{Fate: run.Fate, Reason: run.Reason, Destination: run.Destination}
		}
	}
	return v, true
}

func patch(m Message, edits []blockEdit) (Message, bool) {
	old := m.Blocks
	m.Blocks = make([]Block, len(edits))
	for j, edit := range edits {
		if edit.From >= len(old) || edit.From < 0 && edit.Block == nil {
			return m, false
		}
		b := &m.Blocks[j]
		if edit.From >= 0 {
			*b = old[edit.From]
		}
		if edit.Block != nil {
			raw, mark := b.Raw, b.Cache
			*b = *edit.Block
			b.Raw, b.Cache, b.Content = raw, mark, cloneBlocks(b.Content)
		}
	}
	return m, true
}

// bytes returns about the memory that the record holds.
func (r *record) bytes() int {
	if r == nil {
		return 0
	}
	n := 0
	for _, run := range r.Outcomes {
		n += 64 + len(run.Reason)
	}
	for _, s := range r.View {
		n += 48
		for _, edit := range s.Blocks {
			n += 16 + edit.Block.bytes()
		}
		for i := 0; s.Message != nil && i < len(s.Message.Blocks); i++ {
			n += 96 + s.Message.Blocks[i].bytes()
		}
	}
	return n
}

func (b *Block) bytes() int {
	if b == nil {
		return 0
	}
	n := 208 + len(b.Text) + len(b.CallID) + len(b.Name) + len(b.Arguments) + len(b.Signature) + len(b.Data) + len(b.Raw)
	if b.Media != nil {
		n += len(b.Media.Base64) + len(b.Media.URL)
	}
	for i := range b.Content {
		n += b.Content[i].bytes()
	}
	return n
}
