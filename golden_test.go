package winnow_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata/golden")

// TestGolden pins what a model is sent. After a change that is meant, run it with
// -update and read the difference as the model would.
func TestGolden(t *testing.T) {
	summarizer := func(context.Context, winnow.SummaryRequest) (winnow.Summary, error) {
		return winnow.Summary{Text: "Goal: as the user asked. Decisions: none yet. Next: carry on."}, nil
	}
	strategies := map[string]func() winnow.Strategy{
		"auto":         func() winnow.Strategy { return winnow.Auto{} },
		"fold":         func() winnow.Strategy { return winnow.Fold{} },
		"truncate":     func() winnow.Strategy { return winnow.Truncate{} },
		"token-window": func() winnow.Strategy { return winnow.TokenWindow{} },
		"selective":    func() winnow.Strategy { return winnow.Chain{winnow.Selective{Keep: 4}, winnow.TokenWindow{}} },
		"compaction":   func() winnow.Strategy { return &winnow.Compaction{Summarizer: summarizer} },
	}
	conversations := map[string]struct {
		history []winnow.Message
		opts    winnow.Options
	}{
		"coding":  {codingConversation(t), winnow.Options{Model: "claude-sonnet-4-5", Budget: 6000, Tools: winnow.Tools()}},
		"support": {supportConversation(), winnow.Options{Model: "gpt-4o", Budget: 1500}},
	}
	for conversation, c := range conversations {
		for strategy, newStrategy := range strategies {
			name := conversation + "." + strategy
			t.Run(name, func(t *testing.T) {
				res, err := winnow.ApplyStrategy(t.Context(), newStrategy(), c.history, c.opts)
				require.NoError(t, err)
				path, got := filepath.Join("testdata", "golden", name+".txt"), transcriptOf(res)
				if *update {
					require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
				}
				want, err := os.ReadFile(path)
				require.NoError(t, err)
				require.Equal(t, string(want), got)
			})
		}
	}
}

func transcriptOf(res winnow.Result) string {
	var s strings.Builder
	fmt.Fprintln(&s, res.Report)
	for _, m := range res.Messages {
		for _, b := range m.Blocks {
			if b.Kind == winnow.BlockToolCall {
				fmt.Fprintf(&s, "\n-- %s calls %s --\n%s\n", m.Role, b.Name, b.Arguments)
			} else {
				fmt.Fprintf(&s, "\n-- %s, %s --\n%s\n", m.Role, b.Kind, b.Text)
			}
		}
	}
	return s.String()
}

func codingConversation(t *testing.T) []winnow.Message {
	body, err := os.ReadFile(filepath.Join("testdata", "coding.anthropic.json"))
	require.NoError(t, err)
	req, err := wire.Decode(winnow.FormatAnthropic, body)
	require.NoError(t, err)
	return req.Messages
}

// supportConversation is a customer who goes through a dozen orders.
func supportConversation() []winnow.Message {
	history := []winnow.Message{
		winnow.System("You help the customers of a garden shop."),
		winnow.User("Hello, my account is GS-20417. Several of my orders are late. Write to me by email only, please."),
		winnow.Assistant("Of course, email only. Which order shall we look at first?"),
	}
	goods := []string{"tulip bulbs", "a rain barrel", "pruning shears", "compost", "a cold frame", "seed trays"}
	for i := range 12 {
		order, id, item := fmt.Sprint("A", 7100+i*13), fmt.Sprint("call_", i), goods[i%len(goods)]
		var scans []string
		for day := 1; day <= 8; day++ {
			scans = append(scans, fmt.Sprintf(`{"date":"2026-03-%02d","depot":"North %d","status":"in transit"}`, day+i, day%3))
		}
		history = append(history,
			winnow.User(fmt.Sprintf("Where is order %s?", order)),
			winnow.ToolCall(id, "track_order", fmt.Sprintf(`{"order":%q}`, order)),
			winnow.ToolResult(id, fmt.Sprintf(`{"order":%q,"item":%q,"due":"2026-03-%02d","scans":[%s]}`, order, item, 12+i, strings.Join(scans, ","))),
			winnow.Assistant(fmt.Sprintf("Order %s, for %s, is in transit and due on %d March. I can (a) wait or (b) refund it.", order, item, 12+i)),
			winnow.User([]string{"a", "b"}[i%2]),
			winnow.Assistant([]string{"We will wait, then.", "I have asked for the refund."}[i%2]))
	}
	return append(history, winnow.User("Which of them did we refund?"))
}
