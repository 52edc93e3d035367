package winnow_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// prose returns a text of about n tokens that no other tag gives.
func prose(tag string, n int) string { return tag + strings.Repeat(" word", n) }

// round returns a call of tool on path, and its result.
func round(id, tool, path, result string) []winnow.Message {
	return []winnow.Message{winnow.ToolCall(id, tool, fmt.Sprintf(`{"path":%q}`, path)), winnow.ToolResult(id, result)}
}

// toolLoop returns a task and n rounds that each read about size tokens.
func toolLoop(n, size int) []winnow.Message {
	history := []winnow.Message{winnow.System("S"), winnow.User("the task")}
	for i := range n {
		history = append(history, round(fmt.Sprint("c", i), "read_file", fmt.Sprintf("pkg/f%d.go", i), prose(fmt.Sprint("file_", i), size))...)
	}
	return history
}

// chat returns n exchanges of about size tokens a message, and a last question.
func chat(n, size int) []winnow.Message {
	history := []winnow.Message{winnow.System("S")}
	for i := range n {
		history = append(history, winnow.User(prose(fmt.Sprint("question", i), size)), winnow.Assistant(prose(fmt.Sprint("answer", i), size)))
	}
	return append(history, winnow.User("the last question"))
}

func fit(t *testing.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) winnow.Result {
	t.Helper()
	res, err := winnow.ApplyStrategy(t.Context(), s, history, opts)
	require.NoError(t, err)
	require.Empty(t, winnow.Validate(res.Messages, rulesOf(t, winnow.Options{Model: opts.Model, Format: opts.Format, Strict: opts.Strict, Budget: 1})))
	return res
}

// kept returns the indexes of the history's messages that are in the result.
func kept(res winnow.Result) []int {
	var indexes []int
	for i, o := range res.Report.Outcomes {
		if o.At >= 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func texts(messages []winnow.Message) []string {
	out := []string{}
	for _, m := range messages {
		out = append(out, m.Text())
	}
	return out
}

// shown returns all that the model reads in messages.
func shown(messages []winnow.Message) string {
	var s strings.Builder
	for _, m := range messages {
		for _, b := range m.Blocks {
			s.WriteString(b.Text + b.Arguments + "\n")
		}
	}
	return s.String()
}

// reduce is a strategy of one's own.
type reduce func(winnow.Input) []winnow.Message

func (r reduce) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	return winnow.Output{Messages: r(in)}, nil
}

var keepAll = reduce(func(in winnow.Input) []winnow.Message { return in.Messages })

func TestBadInputIsAnError(t *testing.T) {
	history := chat(1, 1)
	for want, c := range map[string]struct {
		s       winnow.Strategy
		history []winnow.Message
		opts    winnow.Options
	}{
		"the strategy is nil":                   {nil, history, winnow.Options{}},
		"the chain is empty":                    {winnow.Chain{}, history, winnow.Options{}},
		"the Compaction is nil":                 {(*winnow.Compaction)(nil), history, winnow.Options{}},
		"Budget is -1":                          {winnow.Auto{}, history, winnow.Options{Budget: -1}},
		"give a window or a budget":             {winnow.Auto{}, history, winnow.Options{Model: "house-model"}},
		"has the trigger 70 and":                {winnow.TokenWindow{Trigger: 70}, history, winnow.Options{}},
		"has the trigger 0.2 and the target 0.": {winnow.Evict{Trigger: 0.2, Target: 0.5}, history, winnow.Options{}},
		"Keep -1":                               {winnow.SlidingWindow{Keep: -1}, history, winnow.Options{}},
		`message 1: unknown role "human"`:       {winnow.Auto{}, []winnow.Message{winnow.User("a"), {Role: "human"}}, winnow.Options{}},
		`message 0: block 0 has the unknown`:    {winnow.Auto{}, []winnow.Message{{Role: winnow.RoleUser, Blocks: make([]winnow.Block, 1)}}, winnow.Options{}},
	} {
		res, err := winnow.ApplyStrategy(t.Context(), c.s, c.history, c.opts)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, c.history, res.Messages)
	}
}

