package dbtest_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/internal/dbtest"
	"github.com/winnow/winnow/memory"
	"github.com/winnow/winnow/store"
)

// remember adds the conversations from the first to the last, of 20 messages each.
func remember(tb testing.TB, m memory.Memory, first, last int) {
	for i := first; i < last; i++ {
		c := memory.Conversation{User: "ann", Time: time.Date(2020, 1, 1+i/3, 0, 0, 0, 0, time.UTC)}
		for n := range 20 {
			c.Messages = append(c.Messages, numbered("", 20*i+n))
		}
		require.NoError(tb, m.AddConversation(tb.Context(), c))
	}
}

func TestEveryDatabaseRanksAlike(t *testing.T) {
	results := func(t *testing.T, index store.Index) (all [][]memory.Hit) {
		m := memory.Memory{Index: index, Embedder: embedLetters}
		remember(t, m, 0, 15)
		r := rand.New(rand.NewPCG(3, 4))
		require.NoError(t, m.AddDocument(t.Context(), memory.Document{Shared: true, ID: "manual", Time: time.Unix(0, 0).UTC(), Text: prose(r, 2000) + "\x00\xff"}))
		for i := range 30 {
			if i == 5 {
				m.Embedder = nil
			}
			hits, err := m.Search(t.Context(), memory.Query{User: "ann", Text: fmt.Sprint(prose(r, 8), "'; --\x00")})
			require.NoError(t, err)
			require.Len(t, hits, 10)
			all = append(all, hits)
		}
		return all
	}
	want := results(t, &store.InMemory{})
	dbtest.Each(t, func(t *testing.T, address string) {
		require.Equal(t, want, results(t, dbtest.Open(t, address)))
	})
}
