package reply

// This file cuts the bytes of a reply into events, each one JSON value.

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"
)

// A framing is one way to lay events end to end.
type framing interface {
	write(s *splitter, p []byte)
	close(s *splitter)
}

// A splitter hands on each event as soon as its last byte is written.
type splitter struct {
	maxBytes int // of one event
	emit     func(event gjson.Result)

	framing  framing
	held     []byte
	skipping bool  // held outgrew maxBytes
	streamed bool  // the reply is more than one JSON object
	events   int   // how many have ended, sound or not
	err      error // why the first event that was lost was lost
}

// leading is what may come before a reply: spacing, and a byte order mark.
const leading = " \t\r\n\xef\xbb\xbf"

func (s *splitter) write(p []byte) {
	for s.framing == nil && len(p) > 0 {
		// Not every server labels its reply, but the first byte tells.
		switch first := p[0]; {
		case bytes.IndexByte([]byte(leading), first) >= 0:
			p = p[1:]
		case first == '{' || first == '[':
			s.framing, s.streamed = &jsonValues{}, first == '['
		case first <= 1: // the high byte of a frame's length
			s.framing, s.streamed = &awsFrames{}, true
		default:
			s.framing, s.streamed = &serverSentEvents{}, true
		}
	}
	if s.framing != nil {
		s.framing.write(s, p)
	}
}

func (s *splitter) close() {
	if s.framing != nil {
		s.framing.close(s)
	}
	s.framing, s.held = nil, nil
}

func (s *splitter) fail(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("event %d: %w", s.events+1, fmt.Errorf(format, args...))
	}
}

// hold adds p to what is held, unless that makes it too large.
func (s *splitter) hold(p []byte) {
	if len(s.held)+len(p) > s.maxBytes {
		s.fail("larger than the limit of %d bytes", s.maxBytes)
		s.skipping, s.held = true, nil
	}
	if !s.skipping {
		s.held = append(s.held, p...)
	}
}

// take returns what is held, which is valid until the next hold. It is empty if
// it was too large.
func (s *splitter) take() []byte {
	held := s.held
	s.held, s.skipping = s.held[:0], false
	return held
}

// send hands on data if it is JSON.
func (s *splitter) send(data []byte) {
	if json.Valid(data) { // Unlike gjson's check, this one bounds the depth.
		s.emit(gjson.ParseBytes(data))
	} else {
		s.fail("not JSON: %w", json.Unmarshal(data, new(json.RawMessage)))
	}
	s.events++
	s.streamed = s.streamed || s.events > 1
}

// wrap returns an object whose one member is value.
func wrap(key string, value []byte) []byte {
	quoted, _ := json.Marshal(key) // A string always encodes.
	return fmt.Appendf(nil, "{%s:%s}", quoted, value)
}

// jsonValues is one object, objects on a line each, or an array of objects.
type jsonValues struct {
	depth             int
	inString, escaped bool
}

func (j *jsonValues) write(s *splitter, p []byte) {
	start := 0
	for i, c := range p {
		switch {
		case j.depth == 0 && c == '{':
			start, j.depth = i, 1
		case j.depth == 0:
			if bytes.IndexByte([]byte("[], \t\r\n"), c) < 0 {
				s.fail("not JSON: %q stands outside an object", c)
			}
		case j.escaped:
			j.escaped = false
		case j.inString:
			j.escaped, j.inString = c == '\\', c != '"'
		case c == '"':
			j.inString = true
		case c == '{':
			j.depth++
		case c == '}':
			j.depth--
			if j.depth == 0 {
				s.hold(p[start : i+1])
				s.send(s.take())
			}
		}
	}
	if j.depth > 0 {
		s.hold(p[start:])
	}
}

func (j *jsonValues) close(s *splitter) {
	if j.depth > 0 {
		s.fail("%w", ErrCutShort)
	}
}

// serverSentEvents is the text/event-stream format.
type serverSentEvents struct {
	data []byte // the lines so far of an event that has several
}

func (e *serverSentEvents) write(s *splitter, p []byte) {
	for {
		line, rest, found := bytes.Cut(p, []byte("\n"))
		s.hold(line)
		if !found {
			return
		}
		e.line(s, s.take())
		p = rest
	}
}

func (e *serverSentEvents) line(s *splitter, line []byte) {
	field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":"))
	value = bytes.TrimSpace(value)
	switch isData := string(field) == "data"; {
	case string(field) == "error": // llama.cpp
		s.send(wrap("error", value))
	case isData && string(value) == "[DONE]":
		s.send([]byte(`{"done":true}`)) // as Ollama says it
	case isData && len(e.data) == 0 && json.Valid(value):
		// Not every server sends the blank line, and the reader need not wait for it.
		s.emit(gjson.ParseBytes(value))
		s.events++
	case isData && len(e.data)+len(value) > s.maxBytes:
		s.fail("larger than the limit of %d bytes", s.maxBytes)
		e.data = nil
	case isData && len(value) > 0:
		e.data = append(append(e.data, value...), '\n')
	case len(field)+len(value) == 0:
		e.flush(s)
	}
}

func (e *serverSentEvents) flush(s *splitter) {
	if len(e.data) > 0 {
		s.send(e.data)
		e.data = nil
	}
}

func (e *serverSentEvents) close(s *splitter) {
	e.line(s, s.take())
	if len(e.data) > 0 && !json.Valid(e.data) {
		s.fail("%w", ErrCutShort)
	}
	e.flush(s)
}
