package scenarios_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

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

// recallTalk returns rounds in which the user asks about a parcel that a tool has
// described fifty rounds before.
func recallTalk(rounds int) []winnow.Message {
	var history []winnow.Message
	for i := range rounds {
		id := fmt.Sprint("call", i)
		var log strings.Builder
		for line := range 12 {
			fmt.Fprintf(&log, "scan %d at depot %d: belt %d cleared, weight %d g\n", i*12+line, (i+line)%31, line, (i*7919+line*104729)%9973)
		}
		fmt.Fprintf(&log, "parcel PX%d was signed for by courier C%d\n", i, i*7+3)
		history = append(history,
			winnow.User(fmt.Sprintf("Who signed for parcel PX%d?", i-50)),
			winnow.ToolCall(id, "track", fmt.Sprintf(`{"page":%d}`, i)), winnow.ToolResult(id, log.String()),
			winnow.Assistant("I have read the next page of the log."))
	}
	return history
}

func TestRecallFollowsTheQuestionAndHoldsThePrefix(t *testing.T) {
	history := recallTalk(62)
	s := winnow.Auto{}
	opts := winnow.Options{Budget: 8000, Recall: true}
	kept := opts
	kept.State = &winnow.State{}
	var before []winnow.Message
	for round := 55; round < 62; round++ {
		request := history[:round*4+1]
		res := fit(t, s, request, opts)
		require.LessOrEqual(t, res.Report.After, opts.Budget)
		require.Contains(t, shown(res.Messages), fmt.Sprintf("PX%d was signed for by courier C%d", round-50, (round-50)*7+3))
		require.Equal(t, shown(res.Messages), shown(fit(t, s, request, kept).Messages), "with a State")
		if !res.Report.Cut && !fit(t, s, request[:len(request)-2], opts).Report.Cut {
			require.True(t, strings.HasPrefix(shown(res.Messages), shown(before)), "round %d", round)
		}
		before = res.Messages
	}
	yes := winnow.User("yes")
	res := fit(t, s, append(slices.Clip(history), yes), opts)
	require.True(t, yes.Equal(res.Messages[len(res.Messages)-1]))
}

// BenchmarkRecallCold fits a history that no call has seen, in which every fourth
// message is a question that recall answers.
func BenchmarkRecallCold(b *testing.B) {
	for _, messages := range []int{1000, 10_000} {
		history := recallTalk(messages / 4)
		for _, recall := range []bool{false, true} {
			b.Run(fmt.Sprintf("messages=%d/recall=%t", messages, recall), func(b *testing.B) {
				for b.Loop() {
					history[0] = winnow.User(fmt.Sprint("Track my parcels. ", time.Now().UnixNano()))
					fit(b, winnow.Auto{}, history, winnow.Options{Budget: 16_000, Recall: recall})
				}
			})
		}
	}
}
