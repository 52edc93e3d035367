package main

import (
	"context"
	"io"
	"log"
	"slices"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/memory"

	"github.com/winnow/winnow"
)

// The token buffer asks tiktoken-go for a vocabulary, which must not be
// downloaded. The one that it names, gpt2, is unknown to tiktoken-go v0.1.8,
// so it logs a warning at every count and takes four characters for a token.
func init() {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	log.SetOutput(io.Discard)
}

// A langchainSession keeps the conversation in a ConversationTokenBuffer, and
// the system prompt outside it, where a chain's template would hold it.
//
// The buffer is made for plain exchanges. Its history takes tool messages, but
// it prunes only when it saves an exchange, so fit saves an empty one and takes
// that out again.
type langchainSession struct {
	buffer *memory.ConversationTokenBuffer
	system []winnow.Message
	kept   []llms.ChatMessage
}

func startLangchain(_ context.Context, budget int) (session, error) {
	return &langchainSession{buffer: memory.NewConversationTokenBuffer(nil, withMargin(budget))}, nil
}

func (s *langchainSession) add(ctx context.Context, m chatMessage) error {
	switch m.role {
	case winnow.RoleSystem:
		s.system = append(s.system, toWinnow(m))
		s.buffer.MaxTokenLimit -= llms.CountTokens("", m.text)
		return nil
	case winnow.RoleUser:
		return s.buffer.ChatHistory.AddUserMessage(ctx, m.text)
	case winnow.RoleTool:
		return s.buffer.ChatHistory.AddMessage(ctx, llms.ToolChatMessage{ID: m.answers.id, Content: m.text})
	}
	return s.buffer.ChatHistory.AddMessage(ctx, llms.AIChatMessage{
		Content: m.text,
		ToolCalls: convert(m.calls, func(c chatCall) llms.ToolCall {
			return llms.ToolCall{Type: "function", ID: c.id, FunctionCall: &llms.FunctionCall{Name: c.name, Arguments: c.arguments}}
		}),
	})
}

func (s *langchainSession) fit(ctx context.Context) (bool, error) {
	if err := s.buffer.SaveContext(ctx, map[string]any{"input": ""}, map[string]any{"output": ""}); err != nil {
		return false, err
	}
	messages, err := s.buffer.ChatHistory.Messages(ctx)
	if err != nil {
		return false, err
	}
	s.kept = messages[:max(len(messages)-2, 0)]
	return false, s.buffer.ChatHistory.SetMessages(ctx, s.kept)
}

func (s *langchainSession) request() []winnow.Message {
	return slices.Concat(s.system, convert(s.kept, fromLangchain))
}

// undo has nothing to do, since the buffer does not grow with the history.
func (*langchainSession) undo(int) {}

func fromLangchain(m llms.ChatMessage) winnow.Message {
	out := chatMessage{role: winnow.RoleUser, text: m.GetContent()}
	switch m := m.(type) {
	case llms.ToolChatMessage:
		out.role, out.answers.id = winnow.RoleTool, m.ID
	case llms.AIChatMessage:
		out.role = winnow.RoleAssistant
		out.calls = convert(m.ToolCalls, func(c llms.ToolCall) chatCall {
			return chatCall{c.ID, c.FunctionCall.Name, c.FunctionCall.Arguments}
		})
	}
	return toWinnow(out)
}
