package sdk

import (
	"context"
	"net/http"
	"testing"

	goopenai "github.com/sashabaranov/go-openai"
	"github.com/stretchr/testify/require"
	"github.com/tmc/langchaingo/llms"

	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/winnowhttp"
)

func goOpenAILoop(ctx context.Context, t http.RoundTripper, url string) (string, error) {
	client := newGoOpenAI(t, url+"/v1", key)
	request := goopenai.ChatCompletionRequest{
		Model: "gpt-4o", MaxCompletionTokens: replyLimit,
		Messages: []goopenai.ChatCompletionMessage{{Role: "system", Content: system}, {Role: "user", Content: provider.Task}},
		Tools:    []goopenai.Tool{{Type: "function", Function: &goopenai.FunctionDefinition{Name: provider.Tool, Parameters: parameters}}},
	}
	for {
		completion, err := client.CreateChatCompletion(ctx, request)
		if err != nil {
			return "", err
		}
		message := completion.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		request.Messages = append(request.Messages, message)
		for _, call := range message.ToolCalls {
			request.Messages = append(request.Messages, goopenai.ChatCompletionMessage{Role: "tool", ToolCallID: call.ID, Content: readPage(call.Function.Arguments)})
		}
	}
}

func langChainLoop(ctx context.Context, t http.RoundTripper, url string) (string, error) {
	model, err := newLangChainModel(t, url+"/v1", key, "gpt-4o")
	if err != nil {
		return "", err
	}
	history := []llms.MessageContent{llms.TextParts(llms.ChatMessageTypeSystem, system), llms.TextParts(llms.ChatMessageTypeHuman, provider.Task)}
	tools := llms.WithTools([]llms.Tool{{Type: "function", Function: &llms.FunctionDefinition{Name: provider.Tool, Parameters: parameters}}})
	for {
		response, err := model.GenerateContent(ctx, history, tools, llms.WithMaxTokens(replyLimit))
		if err != nil {
			return "", err
		}
		choice := response.Choices[0]
		if len(choice.ToolCalls) == 0 {
			return choice.Content, nil
		}
		calls := llms.MessageContent{Role: llms.ChatMessageTypeAI}
		var results []llms.MessageContent
		for _, call := range choice.ToolCalls {
			calls.Parts = append(calls.Parts, call)
			result := llms.ToolCallResponse{ToolCallID: call.ID, Name: provider.Tool, Content: readPage(call.FunctionCall.Arguments)}
			results = append(results, llms.MessageContent{Role: llms.ChatMessageTypeTool, Parts: []llms.ContentPart{result}})
		}
		history = append(append(history, calls), results...)
	}
}

func TestOtherClients(t *testing.T) {
	for name, loop := range map[string]func(context.Context, http.RoundTripper, string) (string, error){
		"go-openai": goOpenAILoop, "langchaingo": langChainLoop,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := loop(t.Context(), http.DefaultTransport, serve(t, small()))
			require.Error(t, err, "without the transport")
			p := small()
			finished(t, p)(loop(t.Context(), &winnowhttp.Transport{OnReport: quiet}, serve(t, p)))
		})
	}
}
