package main

import (
	"context"

	"trpc.group/trpc-go/trpc-agent-go/model"

	"github.com/winnow/winnow"
)

// A trpcSession tailors the whole history at every step, as the library's model
// clients do. Like them, it sends the best effort that comes with an error.
type trpcSession struct {
	strategy          model.TailoringStrategy
	limit             int
	history, tailored []model.Message
}

func newHeadOut(c model.TokenCounter) model.TailoringStrategy   { return model.NewHeadOutStrategy(c) }
func newMiddleOut(c model.TokenCounter) model.TailoringStrategy { return model.NewMiddleOutStrategy(c) }

func trpcWith(strategy func(model.TokenCounter) model.TailoringStrategy, exact bool) func(context.Context, int) (session, error) {
	return func(_ context.Context, budget int) (session, error) {
		if !exact {
			return &trpcSession{strategy: strategy(model.NewSimpleTokenCounter()), limit: withMargin(budget)}, nil
		}
		framing, err := exactTokens()
		return &trpcSession{strategy: strategy(trpcCounter{framing}), limit: budget - framing}, err
	}
}

func (s *trpcSession) add(_ context.Context, m chatMessage) error {
	s.history = append(s.history, model.Message{
		Role: model.Role(m.role), Content: m.text, ToolID: m.answers.id, ToolName: m.answers.name,
		ToolCalls: convert(m.calls, func(c chatCall) model.ToolCall {
			return model.ToolCall{Type: "function", ID: c.id, Function: model.FunctionDefinitionParam{Name: c.name, Arguments: []byte(c.arguments)}}
		}),
	})
	return nil
}

func (s *trpcSession) fit(ctx context.Context) (bool, error) {
	var err error
	s.tailored, err = s.strategy.TailorMessages(ctx, s.history, s.limit)
	if len(s.tailored) == 0 {
		return false, err
	}
	return err != nil, nil
}

func (s *trpcSession) request() []winnow.Message { return convert(s.tailored, fromTRPC) }

func (s *trpcSession) undo(n int) { s.history = s.history[:len(s.history)-n] }

func fromTRPC(m model.Message) winnow.Message {
	return toWinnow(chatMessage{
		role: winnow.Role(m.Role), text: m.Content, answers: chatCall{id: m.ToolID},
		calls: convert(m.ToolCalls, func(c model.ToolCall) chatCall {
			return chatCall{c.ID, c.Function.Name, string(c.Function.Arguments)}
		}),
	})
}

// A trpcCounter counts exactly. The library adds up its counts, so they leave
// out the framing that a request pays for once.
type trpcCounter struct{ framing int }

func (c trpcCounter) CountTokens(ctx context.Context, m model.Message) (int, error) {
	return c.CountTokensRange(ctx, []model.Message{m}, 0, 1)
}

func (c trpcCounter) CountTokensRange(_ context.Context, messages []model.Message, start, end int) (int, error) {
	tokens, err := exactTokens(convert(messages[start:end], fromTRPC)...)
	return tokens - c.framing, err
}
