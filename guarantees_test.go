package winnow_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
)

// forEach checks a property of each strategy, over drawn options and histories.
func forEach(t *testing.T, property func(*rapid.T, winnow.Strategy, []winnow.Message, winnow.Options), sets ...map[string]func() winnow.Strategy) {
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				testkit.Check(t, func(t *rapid.T) {
					opts := drawOptions(t)
					property(t, set[name](), drawHistory(t, opts), opts)
				})
			})
		}
	}
}

// apply returns false if the request cannot fit, the only error that is allowed.
func apply(t require.TestingT, s winnow.Strategy, history []winnow.Message, opts winnow.Options) (winnow.Result, bool) {
	res, err := winnow.ApplyStrategy(context.Background(), s, history, opts)
	if err != nil {
		var unfit *winnow.FitError
		require.ErrorAs(t, err, &unfit)
		require.Greater(t, unfit.Needed, unfit.Allowed)
		require.Equal(t, history, res.Messages)
	}
	return res, err == nil
}

func rulesOf(t require.TestingT, opts winnow.Options) winnow.Rules {
	opts, err := opts.Resolved()
	require.NoError(t, err)
	return *opts.Rules
}

func count(t require.TestingT, messages []winnow.Message, opts winnow.Options) int {
	n, _, err := winnow.Count(messages, opts)
	require.NoError(t, err)
	return n
}

func equal(a, b []winnow.Message) bool { return slices.EqualFunc(a, b, winnow.Message.Equal) }

func opensWith(messages, prefix []winnow.Message) bool {
	return len(messages) >= len(prefix) && equal(messages[:len(prefix)], prefix)
}

func TestGuaranteesOfOneRequest(t *testing.T) {
	forEach(t, func(t *rapid.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) {
		before, err := json.Marshal(history)
		require.NoError(t, err)
		res, ok := apply(t, s, history, opts)
		after, err := json.Marshal(history)
		require.NoError(t, err)
		require.Equal(t, before, after, "the input was changed")
		if !ok {
			return
		}
		t.Log("history:", show(history), "\nresult:", show(res.Messages))

		require.Equal(t, count(t, history, opts), res.Report.Before)
		require.Equal(t, count(t, res.Messages, opts), res.Report.After)
		require.LessOrEqual(t, res.Report.After, opts.Budget)

		rules := rulesOf(t, opts)
		require.Empty(t, winnow.Validate(res.Messages, rules))
		checkShape(t, res.Messages, rules)
		checkAccounts(t, history, res)
		if opts.Model == "claude-haiku-4-5" && len(res.Report.Repairs) == 0 && turnOpensWithThinking(history) {
			require.True(t, turnOpensWithThinking(res.Messages))
		}
		if len(winnow.Validate(history, rules)) == 0 {
			checkKept(t, history, res, rules)
			if _, always := s.(winnow.SlidingWindow); !always && res.Report.Before < opts.Budget/2 && !anyThinking(history) {
				require.Equal(t, history, res.Messages)
			}
		}
	}, replayed, runOnce, recorded)
}

func turnOpensWithThinking(messages []winnow.Message) bool {
	opens := false
	for _, m := range slices.Backward(messages) {
		if m.Role == winnow.RoleUser && len(blocksOf(m, winnow.BlockToolResult)) == 0 {
			break
		}
		if m.Role == winnow.RoleAssistant {
			opens = m.Blocks[0].Kind == winnow.BlockThinking
		}
	}
	return opens
}

func anyThinking(messages []winnow.Message) bool {
	return slices.ContainsFunc(messages, func(m winnow.Message) bool { return len(blocksOf(m, winnow.BlockThinking)) > 0 })
}

func blocksOf(m winnow.Message, kind winnow.BlockKind) []winnow.Block {
	return slices.DeleteFunc(slices.Clone(m.Blocks), func(b winnow.Block) bool { return b.Kind != kind })
}

// checkShape checks what providers insist on without the help of Validate.
func checkShape(t *rapid.T, messages []winnow.Message, rules winnow.Rules) {
	var waiting []string
	ids := map[string]bool{}
	for i, m := range messages {
		for _, b := range m.Blocks {
			require.True(t, utf8.ValidString(b.Text), "message %d", i)
			switch b.Kind {
			case winnow.BlockToolCall:
				require.True(t, json.Valid([]byte(b.Arguments)), "message %d", i)
				require.False(t, rules.Strict && ids[b.CallID], "message %d repeats an id", i)
				waiting, ids[b.CallID] = append(waiting, b.CallID+b.Name), true
			case winnow.BlockToolResult:
				k := slices.IndexFunc(waiting, func(w string) bool { return strings.HasPrefix(w, b.CallID+b.Name) })
				require.GreaterOrEqual(t, k, 0, "message %d has no call", i)
				waiting = slices.Delete(waiting, k, k+1)
			default:
				require.True(t, m.Role == winnow.RoleAssistant || len(waiting) == 0 || rules.LateResults, "message %d comes before a result", i)
			}
		}
		if rules.Strict && i > 0 {
			require.NotEqual(t, winnow.RoleSystem, m.Role)
			require.True(t, m.Role == winnow.RoleTool || (m.Role == winnow.RoleAssistant) == (messages[i-1].Role == winnow.RoleUser || messages[i-1].Role == winnow.RoleTool), "message %d", i)
		}
	}
	require.Empty(t, waiting)
	require.NotEqual(t, winnow.RoleAssistant, messages[len(messages)-1].Role)
}

