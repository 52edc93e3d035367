package reply

// This file reads the binary frames in which Amazon Bedrock streams. AWS's own
// decoder pulls from a reader, so that a tap would need a goroutine for it.

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"

	"github.com/tidwall/gjson"
)

// A frame is a prelude, headers, a payload and a checksum. The prelude holds the
// length of the frame, that of its headers, and a checksum of its own.
const (
	wordBytes    = 4
	preludeBytes = 3 * wordBytes
)

// awsFrames is the application/vnd.amazon.eventstream format. Each event becomes
// an object whose one key is the event's type.
type awsFrames struct {
	size, read int  // of the current frame; size is 0 until its prelude is read
	lost       bool // a length was damaged, so no later frame can be found
}

func (f *awsFrames) write(s *splitter, p []byte) {
	for len(p) > 0 && !f.lost {
		want := max(f.size, preludeBytes)
		n := min(want-f.read, len(p))
		s.hold(p[:n])
		p, f.read = p[n:], f.read+n
		switch {
		case f.read < want:
		case f.size > 0:
			sendFrame(s, s.take())
			f.size, f.read = 0, 0
		case checksumHolds(s.held) && int32(binary.BigEndian.Uint32(s.held)) >= preludeBytes+wordBytes:
			f.size = int(binary.BigEndian.Uint32(s.held))
		default:
			s.fail("the length of a binary frame is damaged")
			f.lost = true
		}
	}
}

func (f *awsFrames) close(s *splitter) {
	if f.read > 0 {
		s.fail("%w", ErrCutShort)
	}
}

// checksumHolds reports whether data ends with the checksum of the rest of it.
func checksumHolds(data []byte) bool {
	end := len(data) - wordBytes
	return end > 0 && crc32.ChecksumIEEE(data[:end]) == binary.BigEndian.Uint32(data[end:])
}

func sendFrame(s *splitter, frame []byte) {
	headers, payload, ok := openFrame(frame)
	switch {
	case !ok:
		s.fail("a binary frame is damaged")
	case headers[":message-type"] != "event":
		problem, _ := json.Marshal(map[string]string{ // Strings always encode.
			"type":    headers[":exception-type"] + headers[":error-code"],
			"message": Message(string(payload)) + headers[":error-message"],
		})
		s.send(wrap("error", problem))
	case headers[":event-type"] == "chunk":
		// InvokeModel wraps the events of the model's own format.
		event, _ := base64.StdEncoding.DecodeString(gjson.GetBytes(payload, "bytes").Str) // What is not base64 is not JSON.
		s.send(event)
	default:
		s.send(wrap(headers[":event-type"], payload))
	}
}

// headerBytes is the size of a header's value by its type, or -1 if two bytes of
// length come first.
var headerBytes = [...]int{0, 0, 1, 2, 4, 8, -1, -1, 8, 16}

func openFrame(frame []byte) (headers map[string]string, payload []byte, ok bool) {
	if !checksumHolds(frame) {
		return nil, nil, false
	}
	body, size := frame[preludeBytes:len(frame)-wordBytes], binary.BigEndian.Uint32(frame[wordBytes:])
	if size > uint32(len(body)) {
		return nil, nil, false
	}
	rest, payload := body[:size], body[size:]
	ok = true
	next := func(n int) []byte {
		if n > len(rest) {
			ok = false
			return make([]byte, n)
		}
		field := rest[:n]
		rest = rest[n:]
		return field
	}
	headers = map[string]string{}
	for ok && len(rest) > 0 {
		name := next(int(next(1)[0]))
		kind := int(next(1)[0])
		if kind >= len(headerBytes) {
			return nil, nil, false
		}
		length := headerBytes[kind]
		if length < 0 {
			length = int(binary.BigEndian.Uint16(next(2)))
		}
		headers[string(name)] = string(next(length))
	}
	return headers, payload, ok
}
