package sdk

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"testing"

	"github.com/ollama/ollama/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/winnowhttp"
)

// ollamaLoop is a tool loop that knows nothing of winnow.
func ollamaLoop(ctx context.Context, client *api.Client, options map[string]any, stream bool) (string, error) {
	tool := api.Tool{Type: "function", Function: api.ToolFunction{Name: provider.Tool, Description: description}}
	schema, err := json.Marshal(parameters)
	if err != nil {
		return "", err
	}
	if err := json.Unmarshal(schema, &tool.Function.Parameters); err != nil {
		return "", err
	}
	req := &api.ChatRequest{
		Model: "qwen3:8b", Stream: &stream, Options: options, Tools: api.Tools{tool},
		Messages: []api.Message{{Role: "system", Content: system}, {Role: "user", Content: provider.Task}},
	}
	for {
		answer := api.Message{Role: "assistant"}
		err := client.Chat(ctx, req, func(piece api.ChatResponse) error {
			answer.Thinking += piece.Message.Thinking
			answer.Content += piece.Message.Content
			answer.ToolCalls = append(answer.ToolCalls, piece.Message.ToolCalls...)
			return nil
		})
		if err != nil || len(answer.ToolCalls) == 0 {
			return answer.Content, err
		}
		req.Messages = append(req.Messages, answer)
		for _, call := range answer.ToolCalls {
			req.Messages = append(req.Messages, api.Message{
				Role: "tool", ToolName: call.Function.Name, ToolCallID: call.ID, Content: readPage(call.Function.Arguments.String()),
			})
		}
	}
}

// The transport is told nothing but what the request says.
func TestOllamaLoop(t *testing.T) {
	inBothModes(t, func(t *testing.T, stream bool) {
		run := func(transport http.RoundTripper) (string, provider.Bill) {
			p := &provider.Provider{Window: window, Steps: steps, Scale: 1.4}
			server, err := url.Parse(serve(t, p))
			require.NoError(t, err)
			last, err := ollamaLoop(t.Context(), newOllama(transport, server), map[string]any{"num_ctx": window, "num_predict": replyLimit}, stream)
			require.NoError(t, err)
			return last, p.Bill()
		}
		last, without := run(http.DefaultTransport)
		require.NotEqual(t, provider.Done, last, "without winnow")
		require.Equal(t, 1, without.Truncated)

		last, bill := run(&winnowhttp.Transport{OnReport: quiet})
		t.Logf("cache reads %.1f%%; without winnow the task is lost, with no error, at step %d", 100*cachedShare(bill), without.Requests)
		assert.Equal(t, provider.Done, last)
		assert.Equal(t, steps+1, bill.Requests)
		assert.Empty(t, bill.Invalid)
		assert.Zero(t, bill.Truncated)
		assert.GreaterOrEqual(t, cachedShare(bill), 0.8)
	})
}
