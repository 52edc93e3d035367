package wire

import (
	"cmp"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// A Decoder is [Decode] with a memory. Each request of a conversation repeats
// the one before, so a Decoder reads only the messages that it has not met.
// One may serve many conversations at once. The zero value works.
type Decoder struct {
	// MaxBytes bounds the memory; the messages met longest ago are forgotten
	// first. The default is 64 MiB.
	MaxBytes int

	mu    sync.Mutex
	seen  *simplelru.LRU[seenKey, *winnow.Message]
	bytes int
}

type seenKey struct {
	format winnow.Format
	raw    string
}

// Decode returns what the function [Decode] does.
func (d *Decoder) Decode(format winnow.Format, body []byte) (*Request, error) {
	return decode(format, body, d)
}

// lookUp returns the message of each item that d has met, and nil for the others.
func (d *Decoder) lookUp(format winnow.Format, items []gjson.Result) []*winnow.Message {
	known := make([]*winnow.Message, len(items))
	if d == nil {
		return known
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.seen == nil {
		d.seen, _ = simplelru.NewLRU[seenKey, *winnow.Message](math.MaxInt, nil) // only a size below 1 fails
	}
	for i := range items {
		known[i], _ = d.seen.Get(seenKey{format, items[i].Raw})
	}
	return known
}

// read reads an item and remembers it.
func (d *Decoder) read(format winnow.Format, c codec, in *reader, item gjson.Result) *winnow.Message {
	if d == nil || !item.IsObject() {
		return readItem(c, in, item)
	}
	item.Raw = strings.Clone(item.Raw) // or it would hold on to the whole body
	m := readItem(c, in, item)
	if in.cause != "" {
		return m
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if key := (seenKey{format, m.Raw}); !d.seen.Contains(key) {
		d.seen.Add(key, m)
		d.bytes += footprint(m)
	}
	for d.bytes > max(cmp.Or(d.MaxBytes, 64<<20), 0) {
		_, oldest, _ := d.seen.RemoveOldest()
		d.bytes -= footprint(oldest)
	}
	return m
}

// footprint estimates the memory that a message holds: its JSON, its text once
// more, and the structs.
func footprint(m *winnow.Message) int {
	const perStruct = 256
	structs := 1 + len(m.Blocks)
	for i := range m.Blocks {
		structs += len(m.Blocks[i].Content)
	}
	return 2*len(m.Raw) + perStruct*structs
}

// withoutKnown returns body with {} for each item that is known, and therefore
// well-formed. If the result is well-formed, so is body.
func withoutKnown(body string, items []gjson.Result, known []*winnow.Message) string {
	var rest strings.Builder
	done := 0
	for i, item := range items {
		if known[i] != nil {
			rest.WriteString(body[done:item.Index])
			rest.WriteString("{}")
			done = item.Index + len(item.Raw)
		}
	}
	if done == 0 {
		return body
	}
	rest.WriteString(body[done:])
	return rest.String()
}
