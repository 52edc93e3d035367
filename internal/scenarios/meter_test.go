package scenarios_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/script"
	"github.com/winnow/winnow/internal/testkit"
)

func TestThePartsAddUp(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		history, opts := script.Conversation(rapid.Uint64().Draw(t, "seed"))
		opts.Breakdown, opts.State = true, &winnow.State{}
		first, _ := winnow.ApplyStrategy(context.Background(), winnow.Truncate{}, history[:1], opts)
		opts.State.Observe(first.Report, first.Report.After*rapid.IntRange(8, 15).Draw(t, "tenths billed")/10)
		check := func(b winnow.Breakdown, total int) {
			sum := 0
			for name, tokens := range b.Parts {
				require.GreaterOrEqual(t, tokens, 0, name)
				sum += tokens
			}
			require.Equal(t, [2]int{total, total}, [2]int{b.Total, sum})
		}
		parts, err := winnow.CountParts(history, opts)
		require.NoError(t, err)
		total, _, err := winnow.Count(history, opts)
		require.NoError(t, err)
		check(parts, total)
		if res, err := winnow.ApplyStrategy(context.Background(), winnow.Auto{}, history, opts); err == nil {
			check(*res.Report.Breakdown, res.Report.After)
		}
	})
}

func TestEachPartHasItsOwn(t *testing.T) {
	history := []winnow.Message{
		winnow.System(words("s", 99)), winnow.User(words("u", 199)), winnow.Assistant(words("a", 299)),
		winnow.ToolCall("1", "grep", "{}"), winnow.ToolResult("1", words("r", 399)),
	}
	got, err := winnow.CountParts(history, winnow.Options{Model: "gpt-4o"})
	require.NoError(t, err)
	const framing = 12
	for part, want := range map[string]int{"system": 100, "user": 200, "assistant": 300, "results": 400, "media": 0, "winnow": 0} {
		assert.InDelta(t, want, got.Parts[part], framing, part)
	}
	assert.InDelta(t, 400, got.ByTool["grep"], 2*framing)

	res := fit(t, winnow.Auto{}, toolLoop(30, 150), winnow.Options{Budget: 2000, Breakdown: true})
	assert.Positive(t, res.Report.Breakdown.Parts["winnow"])
}

func TestTheNextCutFallsWhereTheReportSaid(t *testing.T) {
	history := toolLoop(60, 100)
	for _, opts := range []winnow.Options{{Budget: 3000}, {Window: 5000}} {
		for _, s := range []winnow.Strategy{winnow.Auto{}, winnow.TokenWindow{}, winnow.Truncate{}} {
			var last winnow.Report
			for i, n := range script.Requests(history) {
				report := fit(t, s, history[:n], opts).Report
				if _, always := s.(winnow.Truncate); i > 0 && (!always || !last.Reduced) {
					grown := last.After + report.Before - last.Before
					require.Equal(t, grown > last.NextCut, report.Cut, "%T at %d: %d tokens, and the cut was due past %d", s, n, grown, last.NextCut)
				}
				last = report
			}
		}
	}
}

func TestAReportLogsItsFiguresAndNoText(t *testing.T) {
	report := fit(t, winnow.Truncate{}, toolLoop(10, 150), winnow.Options{Model: "gpt-4o", Budget: 1000}).Report
	var line bytes.Buffer
	slog.New(slog.NewJSONHandler(&line, nil)).Info("fitted", "report", report)
	var logged struct {
		Report struct {
			Model                   string
			After, Dropped, Elapsed int
		}
	}
	require.NoError(t, json.Unmarshal(line.Bytes(), &logged))
	assert.Equal(t, "gpt-4o", logged.Report.Model)
	assert.Equal(t, report.After, logged.Report.After)
	assert.Equal(t, int(report.Elapsed), logged.Report.Elapsed)
	assert.Positive(t, logged.Report.Dropped)
	assert.NotContains(t, line.String(), "word")
}

func TestLargeToolDefinitionsGiveAWarning(t *testing.T) {
	opts := winnow.Options{Budget: 3000, Tools: []winnow.Tool{{Name: "all", Description: words("does", 1100)}}}
	assert.Contains(t, strings.Join(fit(t, winnow.Auto{}, toolLoop(1, 10), opts).Report.Warnings, ""), "toolbox")
	opts.Budget = 4000
	assert.Empty(t, fit(t, winnow.Auto{}, toolLoop(1, 10), opts).Report.Warnings)
}

func TestNoPromptPassesThePriceStepIfTheHostSaysSo(t *testing.T) {
	history := toolLoop(100, 1000)
	for below, cut := range map[bool]bool{false: false, true: true} {
		r := fit(t, winnow.Auto{}, history, winnow.Options{Model: "claude-haiku-5-5", BelowPriceStep: below}).Report
		assert.Equal(t, cut, r.Reduced)
		assert.Equal(t, cut, r.NextCut <= 100_000)
	}
	assert.Equal(t, 100_000, fit(t, winnow.Auto{}, history, winnow.Options{Model: "claude-haiku-5-5", Budget: 500_000, BelowPriceStep: true}).Report.Budget)
}
