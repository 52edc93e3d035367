package memory_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
	"github.com/winnow/winnow/memory"
	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/sqlite"
)

func turn(when time.Time, question, answer string) memory.Turn {
	return memory.Turn{User: "ann", Conversation: "chat", Time: when, Messages: []winnow.Message{winnow.User(question), winnow.Assistant(answer)}}
}

func TestTurnsRankAsTheirConversation(t *testing.T) {
	sentence := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(strings.Fields("red green blue Hi Dana! May cat dog?")), 1, 6), func(w []string) string { return strings.Join(w, " ") })
	scores := func(hits []memory.Hit) (list []float64) {
		for _, hit := range hits {
			list = append(list, hit.Score)
		}
		return list
	}
	testkit.Check(t, func(rt *rapid.T) {
		whole, byTurns := newMemory(), newMemory()
		var said []string
		var turns []memory.Turn
		for i := range rapid.IntRange(1, 10).Draw(rt, "turns") {
			question, answer := sentence.Draw(rt, "question"), sentence.Draw(rt, "answer")
			said = append(said, question, answer)
			turns = append(turns, turn(day("2025-05-01").Add(time.Duration(i)*time.Minute), question, answer))
		}
		talk(rt, whole, "ann", "2025-05-01", said...)
		for _, next := range rapid.Permutation(append(turns, turns[0])).Draw(rt, "order") {
			require.NoError(rt, byTurns.AddTurn(t.Context(), next))
		}
		query := sentence.Draw(rt, "query")
		require.Equal(rt, scores(search(rt, whole, "ann", query)), scores(search(rt, byTurns, "ann", query)))
	})
}

func TestEachTurnHasItsTime(t *testing.T) {
	ctx, m := t.Context(), newMemory()
	require.NoError(t, m.AddTurn(ctx, turn(day("2024-05-20"), "I went hiking in Wales.", "Good.")))
	require.NoError(t, m.AddTurn(ctx, turn(day("2024-09-02"), "I went hiking in Spain.", "Good.")))
	hit := search(t, m, "ann", "hiking in September")[0]
	require.Equal(t, memory.Hit{Text: "I went hiking in Spain.", Kind: store.KindConversation, ID: "chat", Role: winnow.RoleUser, Time: day("2024-09-02"), Score: hit.Score}, hit)
	require.Equal(t, day("2024-05-20"), search(t, m, "ann", "hiking in May")[0].Time)

	require.NoError(t, m.AddTurn(ctx, memory.Turn{User: "ann", Conversation: "chat", Messages: []winnow.Message{winnow.ToolResult("1", "nothing said")}}))
	deleted, err := m.Index.Delete(ctx, store.Filter{Namespace: "test", User: "ann", ID: "chat"})
	require.NoError(t, err)
	require.Equal(t, 2, deleted)
	require.Empty(t, search(t, m, "ann", "hiking"))
	require.ErrorContains(t, m.AddTurn(ctx, memory.Turn{User: "ann"}), "needs a user and a conversation")
}

func TestOwnTurnsArePassedOver(t *testing.T) {
	m := newMemory()
	require.NoError(t, m.AddTurn(t.Context(), turn(time.Time{}, "My parcel is a parcel.", "")))
	require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "ann", ID: "chat", Text: "Lost a parcel at the old address in the spring."}))
	for conversation, want := range map[string]store.Kind{"chat": store.KindFact, "other": store.KindConversation} {
		_, hits, err := memory.Attach(t.Context(), m.Search, winnow.User("parcel"), memory.AttachOptions{User: "ann", Top: 1, Conversation: conversation})
		require.NoError(t, err)
		require.Len(t, hits, 1)
		require.Equal(t, want, hits[0].Kind)
	}
}

func TestConcurrentTurnsAreAllKept(t *testing.T) {
	m := newMemory()
	var group sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		group.Go(func() { errs[i] = m.AddTurn(t.Context(), turn(time.Time{}, fmt.Sprint("parcel ", i), "")) })
	}
	group.Wait()
	require.Equal(t, make([]error, len(errs)), errs)
	require.Len(t, search(t, m, "ann", "parcel"), len(errs))
}

// BenchmarkAddTurn adds to a conversation of a given length on SQLite. Run it
// with -benchtime 10x, since the conversation grows.
func BenchmarkAddTurn(b *testing.B) {
	for _, messages := range []int{20, 2000} {
		b.Run(fmt.Sprint(messages), func(b *testing.B) {
			db, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "memory.db"))
			require.NoError(b, err)
			defer func() { require.NoError(b, db.Close()) }()
			m, n := memory.Memory{Index: db}, 0
			add := func() {
				n++
				question := fmt.Sprintf("Where is order %d? I asked for it to be left with the neighbour at number %d.", n, n%97)
				answer := fmt.Sprintf("Order %d left our warehouse yesterday, and the courier expects to deliver it within %d days.", n, n%7)
				require.NoError(b, m.AddTurn(b.Context(), turn(time.Time{}, question, answer)))
			}
			for range messages / 2 {
				add()
			}
			for b.Loop() {
				add()
			}
		})
	}
}

func TestOwnTurnsDoNotCrowdOutWhatIsNextNearest(t *testing.T) {
	m := newMemory()
	m.Embedder = func(_ context.Context, texts []string) (vectors [][]float32, _ error) {
		for _, text := range texts {
			vectors = append(vectors, []float32{1, float32(strings.Count(text, "package"))})
		}
		return vectors, nil
	}
	require.NoError(t, m.AddFact(t.Context(), memory.Fact{User: "ann", ID: "lost", Text: "Lost a package."}))
	for i := range 60 {
		require.NoError(t, m.AddTurn(t.Context(), turn(time.Time{}, fmt.Sprint("Parcel ", i), "")))
	}
	hits, err := m.Search(t.Context(), memory.Query{User: "ann", Text: "parcel", Conversation: "chat"})
	require.NoError(t, err)
	require.Len(t, hits, 1)
	require.Equal(t, "lost", hits[0].ID)
}
