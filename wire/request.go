package wire

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// Request is a request body with its history laid open. Its methods may be
// called concurrently.
//
// One that is built by hand has no body yet: [Request.Encode] then makes one
// from Format, Model, Tools, Reserve and Window.
type Request struct {
	Format winnow.Format

	// Model is the model that the body names. In Gemini and Converse it is in
	// the URL, so set it here, or in the options.
	Model string

	// Messages is the history, after the system prompt if there is one.
	Messages []winnow.Message

	Tools []winnow.Tool

	// Reserve is the body's limit on the reply, in tokens, or 0 for none.
	Reserve int

	// Window is the context window that the body asks for, as Ollama's num_ctx
	// does, or 0 for none.
	Window int

	// Remote says that some of the history lives on the provider's server.
	// Messages is then only a part, which can be neither judged nor fitted:
	// send the body as it is.
	Remote bool

	body    string
	top     object       // the body's members; none for a bare array
	history gjson.Result // its place in body
	guessed bool         // the content would suit other formats as well

	// read holds the messages as they were decoded, out of reach of edits in
	// place, so that Encode need not decode them again to see what changed.
	read    []*winnow.Message
	prompts int // how many of read, 0 or 1, are from outside the history
}

// Decode reads a request body, or a bare array of messages. An empty format is
// inferred from the content; plain text that would suit several is read as
// Chat Completions, unless the body names a Claude model.
//
// An error gives the line and column of the fault. A body past [MaxBodyBytes] or
// [MaxDepth] is refused before any message is read. Decode does not keep body.
func Decode(format winnow.Format, body []byte) (*Request, error) {
	return decode(format, body, nil)
}

// decode takes what it can from d, which may be nil.
func decode(format winnow.Format, body []byte, d *Decoder) (*Request, error) {
	if len(body) > MaxBodyBytes {
		return nil, fmt.Errorf("wire: the body is larger than the limit of %d MiB", MaxBodyBytes>>20)
	}
	r, in := &Request{Format: format, body: string(body)}, new(reader)

	// Finding the history is safe on any text, and shows which parts of the body
	// have been checked before. A fault of syntax still comes before any other.
	at, err := r.locate(in)
	items := r.items(at, in)
	known := d.lookUp(r.Format, items)
	if checkSyntax(withoutKnown(r.body, items, known)) != nil {
		return nil, fmt.Errorf("wire: %w", checkSyntax(r.body))
	}
	if err != nil {
		return nil, err
	}

	if !r.bare() {
		r.readBody(at)
	}
	for i := 0; i < len(items) && in.cause == ""; i++ {
		if known[i] == nil {
			known[i] = d.read(r.Format, at.codec, in, items[i])
		}
	}
	if in.cause != "" {
		return nil, fmt.Errorf("wire: %s%s: %s (read as %s)", position(r.body, in.at), pathTo(r.body, in.at), in.cause, r.Format)
	}
	r.read = append(r.read, known...)
	r.Messages = make([]winnow.Message, len(r.read))
	for i, m := range r.read {
		r.Messages[i] = winnow.Message{Role: m.Role, Blocks: cloneBlocks(m.Blocks), Raw: m.Raw}
		r.Remote = r.Remote || at.isRemote != nil && at.isRemote(m)
	}
	return r, nil
}

// locate finds the body's format and its history.
func (r *Request) locate(in *reader) (*layout, error) {
	switch root := gjson.Parse(r.body); {
	case root.IsArray():
		r.history = root
	case root.IsObject():
		r.top = in.object(root)
	default:
		return nil, fmt.Errorf("wire: want a request body or an array of messages, found %s", describe(root))
	}
	if r.Format == "" {
		if err := r.infer(); err != nil {
			return nil, err
		}
	}
	at, err := layoutOf(r.Format)
	if err == nil && !r.bare() {
		r.history = r.top.get(at.history)
	}
	return at, err
}

// items returns the history's elements, up to the first that is no message.
func (r *Request) items(at *layout, in *reader) (items []gjson.Result) {
	switch v := r.history; {
	case at == nil:
	case v.IsArray():
		v.ForEach(func(_, item gjson.Result) bool {
			if item.IsObject() {
				items = append(items, item)
			} else {
				in.fail(item, "want a message, found %s", describe(item))
			}
			return in.cause == ""
		})
	case v.Type == at.loneHistory && v.Type != gjson.Null:
		items = append(items, v)
	case v.Exists():
		in.fail(v, "want an array of messages, found %s", describe(v))
	}
	return items
}

func readItem(c codec, in *reader, item gjson.Result) *winnow.Message {
	var m winnow.Message
	if item.Type == gjson.String {
		m = winnow.User(item.Str)
	} else {
		m = c.readMessage(in.object(item))
	}
	m.Raw = item.Raw
	return &m
}

func (r *Request) bare() bool { return r.body != "" && r.top.reader == nil }

// readBody reads all but the history.
func (r *Request) readBody(at *layout) {
	r.Model = r.top.str("model")
	for _, path := range at.reserve {
		r.Reserve = cmp.Or(r.Reserve, r.tokensAt(path))
	}
	if at.window != "" {
		r.Window = r.tokensAt(at.window)
	}
	at.codec.readSettings(r.top, r)
	if !r.Remote {
		r.top.need(at.history)
	}
	if v := r.top.get(at.system...); v.Exists() {
		blocks := at.codec.readSystem(r.top.reader, v)
		if slices.ContainsFunc(blocks, func(b winnow.Block) bool { return b.Kind != winnow.BlockText || b.Text != "" }) {
			r.read = append(r.read, &winnow.Message{Role: winnow.RoleSystem, Blocks: blocks, Raw: v.Raw})
			r.prompts = 1
		}
	}
}

// tokensAt returns the size at a path of the body, or 0 if it sets none.
func (r *Request) tokensAt(path string) int {
	return int(min(max(r.setting(path).Float(), 0), math.MaxInt32))
}

// setting returns the value at a path of the body without passing over the
// history again.
func (r *Request) setting(path string) gjson.Result {
	key, rest, nested := strings.Cut(path, ".")
	for _, m := range r.top.members {
		switch {
		case m.key != key || m.value.Type == gjson.Null:
		case nested:
			return m.value.Get(rest)
		default:
			return m.value
		}
	}
	return gjson.Result{}
}

// pathTo names the value at an offset, as in ", at messages[3].content".
func pathTo(body string, offset int) string {
	path := ""
	for v := gjson.Parse(body); v.Index < offset && v.Type == gjson.JSON; {
		parent := v
		v = gjson.Result{}
		parent.ForEach(func(key, child gjson.Result) bool {
			if offset >= child.Index+len(child.Raw) {
				return true
			}
			if v = child; parent.IsArray() {
				path += fmt.Sprintf("[%d]", key.Int())
			} else {
				path += "." + key.Str
			}
			return false
		})
	}
	if path == "" {
		return ""
	}
	return ", at " + strings.TrimPrefix(path, ".")
}

func cloneBlocks(blocks []winnow.Block) []winnow.Block {
	out := slices.Clone(blocks)
	for i := range out {
		b := &out[i]
		b.Content = cloneBlocks(b.Content)
		if b.Media != nil {
			media := *b.Media
			b.Media = &media
		}
	}
	return out
}
