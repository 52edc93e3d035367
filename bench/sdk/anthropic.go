package sdk

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/bedrock"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/vertex"
	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/oauth2/google"

	"github.com/winnow/winnow/winnowhttp"
)

func newAnthropic(t http.RoundTripper, baseURL, key string) anthropic.Client {
	return anthropic.NewClient(
		option.WithHTTPClient(&http.Client{Transport: t}),
		option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(baseURL),
		option.WithAPIKey(key),
	)
}

func newBedrock(t *winnowhttp.Transport, cfg aws.Config) anthropic.Client {
	return anthropic.NewClient(
		option.WithMiddleware(t.Middleware), // first, so that the fitted body is signed
		bedrock.WithConfig(cfg),
	)
}

func newClaudeOnVertex(ctx context.Context, t *winnowhttp.Transport, region, project string, creds *google.Credentials) anthropic.Client {
	return anthropic.NewClient(
		option.WithMiddleware(t.Middleware), // first
		vertex.WithCredentials(ctx, region, project, creds),
	)
}
