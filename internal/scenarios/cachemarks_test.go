package scenarios_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/winnow/winnow"
)

func TestCacheMarksAreAddedWhereTheHostHasNone(t *testing.T) {
	const ours, long = `{"type":"ephemeral"}`, `{"type":"ephemeral","ttl":"1h"}`
	for name, c := range map[string]struct {
		model      string
		host, want map[int]string
		reminder   bool
	}{
		"the system prompt, the last request and this": {model: "claude-haiku-4-5", want: map[int]string{0: ours, 5: ours, 7: ours}},
		"before a reminder":                            {model: "claude-haiku-4-5", reminder: true, want: map[int]string{0: ours, 5: ours, 7: ours}},
		"after the host's on the system prompt":        {model: "claude-haiku-4-5", host: map[int]string{0: long}, want: map[int]string{0: long, 5: ours, 7: ours}},
		"no shorter-lived than the host's":             {model: "claude-haiku-4-5", host: map[int]string{3: long}, want: map[int]string{0: long, 3: long, 5: ours, 7: ours}},
		"not beside the host's on the newest":          {model: "claude-haiku-4-5", host: map[int]string{7: long}, want: map[int]string{0: long, 7: long}},
		"never a fifth": {
			model: "claude-haiku-4-5", host: map[int]string{1: ours, 3: ours, 5: ours, 7: ours}, want: map[int]string{1: ours, 3: ours, 5: ours, 7: ours},
		},
		"not for a model that caches by itself": {model: "gpt-4o", want: map[int]string{}},
	} {
		history := toolLoop(3, 10)
		for i, mark := range c.host {
			history[i].Blocks[0].Cache = mark
		}
		if c.reminder {
			history = append(history, winnow.User("Be brief."))
		}
		res := fit(t, winnow.Auto{}, history, winnow.Options{Model: c.model, CacheMarks: true})
		got := map[int]string{}
		for i, m := range res.Messages {
			if mark := m.Blocks[0].Cache; mark != "" {
				got[i] = strings.TrimSpace(mark)
			}
			assert.Equal(t, c.host[i], history[i].Blocks[0].Cache, "%s: the history was changed", name)
		}
		assert.Equal(t, c.want, got, name)
		assert.False(t, res.Report.Reduced, name)
	}
}

func TestCacheMarksMoveOnInAResultThatIsFedBack(t *testing.T) {
	history, opts := toolLoop(30, 10), winnow.Options{Model: "claude-haiku-4-5", CacheMarks: true}
	view := history[:2]
	for n := 2; n < len(history); n += 2 {
		view = fit(t, winnow.Auto{}, slices.Concat(view, history[n:n+2]), opts).Messages
	}
	assert.Equal(t, fit(t, winnow.Auto{}, history, opts).Messages, view)
}

func TestOldMarksInEverySlotGetAWarning(t *testing.T) {
	history := toolLoop(10, 10)
	for i := range 4 {
		history[i].Blocks[0].Cache = `{"type":"ephemeral"}`
	}
	res := fit(t, winnow.Auto{}, history, winnow.Options{Model: "claude-haiku-4-5", CacheMarks: true})
	assert.Contains(t, strings.Join(res.Report.Warnings, "\n"), "newest messages are not cached")
}
