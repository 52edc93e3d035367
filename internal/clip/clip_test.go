package clip

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMiddleKeepsErrorLines(t *testing.T) {
	filler := strings.Repeat("ok\n", 100)
	got := Middle("start\n"+filler+"panic: boom\n"+filler+"end", 100, 0)
	assert.Regexp(t, `^start\n(ok\n)+\[… 538 bytes left out, with these error lines among them:\npanic: boom\n…\]\n(ok\n)+end$`, got)
}

func TestLine(t *testing.T) {
	assert.Equal(t, "a b", Line(" a\n\tb ", 10))
	assert.Equal(t, "a世…", Line("a世界", 5))
}

func FuzzClip(f *testing.F) {
	f.Add("a🙂é世\nerror: x\n界", 7)
	f.Fuzz(func(t *testing.T, text string, n int) {
		n %= 1 << 20
		head, tail := Head(text, n), Tail(text, n)
		require.True(t, strings.HasPrefix(text, head) && strings.HasSuffix(text, tail))
		require.LessOrEqual(t, max(len(head), len(tail)), max(n, 0))
		require.True(t, utf8.ValidString(head+tail+Middle(text, n, 0)) || !utf8.ValidString(text))
	})
}
