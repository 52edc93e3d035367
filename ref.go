package winnow

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/marker"
)

// Ref returns the reference by which an [Archive] finds the message. It derives
// from what [Message.Equal] compares, and is the same in every process.
func (m Message) Ref() string {
	h := newHasher()
	h.message(&m)
	return h.ref()
}

// ref returns the reference to the block's content. Ids are no part of it.
func (b *Block) ref() string {
	h := newHasher()
	h.content(b)
	return h.ref()
}

// originalRef is like ref, but for a pointer or a clipped text it returns the
// reference to what that stands for.
func (b *Block) originalRef() string {
	if ref, _, ok := b.pointer(); ok {
		return ref
	}
	if c, ok := marker.ParseClipped(b.Text); ok {
		return c.Ref
	}
	return b.ref()
}

// pointer takes apart the pointer that stands for the block's content.
func (b *Block) pointer() (ref, note string, ok bool) {
	if b.Kind == BlockToolCall {
		return args.Pointer(b.Arguments)
	}
	return marker.ParsePointer(b.Text)
}

// A hasher makes the hashes that are stored: references, and the keys of a
// [State]. What it is fed, and in which order, must never change.
type hasher struct {
	sum hash.Hash
	w   *bufio.Writer
	buf [sha256.Size]byte
}

func newHasher() *hasher {
	sum := sha256.New()
	return &hasher{sum: sum, w: bufio.NewWriterSize(sum, 1024)}
}

// Writes to a hash cannot fail, so their errors are ignored.

func (h *hasher) number(n int) {
	_, _ = h.w.Write(binary.AppendUvarint(h.buf[:0], uint64(n)))
}

func (h *hasher) text(texts ...string) {
	for _, s := range texts {
		h.number(len(s))
		_, _ = h.w.WriteString(s)
	}
}

func (h *hasher) content(b *Block) {
	h.text(b.Text, b.Arguments, b.Data)
	if b.Media != nil {
		h.text(b.Media.MIME, b.Media.Base64, b.Media.URL, b.Media.Detail)
	}
	h.number(len(b.Content))
	for i := range b.Content {
		h.content(&b.Content[i])
	}
}

func (h *hasher) message(m *Message) {
	h.text(string(m.Role))
	h.number(len(m.Blocks))
	for i := range m.Blocks {
		b := &m.Blocks[i]
		h.text(string(b.Kind), b.CallID, b.Name, b.Signature)
		if b.IsError {
			h.text("error")
		}
		h.content(b)
	}
}

// key returns the hash of all that was fed so far.
func (h *hasher) key() historyKey {
	_ = h.w.Flush()
	return historyKey(h.sum.Sum(h.buf[:0]))
}

func (h *hasher) ref() string {
	key := h.key()
	return hex.EncodeToString(key[:marker.RefLen/2])
}
