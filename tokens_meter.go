package winnow

import (
	"hash/maphash"
	"strings"
	"sync/atomic"

	"github.com/winnow/winnow/internal/price"
)

// A meter prices the parts of a prompt for one model. It is safe for concurrent
// use.
type meter struct {
	exact bool   // text counts and framing are the provider's or the caller's own
	key   string // identifies the pricing; "" when the caller gave a Counter

	tariff   price.Tariff
	tools    []Tool
	overhead int

	salt    uint64       // sets this pricing's entries in the cache apart
	counted atomic.Int64 // bytes that the cache did not answer for
}

// cost is the price of a message, or of the fixed part of a prompt.
type cost struct {
	always int
	open   int  // counted only after the user's last request
	rough  bool // holds something that can only be estimated

	// sum is the message's fingerprint, if it was priced as part of a history
	// and the meter has a key.
	sum uint64
}

func newMeter(o Options) *meter {
	m := &meter{tariff: price.For(o.Model, string(o.Format)), tools: o.Tools, overhead: min(o.Overhead, unlimited)}
	if o.Counter != nil {
		m.exact, m.tariff.Count = true, o.Counter
		return m
	}
	m.exact, m.key = m.tariff.Exact, string(o.Format)+"/"+o.Model
	m.salt = maphash.String(countSeed, m.key)
	return m
}

// The same string has another price in each of these places, so each adds its
// own number to the hash.
const (
	asText uint64 = iota
	asCallName
	asArguments
	asOpaque
	asMedia
	asTool
	asMessage
	asOpenPart
)

func (m *meter) salted(place, hash uint64) uint64 { return hash + m.salt + place*0x9E3779B97F4A7C15 }

// cached returns the price of content from the cache, or else from compute. A
// caller's Counter has no identity, so its prices are not kept.
func (m *meter) cached(place uint64, content string, compute func() int) int {
	var hash uint64
	if m.key != "" {
		hash = m.salted(place, maphash.Comparable(countSeed, content))
		if tokens, ok := counts.get(hash); ok {
			return tokens
		}
	}
	m.counted.Add(int64(len(content)))
	tokens := compute()
	if m.key != "" {
		counts.put(hash, tokens)
	}
	return tokens
}

// text returns the tokens of a text.
func (m *meter) text(s string) int {
	if s == "" {
		return 0
	}
	return m.cached(asText, s, func() int { return m.tariff.Count(s) })
}

// block returns the tokens of a block with its framing, thinking included.
func (m *meter) block(b *Block) int {
	shown, thought := m.blockParts(b)
	return shown + thought
}

// blockParts returns the tokens of a block's thinking apart from the rest.
func (m *meter) blockParts(b *Block) (shown, thought int) {
	t := &m.tariff
	shown = m.text(b.Text)
	if b.Signature != "" {
		thought = t.Encrypted(b.Signature)
	}
	switch b.Kind {
	case BlockText:
	case BlockThinking:
		if !t.ThinkingIsText {
			shown, thought = 0, max(shown, thought)
		}
	case BlockToolCall:
		shown += t.Call +
			m.cached(asCallName, b.Name, func() int { return t.CallName(b.Name) }) +
			m.cached(asArguments, b.Arguments, func() int { return t.Arguments(b.Arguments) })
	case BlockToolResult:
		shown += t.Result
	case BlockOpaque:
		if shown == 0 && thought == 0 {
			shown = m.cached(asOpaque, b.Data, func() int { return t.Opaque(b.Data) })
		}
		shown, thought = max(shown, thought), 0
	}
	if media := b.Media; media != nil {
		place := asMedia + maphash.Comparable(countSeed, [2]string{media.MIME, media.Detail})
		shown += m.cached(place, media.Base64, func() int { return t.Media(media.MIME, media.Base64, media.Detail) })
	}
	for i := range b.Content {
		shown += m.block(&b.Content[i])
	}
	return shown, thought
}

// message returns the price of a message, which depends on it alone.
func (m *meter) message(msg *Message) cost {
	if text := plainText(msg); text != "" {
		return m.plain(msg, text)
	}
	t := &m.tariff
	c := cost{rough: true}
	calls, speaks := 0, len(msg.Blocks) == 0
	for i := range msg.Blocks {
		b := &msg.Blocks[i]
		shown, thought := m.blockParts(b)
		c.always += shown
		c.open += thought
		switch {
		case b.Kind == BlockText:
			speaks = true
		case b.Kind == BlockToolCall:
			calls++
		case b.Kind == BlockOpaque && msg.Role == RoleSystem:
			c.always += t.ToolUpdate
		}
	}
	if t.KeepsThinking {
		c.always, c.open = c.always+c.open, 0
	}
	if calls > 1 {
		c.always += t.Parallel
	}
	if speaks || msg.Role != RoleAssistant { // A call's framing is its own.
		c.always += m.framing(msg.Role)
	}
	return c
}

// plainText returns the text of a message that holds nothing else. Only such a
// message can be priced to the token.
func plainText(msg *Message) string {
	if len(msg.Blocks) != 1 {
		return ""
	}
	if b := &msg.Blocks[0]; b.Kind == BlockText && b.Signature == "" {
		return b.Text
	}
	return ""
}

// plain returns the price of a message of plain text.
func (m *meter) plain(msg *Message, text string) cost {
	tokens := m.text(text) + m.framing(msg.Role)
	if m.labelled(msg) {
		return cost{always: tokens + 2, rough: true}
	}
	return cost{always: tokens}
}

// labelled reports whether a plain message has a participant's name or a phase.
// OpenAI bills for those, and only Raw holds them.
func (m *meter) labelled(msg *Message) bool {
	return m.tariff.Exact && msg.Raw != "" && plainText(msg) != "" &&
		(strings.Contains(msg.Raw, `"name"`) || strings.Contains(msg.Raw, `"commentary"`))
}

func (m *meter) framing(role Role) int {
	switch role {
	case RoleSystem:
		return m.tariff.System
	case RoleAssistant:
		return m.tariff.Assistant
	}
	return m.tariff.User
}

// fixed returns the price of all that a request holds besides its history.
func (m *meter) fixed(system []Message) cost {
	t := &m.tariff
	c := cost{always: t.Request + m.overhead, rough: m.overhead > 0 || len(m.tools) > 0}
	for i := range system {
		s := m.message(&system[i])
		c.always += s.always + s.open
		c.rough = c.rough || s.rough
	}
	if len(m.tools) > 0 {
		c.always += t.Tools
	}
	for _, tool := range m.tools {
		if tool.Type != "" {
			c.always += t.ProviderTool(tool.Type)
			continue
		}
		place := asTool + maphash.Bytes(countSeed, tool.Schema) + maphash.String(countSeed, tool.Name)<<1
		c.always += m.cached(place, tool.Description, func() int {
			return t.Tool(tool.Name, tool.Description, tool.Schema)
		})
	}
	return c
}