func TestNothingToCut(t *testing.T) {
	for _, set := range []map[string]func() winnow.Strategy{replayed, runOnce, recorded} {
		for name, s := range set {
			for _, history := range [][]winnow.Message{nil, {winnow.System("S")}, {winnow.User("a")}} {
				res := fit(t, s(), history, winnow.Options{ForceCut: name != "careless", State: &winnow.State{}})
				assert.Equal(t, texts(history), texts(res.Messages), name)
			}
		}
	}
}

func TestBudgetComesFromTheOptions(t *testing.T) {
	report := func(s winnow.Strategy, opts winnow.Options) winnow.Report { return fit(t, s, chat(1, 1), opts).Report }

	assumed := report(winnow.Auto{}, winnow.Options{})
	assert.True(t, assumed.Assumed)
	assert.Equal(t, 128_000, assumed.Budget)
	assert.Zero(t, report(winnow.SlidingWindow{Keep: 2}, winnow.Options{}).Budget)

	exact := report(winnow.Auto{}, winnow.Options{Model: "gpt-4o", Reserve: 8000})
	assert.True(t, exact.Exact)
	assert.Equal(t, 120_000, exact.Budget)

	estimated := report(winnow.Auto{}, winnow.Options{Model: "claude-sonnet-4-5", Window: 110_000, Reserve: 10_000})
	assert.False(t, estimated.Exact)
	assert.Equal(t, []int{95_000, 5000}, []int{estimated.Budget, estimated.Margin})
	assert.Equal(t, 9000, report(winnow.Auto{}, winnow.Options{Model: "claude-sonnet-4-5", Budget: 9000}).Budget)
}

func TestAHistoryThatExactlyFitsIsNotCut(t *testing.T) {
	history := toolLoop(20, 300)
	opts := winnow.Options{}
	opts.Budget = count(t, history, opts)
	for _, s := range []winnow.Strategy{winnow.Auto{}, winnow.Truncate{}, keepAll} {
		assert.Equal(t, history, fit(t, s, history, opts).Messages)
	}
}

func TestAStrategyThatFallsShortIsNotFollowedByAHarsherOne(t *testing.T) {
	history := toolLoop(20, 300)
	res, err := winnow.ApplyStrategy(t.Context(), keepAll, history, winnow.Options{Budget: 6000})
	var unfit *winnow.FitError
	require.ErrorAs(t, err, &unfit)
	assert.Equal(t, []int{res.Report.Before, 6000}, []int{unfit.Needed, unfit.Allowed})
	assert.NotErrorIs(t, err, winnow.ErrSummary)
	assert.Equal(t, history, res.Messages)

	res = fit(t, winnow.Chain{keepAll, winnow.Truncate{}}, history, winnow.Options{Budget: 6000})
	assert.Less(t, len(res.Messages), len(history))
}

func TestAChainStopsWhenTheTargetIsReached(t *testing.T) {
	second := reduce(func(in winnow.Input) []winnow.Message {
		t.Error("the second strategy ran")
		return in.Messages
	})
	res := fit(t, winnow.Chain{winnow.TokenWindow{}, second}, toolLoop(20, 300), winnow.Options{Budget: 4000})
	assert.Less(t, res.Report.After, 2100)
}

func TestOwnStrategyMayBuildResultsAnew(t *testing.T) {
	blank := reduce(func(in winnow.Input) []winnow.Message {
		for i, m := range in.Messages {
			if m.Role == winnow.RoleTool {
				in.Messages[i] = winnow.ToolResult(m.Blocks[0].CallID, "cleared")
			}
		}
		return in.Messages
	})
	history := toolLoop(3, 300)
	res := fit(t, blank, history, winnow.Options{Budget: 800})
	assert.Equal(t, []string{"S", "the task", "", "cleared", "", "cleared", "", history[7].Text()}, texts(res.Messages))
	assert.Equal(t, winnow.Clipped, res.Report.Outcomes[3].Fate)
}

