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
		pointer := marker.StandIn{Ref: "0123456789ab", Note: `a "note"`}.Text("c1")
		got := Replace(arguments, Fields(arguments), pointer)
		require.Equal(t, IsJSON(arguments), IsJSON(got))
		require.Equal(t, pointer, StandIn(got))
	})
}
