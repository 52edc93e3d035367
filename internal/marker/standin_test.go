package marker

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever is recognised is exactly what would have been written.
func FuzzParse(f *testing.F) {
	f.Add(Pointer("0123456789ab", "a [note]"))
	f.Add(Pointer("0123456789ab", "a note") + " and more")
	f.Add(Clipped{"0123456789ab", 12, " A hint.", "body]\n"}.String())
	f.Fuzz(func(t *testing.T, text string) {
		if ref, note, ok := ParsePointer(text); ok {
			require.Equal(t, text, Pointer(ref, note))
		}
		if c, ok := ParseClipped(text); ok {
			again, ok := ParseClipped(c.String())
			require.True(t, ok)
			require.Equal(t, c, again)
		}
	})
}
