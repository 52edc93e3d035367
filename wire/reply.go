package wire

// This file turns a provider's reply into messages. Each codec has an assembler
// for its own events; package reply finds the events, the usage and the stop.

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reply"
	"github.com/tidwall/gjson"
)

// Reply is a model's answer to one request.
type Reply struct {
	// Messages is what to append to the history. They encode as the provider
	// wants them back, signatures included. There is one, except in Responses,
	// where each output item is a message, and none if the model wrote nothing.
	Messages []winnow.Message

	Usage Usage

	// Stop says why the reply ended, and Reason is the provider's own word for it.
	Stop   Stop
	Reason string

	// Model is the model that the reply names, if it names one.
	Model string
}

// Text returns what the model said, without its thinking and calls.
func (r Reply) Text() string {
	var text []byte
	for _, m := range r.Messages {
		for _, b := range m.Blocks {
			if b.Kind == winnow.BlockText {
				text = append(text, b.Text...)
			}
		}
	}
	return string(text)
}

// Usage is what a provider billed for one request, in tokens. A figure that it
// did not state is 0: Chat Completions streams have none unless the request
// sets stream_options.include_usage.
type Usage struct {
	// Prompt is the whole prompt, as [winnow.State.Observe] wants it. Cached
	// and CacheWritten are the parts read from and written to the prompt cache.
	Prompt, Cached, CacheWritten int

	// Output is the whole reply, thinking included.
	Output int

	// Summed says that the provider ran tools of its own or compacted the
	// history, so that Prompt is not the size of the request.
	Summed bool
}

// Stop is why a reply ended.
type Stop string

// The stops. After StopLength and StopWindow, the last call may be incomplete.
const (
	StopDone    Stop = "done"    // The model had no more to say.
	StopCalls   Stop = "calls"   // It waits for the results of its calls.
	StopLength  Stop = "length"  // It met the request's limit on the reply.
	StopWindow  Stop = "window"  // It filled the context window.
	StopRefused Stop = "refused" // It, or a filter, declined.
	StopOther   Stop = "other"   // See Reason, which may be "pause_turn", for example.
)

// DecodeReply is [ReadReply] for a body that has been read already.
func DecodeReply(format winnow.Format, body []byte) (Reply, error) {
	return ReadReply(format, bytes.NewReader(body), nil)
}

// ReadReply reads the body of a reply to its end. It may be plain or streamed:
// as server-sent events, JSON lines, a JSON array or Amazon Bedrock's binary
// frames. Of several choices, the first is read. If onText is not nil, it is
// given each piece of [Reply.Text] as it arrives.
//
// It is an error if the body holds a provider's error, is damaged, or is larger
// than [MaxBodyBytes]. If it ends too soon, the error wraps
// [io.ErrUnexpectedEOF]. With an error, the Reply has no Messages, but holds any
// usage that was stated.
func ReadReply(format winnow.Format, body io.Reader, onText func(string)) (Reply, error) {
	at, err := layoutOf(format)
	if err != nil {
		return Reply{}, err
	}
	parts, in := at.codec.newAssembler(), new(reader)
	var last gjson.Result
	said := false
	meter := reply.Meter{Format: format, MaxBytes: MaxBodyBytes, OnEvent: func(event gjson.Result) {
		last = event
		if text := parts.add(in, event); text != "" && onText != nil {
			said = true
			onText(text)
		}
	}}
	size, readErr := io.Copy(&meter, io.LimitReader(body, MaxBodyBytes+1))
	damage := meter.Close()
	out := Reply{
		Usage: Usage{meter.Prompt, meter.Cached, meter.CacheWritten, meter.Output, meter.Summed},
		Stop:  Stop(meter.End), Reason: meter.Stop, Model: meter.Model,
	}
	messages := readAssembled(at, in, parts.messages())

	switch {
	case readErr != nil:
		err = readErr
	case size > MaxBodyBytes:
		err = fmt.Errorf("it is larger than the limit of %d MiB", MaxBodyBytes>>20)
	case meter.Error != "":
		err = fmt.Errorf("the provider reported an error: %s", reply.Message(meter.Error))
	case damage != nil:
		err = damage
	case in.cause != "":
		err = errors.New(in.cause)
	case !last.Exists():
		err = fmt.Errorf("its %d bytes are neither JSON nor a stream of events", size)
	case meter.End == reply.Unfinished:
		err = reply.ErrCutShort
	case len(messages) == 0 && meter.Stop == "" && last.Get("[message,Message,detail].0").Str != "":
		err = fmt.Errorf("the provider reported an error: %s", reply.Message(last.Raw))
	case len(messages) == 0 && meter.Stop == "":
		err = errors.New("it holds neither a message nor a reason to stop")
	}
	if err != nil {
		return out, fmt.Errorf("wire: reading a reply as %s: %w", format, err)
	}

	out.Messages = messages
	if out.Stop == StopDone && slices.ContainsFunc(messages, hasCall) { // Only some formats have a word for it.
		out.Stop = StopCalls
	}
	if onText != nil && !said && out.Text() != "" {
		onText(out.Text())
	}
	return out, nil
}

func readAssembled(at *layout, in *reader, items []string) (messages []winnow.Message) {
	for _, item := range items {
		if !isObject(item) {
			in.fail(gjson.Result{}, "a message is not an object, or is nested deeper than the limit of %d", MaxDepth)
			break
		}
		messages = append(messages, readItem(at, in, gjson.Parse(item)))
	}
	return messages
}

func hasCall(m winnow.Message) bool {
	return slices.ContainsFunc(m.Blocks, func(b winnow.Block) bool { return b.Kind == winnow.BlockToolCall })
}

// An assembler gathers one reply. A plain reply is its only event.
type assembler interface {
	// add takes an event. It returns the text that an event of a stream adds.
	add(in *reader, event gjson.Result) (text string)

	// messages returns what has been added, as a request would hold it.
	messages() []string
}
