// Package dbtest gives tests a real database of each kind. Its own tests are
// those that every database has to pass, so that packages store and memory need
// no driver even for theirs.
package dbtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/postgres"
	"github.com/winnow/winnow/store/sqlite"
)

// Kinds names the databases.
var Kinds = []string{"sqlite", "postgres"}

// New returns the path or the URL of an empty database that lasts for the test.
// PostgreSQL is the server that WINNOW_POSTGRES names. Without one the test is
// skipped, or fails if WINNOW_REQUIRE_POSTGRES is 1.
func New(tb testing.TB, kind string) string {
	tb.Helper()
	if kind == "sqlite" {
		return filepath.Join(tb.TempDir(), "winnow.db")
	}
	server := os.Getenv("WINNOW_POSTGRES")
	if server == "" {
		require.NotEqual(tb, "1", os.Getenv("WINNOW_REQUIRE_POSTGRES"), "PostgreSQL is required, and WINNOW_POSTGRES is not set")
		tb.Skip("WINNOW_POSTGRES is not set")
	}
	address, err := url.Parse(server)
	require.NoError(tb, err)
	address.Path = "winnow_test_" + strings.ToLower(rand.Text())
	Exec(tb, server, "CREATE DATABASE "+address.Path)
	tb.Cleanup(func() { Exec(tb, server, "DROP DATABASE "+address.Path+" WITH (FORCE)") })
	return address.String()
}

// Exec runs SQL on PostgreSQL.
func Exec(tb testing.TB, address, sql string) {
	tb.Helper()
	ctx := context.Background() // the test's own has ended by the time of cleaning up
	conn, err := pgx.Connect(ctx, address)
	require.NoError(tb, err)
	_, err = conn.Exec(ctx, sql)
	require.NoError(tb, err)
	require.NoError(tb, conn.Close(ctx))
}

// Connect opens what [New] returned.
func Connect(ctx context.Context, address string) (db store.DB, closeDB func() error, err error) {
	if !strings.Contains(address, "://") {
		file, err := sqlite.Open(ctx, address)
		if err != nil {
			return nil, nil, err
		}
		return file, file.Close, nil
	}
	pool, err := pgxpool.New(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	server, err := postgres.Open(ctx, pool)
	if err != nil {
		pool.Close()
		return nil, nil, err
	}
	return server, func() error { defer pool.Close(); return server.Close() }, nil
}

// Open opens what [New] returned until the test ends.
func Open(tb testing.TB, address string) store.DB {
	tb.Helper()
	db, closeDB, err := Connect(tb.Context(), address)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, closeDB()) })
	return db
}

// Each runs a subtest on an empty database of each kind, side by side.
func Each(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	for _, kind := range Kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, New(t, kind))
		})
	}
}