var refPattern = regexp.MustCompile(`\b[Rr]ef ((?:upto-)?[0-9a-f]{12})`)

// checkAccounts checks the report, and that all that left can be had back.
func checkAccounts(t *rapid.T, history []winnow.Message, res winnow.Result) {
	require.Len(t, res.Report.Outcomes, len(history))
	archive := winnow.Archive{History: history}
	for i, o := range res.Report.Outcomes {
		switch o.Fate {
		case winnow.Kept:
			require.True(t, o.Reason != "" || len(res.Report.Repairs) > 0 || history[i].Equal(res.Messages[o.At]), "message %d", i)
			continue
		case winnow.Clipped, winnow.Evicted:
			require.False(t, history[i].Equal(res.Messages[o.At]), "message %d", i)
		case winnow.Folded, winnow.Summarized, winnow.Dropped:
			require.Equal(t, -1, o.At, "message %d", i)
		default:
			t.Fatalf("message %d has the fate %q", i, o.Fate)
		}
		require.NotEmpty(t, o.Reason, "message %d", i)
		back, err := archive.Originals(history[i].Ref())
		require.NoError(t, err)
		require.True(t, equal(history[i:i+1], back))
	}
	for _, m := range res.Messages {
		for _, b := range m.Blocks {
			for _, ref := range refPattern.FindAllStringSubmatch(b.Text+b.Arguments, -1) {
				_, err := archive.Originals(ref[1])
				require.NoError(t, err)
			}
		}
	}
}

// checkKept checks what must stay of a valid history.
func checkKept(t *rapid.T, history []winnow.Message, res winnow.Result, rules winnow.Rules) {
	outcomes := res.Report.Outcomes
	system, rest := winnow.SplitSystem(history)
	require.Equal(t, system, res.Messages[:len(system)])
	i, last := len(system), -1
	for _, round := range winnow.Rounds(rest) {
		stays := outcomes[i+len(round)-1].At >= 0
		for _, m := range round {
			at, thinking := outcomes[i].At, blocksOf(m, winnow.BlockThinking)
			if len(thinking) < len(m.Blocks) || !rules.BindsThinking && !strings.Contains(outcomes[i].Reason, "reasoning alone is too large") {
				require.Equal(t, stays, at >= 0, "the round of message %d is split", i)
			}
			if at >= 0 {
				require.Greater(t, at, last)
				require.Equal(t, blocksOf(m, winnow.BlockOpaque), blocksOf(res.Messages[at], winnow.BlockOpaque))
				if kept := blocksOf(res.Messages[at], winnow.BlockThinking); len(kept) > 0 || !rules.BindsThinking && !rules.ThinkingOptional {
					require.Equal(t, thinking, kept)
				}
				last = at
			}
			i++
		}
	}
	require.Equal(t, len(res.Messages)-1, outcomes[len(history)-1].At, "the newest message is not last")
	for i, m := range slices.Backward(history) {
		if m.Role == winnow.RoleUser && m.Text() != "" {
			require.GreaterOrEqual(t, outcomes[i].At, 0, "the newest request is gone")
			break
		}
	}
}

// Between cuts each request opens with the one before, and bound thinking is
// only ever sent after the prefix that it was made on.
func TestStableBetweenCuts(t *testing.T) {
	forEach(t, func(t *rapid.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) {
		rules := rulesOf(t, opts)
		var previous []winnow.Message
		madeOn, from := map[string][]winnow.Message{}, 0
		for _, n := range requests(history) {
			for _, m := range history[from:n] {
				for _, b := range blocksOf(m, winnow.BlockThinking) {
					madeOn[b.Signature] = previous
				}
			}
			from = n
			res, ok := apply(t, s, history[:n], opts)
			if !ok {
				return
			}
			if !res.Report.Cut && len(res.Report.Repairs) == 0 {
				require.True(t, opensWith(res.Messages, previous), "at %d:%s\nafter:%s", n, show(res.Messages), show(previous))
			}
			for _, m := range res.Messages {
				for _, b := range blocksOf(m, winnow.BlockThinking) {
					require.True(t, !rules.BindsThinking || opensWith(res.Messages, madeOn[b.Signature]), "at %d:%s", n, show(res.Messages))
				}
			}
			previous = res.Messages
		}
	}, replayed, recorded)
}

