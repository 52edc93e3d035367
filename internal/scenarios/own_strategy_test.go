package scenarios_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/script"
)

// wrapper takes its plan from Auto, and cuts otherwise.
type wrapper struct {
	winnow.Auto
	Keep int
}

func (w wrapper) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	return winnow.Output{Messages: winnow.TrimCount(in.Messages, w.Keep)}, nil
}

func TestAWrapperGetsNoneOfTheCutsOfWhatItWraps(t *testing.T) {
	history, opts := toolLoop(40, 150), winnow.Options{Budget: 3000}
	for _, s := range []winnow.Strategy{winnow.Auto{}, wrapper{Keep: 2}, wrapper{Keep: 8}, winnow.Chain{wrapper{Keep: 4}}, winnow.Auto{}} {
		apart := opts
		apart.State = &winnow.State{} // which the process's cache has no part in
		assert.Equal(t, fit(t, s, history, apart).Messages, fit(t, s, history, opts).Messages, "%#v", s)
	}
}

func TestAChainForgetsTheEditsOfALinkThatFailed(t *testing.T) {
	failing := reduce(func(in winnow.Input) ([]winnow.Message, error) {
		for i := range in.Messages {
			in.Messages[i].Blocks[0].Text = "half done"
		}
		slices.Reverse(in.Messages)
		return nil, errors.New("out of luck")
	})
	history, opts := toolLoop(30, 150), winnow.Options{Budget: 3000}
	res := fit(t, winnow.Chain{failing, winnow.Truncate{}}, history, opts)
	idle := reduce(func(in winnow.Input) ([]winnow.Message, error) { return in.Messages, nil })
	assert.Equal(t, fit(t, winnow.Chain{idle, winnow.Truncate{}}, history, opts).Messages, res.Messages)
	assert.Contains(t, res.Report.Warnings, "out of luck; winnow.Truncate took over")
}

func TestWhatIsIgnoredGivesAWarning(t *testing.T) {
	rewording := reduce(func(in winnow.Input) ([]winnow.Message, error) {
		in.Messages[in.Request()].Blocks[0].Text = "Do something else."
		return in.Messages[:1], nil
	})
	history := toolLoop(12, 150)
	for want, s := range map[string]winnow.Strategy{
		"edits by scenarios_test.reduce were undone":        rewording,
		"the Trigger and Target of winnow.Fold are ignored": winnow.Chain{winnow.Evict{}, winnow.Fold{Trigger: 0.3}},
		"the Trigger and Target of Auto.Evict are ignored":  winnow.Auto{Evict: winnow.Evict{Target: 0.2}},
	} {
		assert.Contains(t, strings.Join(fit(t, s, history, winnow.Options{Budget: 2000}).Report.Warnings, "\n"), want)
	}
	assert.Empty(t, fit(t, winnow.Chain{winnow.Evict{Trigger: 0.6}, winnow.Fold{}}, history, winnow.Options{Budget: 2000}).Report.Warnings)
}

// counting keeps the last round, and counts its cuts.
type counting struct {
	key  string
	cuts *int
}

func (c counting) Plan(winnow.Options) (winnow.Plan, error) {
	return winnow.Plan{Trigger: 1, Target: 0.5, Key: c.key}, nil
}

func (c counting) Reduce(context.Context, winnow.Input) (winnow.Output, error) {
	*c.cuts++
	return winnow.Output{}, nil
}

func TestAKeySparesReplayAndItsLackIsToldOnce(t *testing.T) {
	history, opts := toolLoop(100, 150), winnow.Options{Budget: 1500}
	cuts := 0
	keyed := winnow.Chain{counting{fmt.Sprint(&cuts), &cuts}, winnow.Auto{}}
	assert.Empty(t, fit(t, keyed, history, opts).Report.Warnings)
	require.Greater(t, cuts, 10)
	cuts = 0
	fit(t, keyed, history, opts)
	assert.Zero(t, cuts)

	warnings := slices.Concat(firstUnkeyedWarnings(), fit(t, counting{cuts: &cuts}, history, opts).Report.Warnings)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "each request replays all past cuts of scenarios_test.counting")
}

// The warning comes once in a process, and a test may run many times in one.
var firstUnkeyedWarnings = sync.OnceValue(func() []string {
	res, _ := winnow.ApplyStrategy(context.Background(), counting{cuts: new(int)}, toolLoop(100, 150), winnow.Options{Budget: 1500})
	return res.Report.Warnings
})

func TestACounterIsAskedOnceForEachText(t *testing.T) {
	var mu sync.Mutex
	asked := map[string]int{}
	opts := winnow.Options{Model: "claude-sonnet-4-5", Window: 4000, Reserve: 1000, Counter: func(text string) int {
		mu.Lock()
		defer mu.Unlock()
		asked[text]++
		return len(text) / 4
	}}
	history := toolLoop(30, 150)
	var report winnow.Report
	for _, n := range script.Requests(history) {
		report = fit(t, winnow.Auto{}, history[:n], opts).Report
	}
	for _, m := range history {
		if text := m.Text(); text != "" {
			assert.Equal(t, 1, asked[text], text)
		}
	}
	assert.False(t, report.Exact)
	assert.Equal(t, 150, report.Margin)
}

func TestAStrategysOwnSummaryIsNeverTheUsersWords(t *testing.T) {
	const summary = "So far: the first shelves were counted."
	var sources []winnow.Source
	summarising := reduce(func(in winnow.Input) ([]winnow.Message, error) {
		if slices.ContainsFunc(in.Messages, func(m winnow.Message) bool { return m.Text() == summary }) {
			return in.Messages, nil
		}
		return slices.Concat([]winnow.Message{winnow.User(summary)}, in.Messages[3:]), nil
	})
	looking := reduce(func(in winnow.Input) ([]winnow.Message, error) {
		assert.Equal(t, summary, in.Messages[0].Text())
		assert.NotEqual(t, 0, in.Task())
		sources = append(sources, in.Source(in.Messages[0], in.Messages[0].Blocks[0]))
		return slices.Concat(in.Messages[:1], winnow.TrimCount(in.Messages, 2)), nil
	})
	history := slices.Insert(toolLoop(30, 150), 4, winnow.Assistant("Go on?"), winnow.User("Yes."))
	var view []winnow.Message
	from := 0
	for _, n := range script.Requests(history) {
		data, err := json.Marshal(slices.Concat(view, history[from:n]))
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &view))
		view, from = fit(t, winnow.Chain{summarising, looking}, view, winnow.Options{Budget: 2500}).Messages, n
	}
	require.Greater(t, len(sources), 1)
	assert.Equal(t, []winnow.Source{winnow.SourceDigest}, slices.Compact(sources))
}
