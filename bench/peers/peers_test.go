package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
)

var fixture = []string{"../../testdata/coding.anthropic.json"}

// A fault in an adapter would be blamed on the library behind it.
func TestAdaptersPassAHistoryThatFits(t *testing.T) {
	history := newAuthor(false).history(40)
	for _, c := range scored {
		t.Run(c.name, func(t *testing.T) {
			s, err := c.start(t.Context(), 100_000)
			require.NoError(t, err)
			require.NoError(t, addAll(t.Context(), s, history))
			warned, err := s.fit(t.Context())
			require.NoError(t, err)
			assert.False(t, warned)
			assert.Equal(t, convert(history, toWinnow), s.request())
		})
	}
}

func TestFixture(t *testing.T) {
	conversations, err := load(t.Context(), fixture, 8000)
	require.NoError(t, err)
	whole := convert(conversations[0].chat, toWinnow)
	require.True(t, valid(whole))
	size, err := exactTokens(whole...)
	require.NoError(t, err)

	for _, c := range scored {
		t.Run(c.name, func(t *testing.T) {
			got, err := c.tally(t.Context(), conversations)
			require.NoError(t, err)
			assert.Equal(t, 65, got.Steps)
			assert.Positive(t, got.Cuts, "the library was set up to do nothing")
			assert.Less(t, got.Peak, size*3/4)
			if strings.HasPrefix(c.name, "winnow") {
				assert.Zero(t, got.over)
				assert.Zero(t, got.invalid)
			}
		})
	}
}

func TestValid(t *testing.T) {
	user, call, result := winnow.User("go"), winnow.ToolCall("1", "run", "{}"), winnow.ToolResult("1", "ok")
	assert.True(t, valid([]winnow.Message{user, call, result}))
	for name, request := range map[string][]winnow.Message{
		"empty":           nil,
		"no user message": {call, result},
		"orphan result":   {result, user},
		"unanswered call": {user, call, user},
		"answered twice":  {user, call, result, result},
		"model last":      {user, winnow.Assistant("done")},
	} {
		assert.False(t, valid(request), name)
	}
}

func TestMadeUpHistoriesHaveRealisticSizes(t *testing.T) {
	var all, results int
	history := newAuthor(false).history(1000)
	for _, m := range history {
		all += len(m.text)
		for _, c := range m.calls {
			all += len(c.arguments)
		}
		if m.role == winnow.RoleTool {
			results += len(m.text)
		}
	}
	assert.Len(t, history, 1000)
	assert.InDelta(t, 1000, all/len(history), 200)
	assert.InDelta(t, 0.65, float64(results)/float64(all), 0.07)
}