func TestFedBackEqualsWholeHistory(t *testing.T) {
	forEach(t, func(t *rapid.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) {
		var fed []winnow.Message
		from := 0
		for _, n := range requests(history) {
			whole, wholeOK := apply(t, s, history[:n], opts)
			back, backOK := apply(t, s, slices.Concat(throughJSON(t, fed), history[from:n]), opts)
			require.Equal(t, wholeOK, backOK, "at %d", n)
			if wholeOK {
				require.True(t, equal(whole.Messages, back.Messages), "at %d, whole:%s\nfed back:%s\nlast:%s", n, show(whole.Messages), show(back.Messages), show(fed))
			}
			fed, from = back.Messages, n
		}
	}, replayed)
}

func throughJSON[T any](t require.TestingT, value T) (back T) {
	data, err := json.Marshal(value)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &back))
	return back
}

// unplanned hides a strategy's key, so that nothing about it is remembered.
type unplanned struct{ winnow.Planner }

func (u unplanned) Plan(opts winnow.Options) (winnow.Plan, error) {
	p, err := u.Planner.Plan(opts)
	p.Key = ""
	return p, err
}

// The result is the same in a process that has seen each earlier request, in
// one that has seen none, with a state, and for the same code as a user's own.
func TestReplayNeedsNoMemory(t *testing.T) {
	forEach(t, func(t *rapid.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) {
		planner, ok := s.(winnow.Planner)
		if ok {
			s = unplanned{planner}
		}
		stateful := opts
		stateful.State = &winnow.State{}
		var warm, kept winnow.Result
		for _, n := range requests(history) {
			if kept, _ = apply(t, s, history[:n], stateful); ok {
				warm, _ = apply(t, planner, history[:n], opts)
			}
		}
		cold, _ := apply(t, s, history, opts)
		require.Equal(t, cold.Messages, kept.Messages, "cold:%s\nwith a state:%s", show(cold.Messages), show(kept.Messages))
		require.Equal(t, cold.Report.Outcomes, kept.Report.Outcomes)
		if ok {
			require.Equal(t, cold.Messages, warm.Messages)
			require.Equal(t, cold.Report.Cut, warm.Report.Cut)
		}
	}, replayed)
}

func TestStateKeepsEarlierCuts(t *testing.T) {
	forEach(t, func(t *rapid.T, s winnow.Strategy, history []winnow.Message, opts winnow.Options) {
		opts.State = &winnow.State{}
		feedBack := rapid.Bool().Draw(t, "feed back")
		var previous []winnow.Message
		from := 0
		for _, n := range requests(history) {
			switch rapid.IntRange(0, 9).Draw(t, "event") {
			case 7:
				opts.State = throughJSON(t, opts.State)
			case 8:
				opts.Budget = rapid.IntRange(1500, 8000).Draw(t, "new budget")
			case 9:
				s, opts.Pin = winnow.Auto{}, func(m winnow.Message) bool { return len(m.Text())%7 == 0 }
			}
			input := history[:n]
			if feedBack {
				input = slices.Concat(previous, history[from:n])
			}
			res, ok := apply(t, s, input, opts)
			if !ok {
				return
			}
			if !res.Report.Cut && len(res.Report.Repairs) == 0 {
				require.True(t, opensWith(res.Messages, previous), "at %d:%s\nafter:%s", n, show(res.Messages), show(previous))
			}
			again, _ := apply(t, s, input, opts)
			require.Equal(t, res.Messages, again.Messages, "a retry got another request")
			require.Zero(t, again.Report.Usage.Calls)
			previous, from = res.Messages, n
		}
	}, replayed, recorded)
}

// If dropping all that may go would fit the budget, Auto fits it too.
func TestAutoReachesAnyReachableBudget(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		opts := drawOptions(t)
		history := drawHistory(t, opts)
		_, err := winnow.ApplyStrategy(context.Background(), winnow.Auto{}, history, opts)
		if unfit := (*winnow.FitError)(nil); errors.As(err, &unfit) {
			res, ok := apply(t, winnow.Truncate{}, history, opts)
			require.False(t, ok, "%v, but Truncate made:%s", err, show(res.Messages))
		}
	})
}

func TestTruncateWastesNoRoom(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		opts := drawOptions(t)
		history := drawHistory(t, opts)
		res, ok := apply(t, winnow.Truncate{}, history, opts)
		if !ok || len(res.Report.Repairs) > 0 {
			return
		}
		// A window of one round more must not fit, or else holds nothing more.
		first := len(history)
		for first > 0 && res.Report.Outcomes[first-1].At >= 0 && history[first-1].Role != winnow.RoleSystem {
			first--
		}
		rounds := winnow.Rounds(history[:first])
		if first == 0 || res.Report.Outcomes[first-1].Reason != "older than the newest tokens that fit" {
			return
		}
		roomy := opts
		roomy.Budget = 1 << 20
		wider, _ := apply(t, winnow.SlidingWindow{Keep: len(history) - first + len(rounds[len(rounds)-1])}, history, roomy)
		require.Greater(t, wider.Report.After, opts.Budget, "kept:%s\nwider:%s", show(res.Messages), show(wider.Messages))
	})
}
