package winnow

import (
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/winnow/winnow/internal/bpe"
	"github.com/winnow/winnow/internal/models"
)

// Count returns the tokens that a request with these messages and options is
// billed for, and whether that figure is exact or an estimate.
func Count(messages []Message, opts Options) (tokens int, exact bool, err error) {
	opts.Budget = max(opts.Budget, 1) // Counting needs no window.
	if _, err := opts.Resolved(); err != nil {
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

// A meter prices the parts of a prompt for one model.
type meter struct {
	exact bool   // text counts and framing are the provider's or the caller's own
	key   string // identifies the pricing; "" when the caller gave a Counter

	counter  func(string) int
	percent  int
	tools    []Tool
	overhead int
}

// cost is the price of a message, or of the fixed part of a prompt.
type cost struct {
	always int
	open   int  // counted only after the user's last request
	rough  bool // holds something that can only be estimated
}

func newMeter(o Options) *meter {
	m := &meter{counter: o.Counter, percent: 100, exact: true, tools: o.Tools, overhead: o.Overhead}
	if o.Counter == nil {
		m.counter, m.key = cachedO200k, "o200k"
		if o.Model != "" && models.Lookup(o.Model).Family != models.GPT {
			m.percent, m.exact, m.key = 125, false, "estimate"
		}
	}
	return m
}

var (
	textSeed   = maphash.MakeSeed()
	textCounts sync.Map
)

func cachedO200k(s string) int {
	key := maphash.String(textSeed, s)
	if n, ok := textCounts.Load(key); ok {
		return n.(int)
	}
	n := bpe.O200k(s)
	textCounts.Store(key, n)
	return n
}

// text returns the tokens of a text.
func (m *meter) text(s string) int {
	if s == "" {
		return 0
	}
	return (m.counter(s)*m.percent + 50) / 100
}

// block returns the tokens of a block with its framing.
func (m *meter) block(b *Block) int {
	n := m.text(b.Text)
	switch b.Kind {
	case BlockToolCall:
		n += m.text(b.Name) + m.text(b.Arguments) + 6
	case BlockToolResult:
		for i := range b.Content {
			n += m.block(&b.Content[i])
		}
	case BlockMedia:
		n += 1500
	case BlockOpaque:
		if b.Text == "" {
			n += m.text(b.Data)
		}
	}
	return n
}

// message returns the price of a message, which depends on it alone.
func (m *meter) message(msg *Message) cost {
	c := cost{always: 4}
	for i := range msg.Blocks {
		b := &msg.Blocks[i]
		c.always += m.block(b)
		c.rough = c.rough || b.Kind == BlockMedia || b.Kind == BlockOpaque || len(b.Content) > 0
	}
	return c
}

// costs returns the price of each message.
func (m *meter) costs(msgs []Message) []cost {
	out := make([]cost, len(msgs))
	for i := range msgs {
		out[i] = m.message(&msgs[i])
	}
	return out
}

// fixed returns the price of all that a request holds besides its history.
func (m *meter) fixed(system []Message) cost {
	c := cost{always: 3 + m.overhead}
	for i := range system {
		s := m.message(&system[i])
		c.always += s.always
		c.rough = c.rough || s.rough
	}
	for _, t := range m.tools {
		c.always += m.text(t.Name) + m.text(t.Description) + m.text(string(t.Schema))
	}
	return c
}
