package sdk

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/winnowhttp"
)

// With small screenshots their number is the limit that binds. From about
// 240,000 bytes it is the body's size, and the test takes many minutes.
var (
	screenshotBytes = flag.Int("screenshot-bytes", 0, "padding of each screenshot")
	screenshotSteps = flag.Int("screenshot-steps", 300, "steps of the screenshot loop")
)

// screenshotLoop is a loop whose tool gives images. It sets no cache marks.
func screenshotLoop(ctx context.Context, t http.RoundTripper, url, model string) (string, error) {
	client := newAnthropic(t, url, key)
	params := anthropic.MessageNewParams{
		Model: model, MaxTokens: replyLimit, System: []anthropic.TextBlockParam{{Text: system}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(provider.Task))},
		Tools:    []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{Properties: properties}, provider.Tool)},
	}
	for {
		message, err := client.Messages.New(ctx, params)
		if err != nil {
			return "", err
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range message.Content {
			if block.Type != "tool_use" {
				continue
			}
			var args pageArguments
			if err := json.Unmarshal(block.Input, &args); err != nil {
				return "", err
			}
			image := anthropic.NewImageBlockBase64("image/png", provider.Screenshot(args.Page, *screenshotBytes))
			results = append(results, anthropic.ContentBlockParamUnion{OfToolResult: &anthropic.ToolResultBlockParam{
				ToolUseID: block.ID, Content: []anthropic.ToolResultBlockParamContentUnion{{OfImage: image.OfImage}},
			}})
		}
		if results == nil {
			return message.Content[0].Text, nil
		}
		params.Messages = append(params.Messages, message.ToParam(), anthropic.NewUserMessage(results...))
	}
}

func TestAScreenshotLoopStaysWithinTheProvidersLimits(t *testing.T) {
	t.Parallel()
	var sent []byte
	p := &provider.Provider{Window: 200_000, Steps: *screenshotSteps, Accepted: func(body []byte, _ int) { sent = body }}
	c := &winnowhttp.Conversation{Options: winnow.Options{CacheMarks: true, Window: p.Window, Limits: winnow.Limits{Images: 100}}}
	finished(t, p)(screenshotLoop(winnowhttp.NewContext(t.Context(), c), &winnowhttp.Transport{}, serve(t, p), "claude-opus-5-5"))
	t.Logf("cache reads %.1f%%", 100*cacheReads(p))
	assert.GreaterOrEqual(t, cacheReads(p), 0.8)
	assert.Zero(t, p.Bill().Oversized+p.Bill().Overflows+p.Bill().Unbound)

	// A screenshot that has left comes back by the reference that the model sees.
	var recalled []string
	for _, ref := range regexp.MustCompile(`Evicted, ref (\w+)`).FindAllSubmatch(sent, 1) {
		_, media, ok := answer(c, "recall", fmt.Sprintf(`{"ref":%q}`, ref[1]))
		require.True(t, ok)
		for _, m := range media {
			recalled = append(recalled, m.Base64)
		}
	}
	require.NotEmpty(t, recalled)
	assert.True(t, recalled[0] == provider.Screenshot(2, *screenshotBytes), "the first screenshot")
}

// The model is said to take 600 images, and this server takes 100.
func TestALowerLimitOnImagesIsLearned(t *testing.T) {
	t.Parallel()
	p := &provider.Provider{Window: 1_000_000, Steps: 150}
	transport := &winnowhttp.Transport{Options: winnow.Options{CacheMarks: true}, OnReport: quiet}
	finished(t, p)(screenshotLoop(t.Context(), transport, serve(t, p), "claude-opus-5-5"))
	assert.Equal(t, 1, p.Bill().Oversized)
}
