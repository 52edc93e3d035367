package sdk

import (
	"net/http"

	goopenai "github.com/sashabaranov/go-openai"
	"github.com/tmc/langchaingo/llms/openai"
)

func newGoOpenAI(t http.RoundTripper, baseURL, key string) *goopenai.Client {
	config := goopenai.DefaultConfig(key)
	config.HTTPClient = &http.Client{Transport: t}
	config.BaseURL = baseURL
	return goopenai.NewClientWithConfig(config)
}

func newLangChainModel(t http.RoundTripper, baseURL, key, model string) (*openai.LLM, error) {
	return openai.New(
		openai.WithHTTPClient(&http.Client{Transport: t}),
		openai.WithBaseURL(baseURL),
		openai.WithToken(key),
		openai.WithModel(model),
	)
}
