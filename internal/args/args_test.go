package args

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/internal/marker"
)

func TestText(t *testing.T) {
	assert.Equal(t, "a.go\nx\ny\n3", Text(Fields(`{"path":"a.go","edits":[{"old":"x","new":"y"}],"n":3}`)))
	assert.Equal(t, "free {text", Text(Fields("free {text")))
}

func FuzzReplace(f *testing.F) {
	f.Add(`{"path": "a.go", "_winnow": 1, "b": [1, {"c": "<d>"}]}`)
	f.Add("*** Begin Patch")
	f.Fuzz(func(t *testing.T, arguments string) {
		if len(arguments) > 2000 {
			t.Skip()
		}
		got := Replace(arguments, Fields(arguments), marker.Pointer("0123456789ab", `a "note"`))
		require.Equal(t, IsJSON(arguments), IsJSON(got))
		ref, note, ok := Pointer(got)
		require.True(t, ok)
		require.Equal(t, []string{"0123456789ab", `a "note"`}, []string{ref, note})
	})
}