func TestOwnNoteDoesNotDisplaceTheRequest(t *testing.T) {
	noting := reduce(func(in winnow.Input) []winnow.Message {
		return slices.Concat([]winnow.Message{winnow.System("older rounds were dropped")}, winnow.TrimCount(in.Messages, 2), []winnow.Message{winnow.User("be brief")})
	})
	res := fit(t, noting, toolLoop(30, 300), winnow.Options{Budget: 2000})
	assert.Equal(t, []string{"S", "older rounds were dropped", "Understood.", "be brief", "Understood.", "the task"}, texts(res.Messages[:6]))
}

func TestAClockInTheSystemPromptSeldomMovesACut(t *testing.T) {
	history := toolLoop(120, 170)
	for _, s := range []winnow.Strategy{winnow.Auto{}, winnow.TokenWindow{}} {
		views := map[string]bool{}
		for extra := range 12 {
			history[0] = winnow.System(prose("It is now", extra))
			views[shown(fit(t, s, history, winnow.Options{Budget: 8000}).Messages[1:])] = true
		}
		assert.LessOrEqual(t, len(views), 2, "%T", s)
	}
}

func TestCacheMarks(t *testing.T) {
	const mark = `{"type":"ephemeral"}`
	marks := func(messages []winnow.Message) (at []int) {
		for i, m := range messages {
			if slices.ContainsFunc(m.Blocks, func(b winnow.Block) bool { return b.Cache == mark }) {
				at = append(at, i)
			}
		}
		return at
	}
	opts := winnow.Options{Model: "claude-sonnet-4-5", Budget: 3000, State: &winnow.State{}}
	plain := fit(t, winnow.Fold{}, toolLoop(20, 300), opts).Messages

	history := toolLoop(20, 300)
	history[5].Blocks[0].Cache, history[41].Blocks[0].Cache = mark, mark
	marked := fit(t, winnow.Fold{}, history, opts).Messages
	assert.True(t, equal(plain, marked), "a mark moved a cut")
	ledger := slices.IndexFunc(marked, func(m winnow.Message) bool { return strings.HasPrefix(m.Text(), "[Ledger") })
	assert.Equal(t, []int{ledger, len(marked) - 1}, marks(marked))
	assert.Empty(t, marks(fit(t, winnow.Fold{}, toolLoop(20, 300), opts).Messages), "the state kept a mark")

	evicted := fit(t, winnow.Evict{}, history, winnow.Options{Budget: 4000})
	assert.Equal(t, winnow.Evicted, evicted.Report.Outcomes[5].Fate)
	assert.Equal(t, []int{5, 41}, marks(evicted.Messages))

	history = toolLoop(6, 1)
	for i := 3; i < len(history); i += 2 {
		history[i].Blocks[0].Cache = mark
	}
	assert.Equal(t, []int{7, 9, 11, 13}, marks(fit(t, winnow.Auto{}, history, opts).Messages))
}

func TestProviderCompaction(t *testing.T) {
	compaction := winnow.Message{Role: winnow.RoleAssistant, Blocks: []winnow.Block{{Kind: winnow.BlockOpaque, Compaction: true, Text: "so far", Data: "{}"}}}
	history := slices.Concat(toolLoop(4, 300), []winnow.Message{compaction}, chat(20, 100)[1:])
	res := fit(t, winnow.Auto{}, history, winnow.Options{Model: "claude-opus-4-6", Budget: 3000})
	assert.Equal(t, history[:11], res.Messages[:11], "what the server ignores was edited")
	assert.Contains(t, res.Messages[11].Text(), "[Ledger")

	res = fit(t, winnow.Truncate{}, history, winnow.Options{Format: winnow.FormatOpenAIResponses, Budget: 1000})
	assert.Contains(t, kept(res), 10)
}

