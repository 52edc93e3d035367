package sqlite_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/sqlite"
)

func write(ctx context.Context, db *sqlite.DB, id string) error {
	_, err := db.Write(ctx, store.Write{Key: store.Key{ID: id}, Entry: []byte("x")})
	return err
}

// hold runs statements on a connection of its own, which stays open until release.
func hold(t *testing.T, path, statements string) (release func()) {
	other, err := sql.Open("sqlite", path)
	require.NoError(t, err)
	_, err = other.ExecContext(t.Context(), statements)
	require.NoError(t, err)
	release = func() { require.NoError(t, other.Close()) }
	t.Cleanup(release)
	return release
}

// requireGivesUp checks that call ends with its context, and not with the wait
// of half a minute that it would have without one.
func requireGivesUp(t *testing.T, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	start := time.Now()
	require.ErrorIs(t, call(ctx), context.DeadlineExceeded)
	require.Less(t, time.Since(start), 10*time.Second)
}

func TestDeadlineOnALockedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "winnow.db")
	db := open(t, path)
	db.ScrubLater = true
	require.NoError(t, write(t.Context(), db, "old"))
	_, err := db.Delete(t.Context(), store.Filter{ID: "old"})
	require.NoError(t, err)

	release := hold(t, path, `BEGIN IMMEDIATE`)
	requireGivesUp(t, func(ctx context.Context) error { return write(ctx, db, "late") })
	requireGivesUp(t, db.Scrub)
	time.AfterFunc(100*time.Millisecond, release)
	require.NoError(t, write(t.Context(), db, "late"), "a call with time to spare waits, and the first wrote nothing")

	hold(t, path, `BEGIN; SELECT count(*) FROM winnow_items`)
	requireGivesUp(t, db.Scrub) // a reader keeps the log from being emptied
}

func TestDeadlineOnOpeningALockedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "winnow.db")
	require.NoError(t, open(t, path).Close())
	hold(t, path, `PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE`)
	requireGivesUp(t, func(ctx context.Context) error {
		_, err := sqlite.Open(ctx, path)
		return err
	})
}

func TestNoWriteToALostFileIsAcknowledged(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let go of an open file")
	}
	replace := func(path string) error {
		require.NoError(t, open(t, path+".new").Close())
		return os.Rename(path+".new", path)
	}
	for name, c := range map[string]struct {
		lose func(path string) error
		want string
	}{
		"deleted":           {os.Remove, "deleted or moved"},
		"moved":             {func(path string) error { return os.Rename(path, path+".old") }, "deleted or moved"},
		"replaced":          {replace, "winnow.db was replaced"},
		"log deleted":       {func(path string) error { return os.Remove(path + "-wal") }, "winnow.db-wal"},
		"directory deleted": {func(path string) error { return os.RemoveAll(filepath.Dir(path)) }, "deleted or moved"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "winnow.db")
			db := open(t, path)
			require.NoError(t, write(t.Context(), db, "before"))
			require.NoError(t, c.lose(path))
			require.ErrorContains(t, write(t.Context(), db, "after"), c.want)
			_, err := db.List(t.Context(), store.Filter{})
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestLinkedFileAndOthersClosingAreNoLoss(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "winnow.db"), filepath.Join(t.TempDir(), "link.db")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	first, second := open(t, target), open(t, link)
	require.NoError(t, first.Close())
	require.NoError(t, write(t.Context(), second, "chat"))
}

// BenchmarkDelete deletes one session from a file of 100 MB. Other writers wait
// for as long as that takes.
func BenchmarkDelete(b *testing.B) {
	const sessions, sessionBytes = 100, 1 << 20
	db, entry := open(b, filepath.Join(b.TempDir(), "winnow.db")), make([]byte, sessionBytes)
	add := func(id string) {
		rand.Read(entry)
		_, err := db.Write(b.Context(), store.Write{Key: store.Key{ID: id}, Entry: entry})
		require.NoError(b, err)
	}
	for i := range sessions {
		add(fmt.Sprint(i))
	}
	for _, later := range []bool{true, false} {
		b.Run(fmt.Sprint("ScrubLater=", later), func(b *testing.B) {
			db.ScrubLater = later
			for b.Loop() {
				_, err := db.Delete(b.Context(), store.Filter{ID: "0"})
				require.NoError(b, err)
				b.StopTimer()
				add("0")
				b.StartTimer()
			}
		})
	}
}
