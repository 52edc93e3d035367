// References, and how winnow knows its own text again.

package winnow

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"strings"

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

// Ref returns the reference by which an [Archive] finds the block's content. For
// a pointer or an excerpt that is the content which it stands for.
func (b Block) Ref() string { return b.originalRef() }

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

// typed reports whether the block is text that winnow did not write.
func (b *Block) typed() bool {
	if b.Kind != BlockText {
		return false
	}
	return !strings.HasPrefix(b.Text, "[") ||
		!b.isDigest() && !b.isPassages() && b.Text != marker.Gap && b.Text != marker.Continue
}

// isDigest reports whether the block is a ledger or a summary.
func (b *Block) isDigest() bool { return b.Kind == BlockText && marker.IsDigest(b.Text) }

func (b *Block) isPassages() bool {
	return b.Kind == BlockText && strings.HasPrefix(b.Text, marker.Passages)
}

// isDigest reports whether the message is a ledger or a summary.
func (m *Message) isDigest() bool {
	return m.Role == RoleUser && len(m.Blocks) == 1 && m.Blocks[0].isDigest()
}

// isFiller reports whether the message only keeps the history's shape.
func (m *Message) isFiller() bool {
	if len(m.Blocks) != 1 || m.Blocks[0].Kind != BlockText {
		return false
	}
	text := m.Blocks[0].Text
	return m.Role == RoleAssistant && text == marker.Ack ||
		m.Role == RoleUser && (text == marker.Gap || text == marker.Continue)
}

// historyKey is the hash of a history, without its system prompt.
type historyKey [16]byte

// holdsTask reports whether m is a ledger that opens with the task.
func (m *Message) holdsTask() bool {
	if !m.isDigest() {
		return false
	}
	_, entries, _ := strings.Cut(m.Blocks[0].Text, "\n")
	return strings.HasPrefix(entries, "## The user's first message")
}

// rangeRef returns the reference to all of the history so far, of which
// messages is the view. It goes by the newest block, since a cut need not take
// the oldest rounds first, and only a block's reference outlasts its clipping.
func rangeRef(messages []Message) string {
	for i := len(messages) - 1; i >= 0; i-- {
		m := &messages[i]
		for j := len(m.Blocks) - 1; j >= 0 && !m.isFiller(); j-- {
			if b := &m.Blocks[j]; b.Text != marker.NoResult {
				return marker.UpTo + b.originalRef()
			}
		}
	}
	return ""
}
