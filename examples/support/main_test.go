package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/store"
)

func start(t *testing.T, path string) *service {
	s, err := newService(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.close()) })
	return s
}

func say(t *testing.T, s *service, path, text string) (a answer) {
	w := httptest.NewRecorder()
	routes(s).ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(text)))
	assert.NoError(t, json.Unmarshal(w.Body.Bytes(), &a), w.Body.String())
	return a
}

func TestACustomerIsRememberedInOneShopOnly(t *testing.T) {
	s := start(t, filepath.Join(t.TempDir(), "support.db"))
	say(t, s, "/shoes/ann/1", "My parcel has the number 4471.")
	a := say(t, s, "/shoes/ann/2", "Where is my parcel?")
	require.Equal(t, "Parcel 4471 is on its way.", a.Text)
	require.Positive(t, a.PromptTokens)
	for _, other := range []string{"/shoes/bob/1", "/hats/ann/1"} {
		require.Equal(t, "Which parcel do you mean?", say(t, s, other, "Where is my parcel?").Text)
	}
}

func TestALongChatIsSummarisedAndRecalledAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "support.db")
		s := start(t, path)
		say(t, s, "/shoes/ann/1", "Hello.")
		say(t, s, "/shoes/ann/1", "My parcel has the number 4471.")
		summaries, a := 0, answer{}
		for n := 0; !strings.Contains(a.Report, "summarised"); n++ {
			require.Less(t, n, 40)
			a = say(t, s, "/shoes/ann/1", strings.Repeat(fmt.Sprintf("I also like model%d. ", n), 20))
			summaries += a.Summaries
			synctest.Wait() // the customer types
		}
		require.Equal(t, 1, summaries)

		// Without long-term memory, only the session has the number.
		_, err := s.db.Delete(t.Context(), store.Filter{Namespace: "shoes", User: "ann", Kind: store.KindConversation, Everything: true})
		require.NoError(t, err)
		require.NoError(t, s.close())
		require.Equal(t, "Parcel 4471 is on its way.", say(t, start(t, path), "/shoes/ann/1", "Where is my parcel?").Text)
	})
}

func TestQuickMessagesAreAllAnswered(t *testing.T) {
	s := start(t, filepath.Join(t.TempDir(), "support.db"))
	var turns sync.WaitGroup
	for n := range 4 {
		turns.Go(func() { say(t, s, "/shoes/ann/1", fmt.Sprint("Message ", n)) })
	}
	turns.Wait()
	session, err := store.Open(t.Context(), s.db, store.Key{Namespace: "shoes", User: "ann", ID: "1"})
	require.NoError(t, err)
	history, err := session.History(t.Context())
	require.NoError(t, err)
	var roles []string
	for _, m := range history {
		roles = append(roles, string(m.Role))
	}
	require.Equal(t, "system"+strings.Repeat(" user assistant", 4), strings.Join(roles, " "))
}
