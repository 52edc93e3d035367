package sdk

import (
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/azure"
	"github.com/openai/openai-go/v3/option"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/winnowhttp"
)

func newOpenAI(t http.RoundTripper, baseURL, key string) openai.Client {
	return openai.NewClient(
		option.WithHTTPClient(&http.Client{Transport: t}),
		option.WithBaseURL(baseURL),
		option.WithAPIKey(key),
	)
}

func newAzure(endpoint, apiVersion, key, model string) openai.Client {
	t := &winnowhttp.Transport{Options: winnow.Options{Model: model}} // such as "gpt-5"
	return openai.NewClient(
		option.WithMiddleware(t.Middleware),
		azure.WithEndpoint(endpoint, apiVersion),
		azure.WithAPIKey(key),
	)
}

func newLocal(baseURL string, window int) openai.Client {
	t := &winnowhttp.Transport{Options: winnow.Options{Window: window, Strict: true}}
	return newOpenAI(t, baseURL, "unused")
}
