package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow"
)

// A chatMessage is a Chat Completions message with text alone, which is the
// shape that every library here can hold.
type chatMessage struct {
	role  winnow.Role
	text  string
	calls []chatCall

	// answers is the call that a tool message answers.
	answers chatCall
}

type chatCall struct{ id, name, arguments string }

// noOutput stands for an empty result. trpc-agent-go's strategies drop one and
// leave its call unanswered, but its own agents encode results as JSON and so
// never make one.
const noOutput = `""`

// toChat gives each response one message and each result its own. It leaves
// out thinking and media, and gives the calls ids that are used once.
func toChat(history []winnow.Message) []chatMessage {
	var (
		chat  []chatMessage
		open  []winnow.Block // unanswered calls, each with its new id in Data
		calls int
	)
	for _, m := range history {
		var texts []string
		for _, b := range m.Blocks {
			switch b.Kind {
			case winnow.BlockText:
				texts = append(texts, b.Text)
			case winnow.BlockToolResult:
				i := slices.IndexFunc(open, func(c winnow.Block) bool {
					return c.CallID == b.CallID && (c.CallID != "" || c.Name == b.Name)
				})
				if i >= 0 {
					chat = append(chat, chatMessage{role: winnow.RoleTool, text: cmp.Or(b.Text, noOutput), answers: chatCall{id: open[i].Data, name: open[i].Name}})
					open = slices.Delete(open, i, i+1)
				}
			}
		}
		next := chatMessage{role: m.Role, text: strings.Join(texts, "\n")}
		for _, b := range m.Blocks {
			if b.Kind == winnow.BlockToolCall {
				calls++
				b.Data = fmt.Sprintf("call_%d", calls)
				open = append(open, b)
				next.calls = append(next.calls, chatCall{b.Data, b.Name, b.Arguments})
			}
		}
		chat = appendChat(chat, next)
	}
	return chat
}

// appendChat adds m unless it is empty, and joins the parts of one response.
func appendChat(chat []chatMessage, m chatMessage) []chatMessage {
	if m.text == "" && len(m.calls) == 0 {
		return chat
	}
	if n := len(chat); n > 0 && m.role == winnow.RoleAssistant && chat[n-1].role == m.role {
		chat[n-1].text = strings.TrimSpace(chat[n-1].text + "\n" + m.text)
		chat[n-1].calls = append(chat[n-1].calls, m.calls...)
		return chat
	}
	return append(chat, m)
}

func toWinnow(m chatMessage) winnow.Message {
	if m.role == winnow.RoleTool {
		return winnow.ToolResult(m.answers.id, m.text)
	}
	out := winnow.Message{Role: m.role}
	if m.text != "" {
		out.Blocks = append(out.Blocks, winnow.Block{Kind: winnow.BlockText, Text: m.text})
	}
	for _, c := range m.calls {
		out.Blocks = append(out.Blocks, winnow.Block{Kind: winnow.BlockToolCall, CallID: c.id, Name: c.name, Arguments: c.arguments})
	}
	return out
}

// valid reports whether a request is one to send: each call is answered by the
// tool messages straight after it, each of those has its call, a user message
// is left, and the model's turn is not last. It does not use winnow.Validate,
// so that winnow is not its own judge.
func valid(request []winnow.Message) bool {
	var waiting []string
	asked := false
	for _, m := range request {
		if m.Role != winnow.RoleTool && len(waiting) > 0 {
			return false
		}
		asked = asked || m.Role == winnow.RoleUser
		for _, b := range m.Blocks {
			switch b.Kind {
			case winnow.BlockToolCall:
				waiting = append(waiting, b.CallID)
			case winnow.BlockToolResult:
				i := slices.Index(waiting, b.CallID)
				if i < 0 {
					return false
				}
				waiting = slices.Delete(waiting, i, i+1)
			}
		}
	}
	return asked && len(waiting) == 0 && request[len(request)-1].Role != winnow.RoleAssistant
}

func convert[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i := range from {
		to[i] = f(from[i])
	}
	return to
}
