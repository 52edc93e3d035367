package sdk

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/winnowhttp"
)

// runTools leaves the whole loop to version 2's tool runner, which sets no
// cache marks. It returns the model's last words.
func runTools(ctx context.Context, t http.RoundTripper, url string, threads bool) (string, error) {
	client := anthropic.NewClient(
		option.WithHTTPClient(&http.Client{Transport: t}), option.WithoutEnvironmentDefaults(), option.WithBaseURL(url), option.WithAPIKey(key),
	)
	read := func(_ context.Context, args pageArguments) (anthropic.BetaToolResultBlockParamContentUnion, error) {
		return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: provider.Page(args.Page)}}, nil
	}
	tools := []anthropic.BetaTool{toolrunner.NewBetaTool(provider.Tool, description, anthropic.BetaToolInputSchemaParam{Properties: properties}, read)}
	params := anthropic.BetaMessageNewParams{
		Model: "claude-opus-5-5", MaxTokens: replyLimit, System: []anthropic.BetaTextBlockParam{{Text: system}},
		Messages: []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(provider.Task))},
	}
	runner := newToolRunner(client, tools, params)
	if threads {
		runner = client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{BetaMessageNewParams: params})
	}
	last, err := runner.RunToCompletion(ctx)
	if err != nil {
		return "", err
	}
	return last.Content[0].Text, nil
}

// collect has a transport add its warnings to a list.
func collect(t *winnowhttp.Transport) *[]string {
	warnings := new([]string)
	t.OnReport = func(_ context.Context, r winnow.Report) { *warnings = append(*warnings, r.Warnings...) }
	return warnings
}

func cacheReads(p *provider.Provider) float64 {
	return float64(p.Bill().CacheRead) / float64(p.Bill().Prompt)
}

func TestTheToolRunnerWithoutThreadsIsFittedAndCached(t *testing.T) {
	t.Parallel()
	p := &provider.Provider{Window: window, Steps: steps, Scale: 1.3}
	transport := &winnowhttp.Transport{Options: winnow.Options{Window: window, CacheMarks: true}}
	billed, cached := 0, 0
	transport.OnDone = func(_ context.Context, r winnow.Report, _ error) { billed, cached = billed+r.Billed, cached+r.Cached }
	warnings := collect(transport)
	finished(t, p)(runTools(t.Context(), transport, serve(t, p), false))

	t.Logf("cache reads %.1f%%", 100*cacheReads(p))
	assert.GreaterOrEqual(t, cacheReads(p), 0.85)
	assert.Equal(t, provider.Bill{Requests: steps + 1, Prompt: billed, CacheRead: cached}, p.Bill())
	assert.Empty(t, *warnings)
}

func TestWithoutMarksNothingIsCachedAndOneWarningSaysSo(t *testing.T) {
	t.Parallel()
	p, transport := small(), &winnowhttp.Transport{Options: winnow.Options{Window: small().Window}}
	warnings := collect(transport)
	finished(t, p)(runTools(t.Context(), transport, serve(t, p), false))
	assert.Zero(t, p.Bill().CacheRead)
	require.Len(t, *warnings, 1)
	assert.Contains(t, (*warnings)[0], "CacheMarks")
}

func TestTheToolRunnerOnAThreadIsLeftAlone(t *testing.T) {
	t.Parallel()
	var given []byte
	p := &provider.Provider{Window: 1_000_000, Steps: steps}
	p.Accepted = func(body []byte, _ int) { assert.Equal(t, string(given), string(body)) }
	transport := &winnowhttp.Transport{}
	warnings := collect(transport)
	noting := roundTripper(func(r *http.Request) (*http.Response, error) {
		given, _ = io.ReadAll(r.Body)
		r = r.Clone(r.Context())
		r.Body = io.NopCloser(bytes.NewReader(given))
		return transport.RoundTrip(r)
	})
	finished(t, p)(runTools(t.Context(), noting, serve(t, p), true))
	assert.Equal(t, steps+1, p.Bill().Requests)
	require.Len(t, *warnings, 1)
	assert.Contains(t, (*warnings)[0], "DisableThread")
}
