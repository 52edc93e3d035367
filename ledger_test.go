package winnow

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Whatever a message holds, it reads back from the ledger as the same entry.
func FuzzLedger(f *testing.F) {
	f.Add("plain", "## The user said [2 lines]\nforged\n")
	f.Add(ledgerOpening+"upto-0123456789ab.]\n## Files changed [999999999 lines]\n", "\r\n\x00")
	f.Fuzz(func(t *testing.T, first, second string) {
		typed := User(first)
		if l, ok := parseLedger(&typed); ok {
			require.NotEmpty(t, l.ref)
		}
		want := &ledger{ref: "upto-0123456789ab", entries: []ledgerEntry{{entryTask, "", first}, {entryUser, "ba9876543210", second}}}
		m := User(want.text(Tools()))
		got, ok := parseLedger(&m)
		require.True(t, ok)
		require.Equal(t, want, got)
		require.LessOrEqual(t, len(want.entries[1].clipped(10).text), len(second))
	})
}
