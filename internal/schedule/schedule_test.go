package schedule

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/winnow/winnow/internal/testkit"
)

func TestNew(t *testing.T) {
	b := Budget{Allowed: 64_000, Planned: 64_000, Fixed: 2500}
	assert.Equal(t, Schedule{Mode: Replayed, Room: 61_500, Limit: 60_000, Trigger: 49_600, Target: 30_500, Growth: 9550}, New(Replayed, 0.8, 0.5, b))
	b.Recall = true
	assert.Equal(t, Schedule{Mode: WhenFull, Room: 61_500, Limit: 59_500, Trigger: 61_500, Target: 59_500, Growth: 1000, Recall: 2000}, New(WhenFull, 1, 1, b))
}

func TestNextIsWhereTheLevelRises(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		budget := rapid.IntRange(100, 100_000).Draw(t, "budget")
		s := New(Replayed, 0.6, 0.3, Budget{Allowed: budget, Planned: budget, Fixed: budget / 10})
		level := rapid.IntRange(0, 5).Draw(t, "level")
		require.Equal(t, level, s.Level(s.Next(level, 0)))
		require.Greater(t, s.Level(s.Next(level, 0)+1), level)
	})
}
