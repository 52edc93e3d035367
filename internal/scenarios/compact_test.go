package scenarios_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/winnow/winnow"
)

// telling returns a Compaction whose summary says whether it was shown the word.
func telling(word string) *winnow.Compaction {
	return &winnow.Compaction{InputTokens: 50_000, Summarizer: func(_ context.Context, req winnow.SummaryRequest) (winnow.Summary, error) {
		return winnow.Summary{Text: fmt.Sprint("Seen: ", strings.Contains(req.System+req.Prompt, word))}, nil
	}}
}

func TestCompactSummarisesThoughLessWouldDo(t *testing.T) {
	route := func(_ context.Context, e winnow.Eviction) (winnow.Eviction, error) { return e, nil }
	for _, messages := range []int{16, 120} {
		for _, s := range []winnow.Strategy{
			winnow.Auto{Compaction: telling("the tides")},
			winnow.Auto{Compaction: telling("the tides"), Evict: winnow.Evict{Route: route}},
			winnow.Chain{winnow.Evict{}, telling("the tides")},
		} {
			res := fit(t, s, slices.Concat(request("Go."), work()[:messages]), winnow.Options{Budget: 100_000, Compact: true, Focus: "the tides"})
			assert.Contains(t, shown(res.Messages), "Seen: true", "%T, %d messages", s, messages)
		}
	}
}

func TestHistoriesThatDifferInAToolShareNoSummary(t *testing.T) {
	c := telling("approve_refund")
	for tool, want := range map[string]string{"approve_refund": "Seen: true", "reject_refund": "Seen: false"} {
		history := slices.Concat(request("Go."), call("a", tool, "{}", "ok"), work())
		assert.Contains(t, shown(fit(t, c, history, winnow.Options{Budget: 8000}).Messages), want)
	}
}

func TestThinkingAloneIsNotSummarised(t *testing.T) {
	c := telling("")
	c.Background, c.Wait = true, time.Minute
	defer c.Close()
	thought := winnow.Message{Role: winnow.RoleAssistant, Blocks: []winnow.Block{{Kind: winnow.BlockThinking, Text: page(1, 200)}}}
	res, _ := winnow.ApplyStrategy(t.Context(), c, []winnow.Message{thought, winnow.User("Hi.")}, winnow.Options{Model: "claude-opus-4-5", Budget: 4000})
	assert.Zero(t, res.Report.Usage.Calls)
}
