package main

import (
	"context"

	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/adk/filesystem"
	"github.com/cloudwego/eino/adk/middlewares/reduction"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/schema"

	"github.com/winnow/winnow"
)

// An einoSession runs both phases of the middleware as an agent would: each
// tool's output passes through its truncation, and before each request it
// clears old results from a state that is kept. It offloads to memory.
type einoSession struct {
	middleware adk.ChatModelAgentMiddleware
	state      *adk.ChatModelAgentState
}

func einoWith(exact bool) func(context.Context, int) (session, error) {
	return func(ctx context.Context, budget int) (session, error) {
		config := &reduction.Config{Backend: filesystem.NewInMemoryBackend(), MaxTokensForClear: int64(withMargin(budget))}
		if exact {
			config.MaxTokensForClear = int64(budget)
			config.TokenCounter = func(_ context.Context, messages []*schema.Message, _ []*schema.ToolInfo) (int64, error) {
				tokens, err := exactTokens(convert(messages, fromEino)...)
				return int64(tokens), err
			}
		}
		middleware, err := reduction.New(ctx, config)
		return &einoSession{middleware, new(adk.ChatModelAgentState)}, err
	}
}

func (s *einoSession) add(ctx context.Context, m chatMessage) error {
	if m.role == winnow.RoleTool {
		recorded := func(context.Context, string, ...tool.Option) (string, error) { return m.text, nil }
		call, err := s.middleware.WrapInvokableToolCall(ctx, recorded, &adk.ToolContext{Name: m.answers.name, CallID: m.answers.id})
		if err != nil {
			return err
		}
		m.text, err = call(ctx, "")
		if err != nil {
			return err
		}
	}
	s.state.Messages = append(s.state.Messages, &schema.Message{
		Role: schema.RoleType(m.role), Content: m.text, ToolCallID: m.answers.id, ToolName: m.answers.name,
		ToolCalls: convert(m.calls, func(c chatCall) schema.ToolCall {
			return schema.ToolCall{Type: "function", ID: c.id, Function: schema.FunctionCall{Name: c.name, Arguments: c.arguments}}
		}),
	})
	return nil
}

func (s *einoSession) fit(ctx context.Context) (_ bool, err error) {
	_, s.state, err = s.middleware.BeforeModelRewriteState(ctx, s.state, nil)
	return false, err
}

func (s *einoSession) request() []winnow.Message { return convert(s.state.Messages, fromEino) }

func (s *einoSession) undo(n int) { s.state.Messages = s.state.Messages[:len(s.state.Messages)-n] }

func fromEino(m *schema.Message) winnow.Message {
	return toWinnow(chatMessage{
		role: winnow.Role(m.Role), text: m.Content, answers: chatCall{id: m.ToolCallID},
		calls: convert(m.ToolCalls, func(c schema.ToolCall) chatCall {
			return chatCall{c.ID, c.Function.Name, c.Function.Arguments}
		}),
	})
}
