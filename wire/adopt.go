package wire

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// original returns the message that m.Raw decodes to, or the zero message if
// that is not a message of the writer's format.
func (w *writer) original(m winnow.Message) winnow.Message {
	if i, ok := w.known[m.Raw]; ok {
		return w.request.original(i)
	}
	if !isObject(m.Raw) {
		return winnow.Message{}
	}
	if !messageFormats(parseObject(m.Raw)).has(w.layout) {
		return winnow.Message{}
	}
	o := parseObject(m.Raw)
	was := w.codec.readMessage(o)
	if o.cause != "" {
		return winnow.Message{}
	}
	was.Raw = m.Raw
	return was
}

// adopt readies m for the writer's format, and returns with it what its Raw
// decodes to. Every Raw that is left in m is well-formed and of this format.
func (w *writer) adopt(m winnow.Message) (_, was winnow.Message) {
	was = w.original(m)
	if was.Raw != "" && unedited(m, &was) {
		w.pair(m.Blocks, false)
		return m, was
	}
	if !slices.Contains([]winnow.Role{winnow.RoleSystem, winnow.RoleUser, winnow.RoleAssistant, winnow.RoleTool}, m.Role) {
		w.fail("unknown role %q", m.Role)
	}
	foreign := was.Raw == "" && strings.HasPrefix(m.Raw, "{")
	m.Blocks = w.adoptBlocks(m.Blocks, was.Blocks, foreign)
	if foreign || was.Raw == "" && !isJSON(m.Raw) {
		m.Raw = ""
	}
	w.pair(m.Blocks, true)
	return m, was
}

// adoptBlocks copies blocks, less whatever belongs to another format.
func (w *writer) adoptBlocks(blocks, own []winnow.Block, foreign bool) []winnow.Block {
	owned := make(map[string]*winnow.Block, len(own))
	for i := range own {
		owned[own[i].Raw] = &own[i]
	}
	out := make([]winnow.Block, 0, len(blocks))
	for _, b := range blocks {
		var content []winnow.Block
		alien := foreign
		if was := owned[b.Raw]; was != nil {
			content = was.Content
			if b.Kind == was.Kind && b.Text != was.Text && b.Kind != winnow.BlockOpaque && b.Kind != winnow.BlockThinking {
				b.Raw = withoutText(b.Raw, was.Text)
			}
		} else if b.Raw != "" && !alien {
			alien = !isObject(b.Raw) || !blockFormats(parseObject(b.Raw)).has(w.layout)
		}
		if alien {
			if b.Kind == winnow.BlockThinking || isMemberSetting(b) || b.Kind == winnow.BlockText && b.Text == "" && len(blocks) > 1 {
				continue
			}
			b.Raw, b.Data, b.Signature, b.Cache = "", "", "", ""
			if b.Kind == winnow.BlockOpaque && b.Text != "" {
				b = winnow.Block{Kind: winnow.BlockText, Text: b.Text}
			}
		}
		if len(b.Content) > 0 {
			b.Content = w.adoptBlocks(b.Content, content, alien)
		}
		out = append(out, b)
	}
	return out
}

// hugeTextBytes is the size of a text that is worth not reading again.
const hugeTextBytes = 1 << 20

// withoutText returns a block's JSON with a short string in place of a huge text
// that is about to be replaced. Each look at a string with escapes would take
// twice its size in memory.
func withoutText(raw, text string) string {
	if len(text) < hugeTextBytes {
		return raw
	}
	for start := strings.IndexByte(raw, '"'); start >= 0; {
		end := stringEnd(raw, start)
		// If all the rest is too short to hold the text, this string is the text.
		if size := end - start; size > len(text) && len(raw)-size < len(text) {
			return raw[:start] + `"-"` + raw[end:]
		}
		next := strings.IndexByte(raw[end:], '"')
		if next < 0 {
			break
		}
		start = end + next
	}
	return raw
}

// pair follows calls and their results. With fill, it gives new ones what the
// format pairs them by: Gemini needs the name on a result, and the others an id
// on both. A result also starts from the JSON that its kind of call asks for.
func (w *writer) pair(blocks []winnow.Block, fill bool) {
	for i := range blocks {
		b := &blocks[i]
		made := fill && b.Raw == ""
		switch b.Kind {
		case winnow.BlockToolCall:
			key := pairKey(b)
			if made && b.CallID == "" && !w.pairsByName {
				w.ids++
				b.CallID = fmt.Sprintf("call%05d", w.ids)
			}
			if b.CallID == key { // an id that is used again starts afresh
				w.calls[key] = w.calls[key][:0]
			}
			w.calls[key] = append(w.calls[key], b)
		case winnow.BlockToolResult:
			waiting := w.calls[pairKey(b)]
			if len(waiting) == 0 {
				continue
			}
			call := waiting[0]
			w.calls[pairKey(b)] = waiting[1:]
			if made {
				b.CallID, b.Name = call.CallID, call.Name
				if w.emptyResult != nil {
					b.Raw = w.emptyResult(*call)
				}
			}
		}
	}
}

func pairKey(b *winnow.Block) string {
	if b.CallID != "" {
		return b.CallID
	}
	return "\x00" + b.Name
}

// rawType returns the type that a block's Raw states.
func rawType(raw string) string { return gjson.Get(raw, "type").Str }
