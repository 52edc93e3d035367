// Package sqlite keeps the record and the index in one SQLite file, without
// cgo. Processes on one machine may share the file; for several machines, use
// package postgres.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/internal/sqlstore"
)

// busyTimeout is how long a call waits for another process to finish writing.
const busyTimeout = 30 * time.Second

// DB has the methods of [store.DB]. It is safe for concurrent use.
type DB struct {
	tables
	sql *sqlstore.DB
}

// tables gives DB its methods.
type tables = store.DB

// Open opens the database at path, which is a file name and not a URL. A new
// file is readable by its owner alone. The error wraps [store.ErrVersion] if a
// later release has left the file in a form that this one cannot use.
func Open(ctx context.Context, path string) (*DB, error) {
	name := "sqlite " + path
	source, err := prepare(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	connector, err := driver.NewConnector(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	db := &DB{sql: &sqlstore.DB{
		Reader:       sql.OpenDB(connector),
		Writer:       sql.OpenDB(connector),
		Name:         name,
		Native:       native,
		CountSchemas: `SELECT count(*) FROM sqlite_schema WHERE name = 'winnow_schema'`,
		Vectors:      vectors{},
	}}
	db.tables = db.sql
	// Writers of this process queue here, which is fair, and not in SQLite's
	// busy handler, which polls.
	db.sql.Writer.SetMaxOpenConns(1)
	db.sql.Reader.SetMaxOpenConns(8)
	db.sql.Reader.SetMaxIdleConns(8)
	if err = db.useWAL(ctx); err == nil {
		err = db.sql.Migrate(ctx, append(scrubSchema, vectorTable)...)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

var native = strings.NewReplacer(
	"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "{bytes}", "BLOB", "{clustered}", "WITHOUT ROWID").Replace

// creating is held while a file is open outside SQLite, because closing it
// would release the locks that any connection of this process had taken since.
var creating sync.Mutex

// prepare creates the file if there is none, and returns the driver's name for it.
func prepare(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	creating.Lock()
	defer creating.Unlock()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		// SQLite gives the write-ahead log the mode of the database.
		file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			return "", err
		}
		if err := file.Close(); err != nil {
			return "", err
		}
	}
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"page_size(2048)", "synchronous(FULL)", "fullfsync(1)", "foreign_keys(1)", "secure_delete(1)",
	}}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: settings.Encode()}
	return source.String(), nil
}

// useWAL turns on the write-ahead log, which lasts.
func (db *DB) useWAL(ctx context.Context) error {
	return db.whileBusy(ctx, func() (bool, error) {
		_, err := db.sql.Writer.ExecContext(ctx, `PRAGMA journal_mode = WAL`)
		var e *driver.Error
		if errors.As(err, &e) && e.Code()&0xff == sqlite3.SQLITE_BUSY {
			return true, nil
		}
		return false, err
	})
}

// whileBusy repeats one of the few steps for which SQLite does not always wait
// by itself.
func (db *DB) whileBusy(ctx context.Context, step func() (busy bool, err error)) error {
	for deadline := time.Now().Add(busyTimeout); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		busy, err := step()
		if err != nil {
			return fmt.Errorf("%s: %w", db.sql.Name, errors.Join(err, ctx.Err()))
		}
		if !busy {
			return nil
		}
	}
	return fmt.Errorf("%s: another connection has kept the database busy for %v", db.sql.Name, busyTimeout)
}

// Close closes the file.
func (db *DB) Close() error { return errors.Join(db.sql.Reader.Close(), db.sql.Writer.Close()) }
