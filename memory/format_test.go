package memory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

// Whatever an index gives back, a search ranks it or says why not.
func FuzzStoredSource(f *testing.F) {
	d := draft{kind: store.KindConversation, id: "1", time: time.Unix(0, 0), texts: []utterance{{winnow.RoleUser, "Hi Dana, a cat?"}, {winnow.RoleAssistant, "cat"}}}
	s, _, err := d.source("")
	require.NoError(f, err)
	f.Add(s.Postings[outlineTerm], s.Postings["cat"], s.Passages[0].Data)
	f.Add([]byte{format, 0, 1, 1}, []byte{0, 2}, []byte("\x01{\"part\":-1}\n"))
	f.Fuzz(func(t *testing.T, outline, posting, data []byte) {
		m := Memory{Index: &store.InMemory{}}
		require.NoError(t, m.Index.Put(t.Context(), store.Source{
			Key: s.Key, Kind: s.Kind, Passages: []store.Passage{{Data: data}, s.Passages[1]},
			Postings: map[string][]byte{outlineTerm: outline, "cat": posting},
		}))
		hits, err := m.Search(t.Context(), Query{Text: "Dana's cat in January", Top: 1})
		if require.LessOrEqual(t, len(hits), 1); err != nil {
			require.ErrorContains(t, err, "memory: searching: ")
		}
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	_, err := decodeOutline([]byte{format + 1})
	require.ErrorIs(t, err, store.ErrVersion)
	_, err = decodePassage([]byte{format + 1})
	require.ErrorIs(t, err, store.ErrVersion)
}

func TestPeriods(t *testing.T) {
	for query, want := range map[string][]period{
		"on 8 May, 2023":            {{2023, 5, 8}},
		"on the 8th of may":         {{0, 5, 8}},
		"Oct. 3rd 2021 or Dec 2022": {{2021, 10, 3}, {2022, 12, 0}},
		"in may or during June":     {{0, 5, 0}, {0, 6, 0}},
		"early March":               {{0, 3, 0}},
		"2023-05-08":                {{2023, 5, 8}},
		"2023年5月8日の会議":              {{2023, 5, 8}},
		"back in 2019":              {{2019, 0, 0}},
		"May I march on? Jan may.":  nil,
		"port 8080, build 20231":    nil,
	} {
		require.Equal(t, want, periods(query), query)
	}
}

func TestSpeakerNames(t *testing.T) {
	names := func(texts ...string) []name {
		var turns []utterance
		for i, text := range texts {
			turns = append(turns, utterance{[]winnow.Role{winnow.RoleUser, winnow.RoleAssistant}[i%2], text})
		}
		return speakerNames(turns)
	}
	require.Equal(t, []name{{"zoe", theUser}}, names("My name is Zoë.", "Thanks, Zoë!"))
	require.Equal(t, []name{{"ann", theUser}, {"bob", theAssistant}}, names("Ann: a", "Bob: b", "Ann: c"))
	require.Empty(t, names("Error: a", "I like Go, Python, Rust.", "Thanks. Hello World is done"))
}
