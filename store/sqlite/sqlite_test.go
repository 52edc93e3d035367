package sqlite_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "winnow")
	if err != nil {
		log.Fatal(err)
	}
	for range 2 { // as if the program ran twice
		db, err := sqlite.Open(ctx, filepath.Join(dir, "agent.db"))
		if err != nil {
			log.Fatal(err)
		}
		session, err := store.Open(ctx, db, store.Key{User: "ann", ID: "chat"})
		if err != nil {
			log.Fatal(err)
		}
		if err := session.Append(ctx, winnow.User("Hello")); err != nil {
			log.Fatal(err)
		}
		history, err := session.History(ctx)
		fmt.Println(len(history), err, db.Close())
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 <nil> <nil>
	// 2 <nil> <nil>
}

func open(t testing.TB, path string) *sqlite.DB {
	db, err := sqlite.Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func files(t *testing.T, dir string) map[string][]byte {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	contents := map[string][]byte{}
	for _, e := range entries {
		contents[e.Name()] = nil
		if !strings.HasSuffix(e.Name(), "-shm") {
			contents[e.Name()], err = os.ReadFile(filepath.Join(dir, e.Name()))
			require.NoError(t, err)
		}
	}
	return contents
}

func TestFilesArePrivateAndNamedAsGiven(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither such modes nor such names")
	}
	dir, name := t.TempDir(), "a b?mode=ro#%41 会.db"
	_, err := open(t, filepath.Join(dir, name)).Write(t.Context(), store.Write{Key: store.Key{ID: "1"}, Entry: []byte("x")})
	require.NoError(t, err)
	require.Len(t, files(t, dir), 3)
	for _, suffix := range []string{"", "-wal", "-shm"} {
		info, err := os.Stat(filepath.Join(dir, name+suffix))
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode(), suffix)
	}
}

func TestWhatIsNoDatabaseIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	path, text := filepath.Join(dir, "notes.txt"), bytes.Repeat([]byte("my notes\n"), 100)
	require.NoError(t, os.WriteFile(path, text, 0o600))
	for _, path := range []string{path, dir, filepath.Join(dir, "missing", "a.db")} {
		_, err := sqlite.Open(t.Context(), path)
		require.ErrorContains(t, err, path)
	}
	require.Equal(t, map[string][]byte{"notes.txt": text}, files(t, dir))
}

// Rows of many users share pages and move between them as the trees grow, which
// leaves copies that secure_delete alone does not reach.
func TestDeletingLeavesNoTrace(t *testing.T) {
	const users = 6
	ctx, dir := t.Context(), t.TempDir()
	db := open(t, filepath.Join(dir, "winnow.db"))
	r := rand.New(rand.NewPCG(1, 3))
	secret := func(user int) string { return fmt.Sprintf("secret-of-%d.", user) }
	sources := 40
	if testkit.Long() {
		sources = 300
	}
	for i := range sources {
		user := secret(r.IntN(users))
		data := func(most int) []byte { return bytes.Repeat([]byte(user), 1+r.IntN(most)) }
		s := store.Source{Key: store.Key{User: user, ID: fmt.Sprint(r.IntN(40), user)}, Kind: store.KindDocument, Postings: map[string][]byte{}}
		for range 20 {
			s.Passages = append(s.Passages, store.Passage{Data: data(30)})
			s.Postings[fmt.Sprint(r.Int(), user)] = data(2)
		}
		require.NoError(t, db.Put(ctx, s))
		if i%10 == 0 {
			_, err := db.Write(ctx, store.Write{Key: store.Key{User: user, ID: fmt.Sprint(i)}, Entry: data(2000), Slots: map[string][]byte{"a": data(2000)}})
			require.NoError(t, err)
		}
	}
	traces := func(user int) (n int) {
		for _, content := range files(t, dir) {
			n += bytes.Count(content, []byte(secret(user)))
		}
		return n
	}
	for user := range users {
		require.Positive(t, traces(user))
		db.ScrubLater = user%2 == 1
		_, err := db.Delete(ctx, store.Filter{User: secret(user), Everything: true})
		require.NoError(t, err)
		if db.ScrubLater {
			items, err := db.List(ctx, store.Filter{User: secret(user)})
			require.NoError(t, err)
			require.Empty(t, items)
			require.Positive(t, traces(user), "the file was not rewritten")
			require.NoError(t, open(t, filepath.Join(dir, "winnow.db")).Scrub(ctx), "any process may scrub")
		}
		require.Zero(t, traces(user), "user %d", user)
	}
}
