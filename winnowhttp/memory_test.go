package winnowhttp

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
)

func TestOneBoundHoldsForAllKeysAndALostCutIsReported(t *testing.T) {
	g := newRig(t, winnow.Options{Budget: 3000}, accept)
	g.MaxStateBytes = 64 << 10
	for i := range 40 {
		g.post(fmt.Sprint(chatURL, "?key=", i), chat(8))
		require.LessOrEqual(t, g.memory.cuts.Size(), g.MaxStateBytes)
	}
	g.post(chatURL+"?key=39", chat(8))
	assert.Empty(t, g.warnings())
	g.post(chatURL+"?key=0", chat(9))
	assert.Contains(t, g.warnings(), "cut was forgotten")
	assert.True(t, g.lastReport().Cut)
}

func TestLessonsAreBounded(t *testing.T) {
	var m memory
	m.open(1)
	for i := range uint64(leastLessonBytes/lessonBytes + 10) {
		m.keep([]lessonKey{{history: i}}, lesson{repair: true})
	}
	assert.LessOrEqual(t, m.lessons.Bytes(), leastLessonBytes)
	assert.False(t, m.lesson([]lessonKey{{history: 0}}).repair)
	assert.True(t, m.lesson([]lessonKey{{history: 20}}).repair)
}
