package marker

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever passes its check is exactly what would have been written.
func FuzzParse(f *testing.F) {
	pointer := StandIn{Ref: "0123456789ab", Note: "a [note]"}
	f.Add(pointer.Text("c1"))
	f.Add(pointer.Text("c1") + " and more")
	f.Add(StandIn{Ref: "0123456789ab", Excerpt: true, Size: 12, Note: "A hint.", Body: "body]\n"}.Text("c1"))
	f.Fuzz(func(t *testing.T, text string) {
		if s, ok := Parse(text, "c1"); ok && s.Checked {
			require.Equal(t, text, s.Text("c1"))
		}
	})
}

func TestAStandInIsOursOnlyWhereItWasWritten(t *testing.T) {
	want := StandIn{Ref: "0123456789ab", Excerpt: true, Size: 12, Note: "A hint.", Body: "body", Checked: true}
	text := want.Text("c1")
	got, ok := Parse(text, "c1")
	require.True(t, ok)
	require.Equal(t, want, got)

	elsewhere, _ := Parse(text, "c2")
	require.False(t, elsewhere.Checked)
	longer, _ := Parse(text+" and more", "c1")
	require.False(t, longer.Checked)
}

func TestVersion1IsRead(t *testing.T) {
	got, ok := Parse("[Clipped, ref 0123456789ab: 900 bytes in all, of which the start and the end follow.]\nbody", "c1")
	require.True(t, ok)
	require.Equal(t, StandIn{Ref: "0123456789ab", Excerpt: true, Size: 900, Body: "body"}, got)
	got, ok = Parse("[Evicted, ref 0123456789ab: output of bash.]", "c1")
	require.True(t, ok)
	require.Equal(t, StandIn{Ref: "0123456789ab", Note: "output of bash."}, got)
}