func TestServerToolResultStaysWithItsCall(t *testing.T) {
	history := toolLoop(3, 300)
	history[4].Blocks = slices.Insert(history[4].Blocks, 0, winnow.Block{Kind: winnow.BlockOpaque, CallID: "s1", Name: "web_search"})
	history[6].Blocks = slices.Insert(history[6].Blocks, 0, winnow.Block{Kind: winnow.BlockOpaque, CallID: "s1"})
	assert.Equal(t, []int{0, 1, 4, 5, 6, 7}, kept(fit(t, winnow.SlidingWindow{Keep: 2}, history, winnow.Options{})))
}

func TestForceCut(t *testing.T) {
	history := thinkingLoop(3)
	opts := winnow.Options{Model: "claude-opus-5-5", State: &winnow.State{}}
	require.Equal(t, history, fit(t, winnow.Auto{}, history, opts).Messages)

	opts.ForceCut = true
	res := fit(t, winnow.Auto{}, history, opts)
	assert.True(t, res.Report.Cut)
	assert.False(t, anyThinking(res.Messages))

	opts.ForceCut = false
	longer := thinkingLoop(4)
	assert.Equal(t, slices.Concat(res.Messages, longer[len(history):]), fit(t, winnow.Auto{}, longer, opts).Messages)

	assert.True(t, winnow.IsThinkingRefusal(errors.New("messages.3.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation")))
	assert.False(t, winnow.IsThinkingRefusal(errors.New("prompt is too long")))
	assert.False(t, winnow.IsThinkingRefusal(nil))
}

// thinkingLoop is a toolLoop in which each response opens with thinking.
func thinkingLoop(n int) []winnow.Message {
	history := toolLoop(n, 300)
	for i := 2; i < len(history); i += 2 {
		history[i].Blocks = slices.Insert(history[i].Blocks, 0, winnow.Block{Kind: winnow.BlockThinking, Text: prose("thought", 20), Signature: fmt.Sprint("sig", i)})
	}
	return history
}

func TestCancelledContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	history := chat(41, 100)
	res, err := winnow.ApplyStrategy(ctx, winnow.Auto{}, history, winnow.Options{Budget: 2001})
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, history, res.Messages)
}

func TestConcurrentCallsShareAHistoryAndAState(t *testing.T) {
	history, opts := toolLoop(40, 300), winnow.Options{Budget: 4000}
	want := fit(t, unplanned{winnow.Auto{}}, history, opts).Messages
	var wg sync.WaitGroup
	for _, state := range []*winnow.State{nil, {}} {
		opts := opts
		opts.State = state
		for range 4 {
			wg.Go(func() {
				var res winnow.Result
				for _, n := range requests(history) {
					res, _ = winnow.ApplyStrategy(t.Context(), winnow.Auto{}, history[:n], opts)
				}
				assert.Equal(t, want, res.Messages)
			})
		}
	}
	wg.Wait()
}

func TestMessageSurvivesJSON(t *testing.T) {
	m := winnow.Message{Role: winnow.RoleUser, Important: true, ID: "7", Raw: `{"a":1}`, Blocks: []winnow.Block{{
		Kind: winnow.BlockToolResult, Text: "a\x00\xff<b>", CallID: "c", Name: "n", Arguments: "\xc3", IsError: true,
		Content:   []winnow.Block{{Kind: winnow.BlockMedia, Media: &winnow.Media{MIME: "image/png", Base64: "AA==", URL: "u", Detail: "low"}}},
		Signature: "s", Sealed: true, Compaction: true, Data: "d", Cache: "{}", Raw: "r",
	}}}
	assert.Equal(t, m, throughJSON(t, m))

	data, err := json.Marshal(winnow.User("hi"))
	require.NoError(t, err)
	assert.JSONEq(t, `{"role":"user","blocks":[{"kind":"text","text":"hi"}]}`, string(data))
}

func TestAProvidersJSONIsNotMistakenForAMessage(t *testing.T) {
	var m winnow.Message
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"role":"user","content":"hi"}`), &m), "package wire")
}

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
