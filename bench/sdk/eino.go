package sdk

import (
	"context"
	"net/http"

	"github.com/cloudwego/eino-ext/components/model/openai"
)

func newEinoModel(ctx context.Context, t http.RoundTripper, baseURL, key, model string) (*openai.ChatModel, error) {
	return openai.NewChatModel(ctx, &openai.ChatModelConfig{
		HTTPClient: &http.Client{Transport: t},
		BaseURL:    baseURL,
		APIKey:     key,
		Model:      model,
	})
}
