package winnowhttp

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reply"
)

// maxTapBytes is the most that a tap holds: one event of a stream, or a whole
// reply that is plain or compressed. Nothing is learned from a larger one.
const maxTapBytes = 4 << 20

// A tap is the body of a successful reply. It hands on each read as it comes,
// and notes the usage and any overflow in passing. It starts no goroutine.
type tap struct {
	body     io.ReadCloser
	encoding string // a compressed body can be read only at its end

	// overflowed is called at most once, before the reader sees the overflow.
	// ended is called once, at the end of the body.
	overflowed func(overflow)
	ended      func(reply.Status)

	mu         sync.Mutex // Close may be called during a Read.
	meter      reply.Meter
	compressed []byte
	judged     bool // the reply has given an error, or filled the window
	closed     bool
}

func newTap(resp *http.Response, format winnow.Format, overflowed func(overflow), ended func(reply.Status)) *tap {
	return &tap{
		body: resp.Body, encoding: contentEncoding(resp.Header), overflowed: overflowed, ended: ended,
		meter: reply.Meter{Format: format, MaxBytes: maxTapBytes},
	}
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	t.write(p[:n])
	if errors.Is(err, io.EOF) {
		if n > 0 {
			return n, nil // The last bytes do not wait for a store to note the bill.
		}
		t.end()
	}
	return n, err
}

func (t *tap) Close() error {
	err := t.body.Close()
	t.end()
	return err
}

func (t *tap) write(p []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.closed:
	case t.encoding != "":
		t.compressed = append(t.compressed, p[:min(len(p), maxTapBytes-len(t.compressed))]...)
	default:
		_, _ = t.meter.Write(p) // A meter takes any bytes.
		t.judge()
	}
}

func (t *tap) end() {
	t.mu.Lock()
	if t.closed {
		t.mu.Unlock()
		return
	}
	if t.encoding != "" {
		plain, _ := decompress(t.encoding, t.compressed, 4*maxTapBytes) // A part will do.
		_, _ = t.meter.Write(plain)
	}
	t.meter.Close()
	t.closed, t.compressed = true, nil
	t.judge()
	t.mu.Unlock()
	t.ended(t.meter.Status)
}

// judge looks for an overflow behind a status of 200. It looks only where a
// provider puts one, never at what the model wrote.
func (t *tap) judge() {
	s := &t.meter.Status
	if t.judged || s.Summed {
		return
	}
	switch {
	case s.Error != "":
		t.judged = true
		if v, ok := overflowIn(readRefusal(s.Error)); ok {
			t.overflowed(v)
		}
	case s.End == reply.Window && s.Prompt > 0:
		t.judged = true
		t.overflowed(overflow{limit: s.Prompt + s.Output, prompt: s.Prompt})
	case s.End == reply.Window && t.closed: // Some streams give their usage last.
		t.overflowed(overflow{})
	}
}
