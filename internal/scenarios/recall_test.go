package scenarios_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// The recipe of docs/recall.md, from the eviction to the provider's JSON.
func TestRecallSendsAnEvictedImageAgain(t *testing.T) {
	const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
	shot := winnow.ToolResult("shot", strings.Repeat("captured ", 300))
	shot.Blocks[0].Content = []winnow.Block{{Kind: winnow.BlockMedia, Media: &winnow.Media{MIME: "image/png", Base64: pixel}}}
	history := []winnow.Message{winnow.User("Check the page."), winnow.ToolCall("shot", "screenshot", "{}"), shot}
	for i := range 6 {
		history = append(history, winnow.ToolCall(fmt.Sprint(i), "click", fmt.Sprintf(`{"x":%d}`, i)), winnow.ToolResult(fmt.Sprint(i), "clicked"))
	}
	res, err := winnow.ApplyStrategy(t.Context(), winnow.Evict{}, history, winnow.Options{Budget: 400})
	require.NoError(t, err)
	require.Empty(t, res.Messages[2].Blocks[0].Content)
	ref := regexp.MustCompile(`ref (\w+)`).FindStringSubmatch(res.Messages[2].Text())[1]

	call := winnow.ToolCall("again", "recall", fmt.Sprintf(`{"ref":%q}`, ref))
	result, ok := winnow.Archive{History: history}.Handle(call.Blocks[0])
	require.True(t, ok)
	for _, format := range []winnow.Format{
		winnow.FormatAnthropic, winnow.FormatOpenAIChat, winnow.FormatOpenAIResponses, winnow.FormatGemini, winnow.FormatBedrockConverse, winnow.FormatOllama,
	} {
		body, err := (&wire.Request{Format: format, Model: "any"}).Encode(append(slices.Clip(res.Messages), call, result))
		require.NoError(t, err, format)
		require.Equal(t, 1, strings.Count(string(body), pixel), format)
	}
}
