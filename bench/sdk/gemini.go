package sdk

import (
	"context"
	"net/http"

	"google.golang.org/genai"

	"github.com/winnow/winnow/winnowhttp"
)

func newGemini(ctx context.Context, t http.RoundTripper, baseURL, key string) (*genai.Client, error) {
	return genai.NewClient(ctx, &genai.ClientConfig{
		HTTPClient:  &http.Client{Transport: t},
		HTTPOptions: genai.HTTPOptions{BaseURL: baseURL},
		Backend:     genai.BackendGeminiAPI,
		APIKey:      key,
	})
}

func newGeminiOnVertex(ctx context.Context, authorized *http.Client, project, location string) (*genai.Client, error) {
	return genai.NewClient(ctx, &genai.ClientConfig{
		HTTPClient: &http.Client{Transport: &winnowhttp.Transport{Base: authorized.Transport}},
		Backend:    genai.BackendVertexAI,
		Project:    project,
		Location:   location,
	})
}
