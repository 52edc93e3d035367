package sqlite

import (
	"context"
	"fmt"

	"github.com/winnow/winnow/store"
)

// scrubSchema counts the items that were deleted or replaced, and those among
// them whose traces are gone, so that a scrub that failed is made up for.
var scrubSchema = []string{
	`CREATE TABLE winnow_scrub (deleted INTEGER NOT NULL, scrubbed INTEGER NOT NULL)`,
	`INSERT INTO winnow_scrub VALUES (0, 0)`,
	`CREATE TRIGGER winnow_deleted AFTER DELETE ON winnow_items BEGIN UPDATE winnow_scrub SET deleted = deleted + 1; END`,
}

// Delete implements [store.Catalog]. It leaves no trace of the items, nor of any
// source that was replaced earlier, in the file or its write-ahead log. For
// that it rewrites the file while other writers wait, so delete in batches.
func (db *DB) Delete(ctx context.Context, f store.Filter) (int, error) {
	deleted, err := db.sql.Delete(ctx, f)
	if err != nil {
		return 0, err
	}
	if err := db.scrub(ctx); err != nil {
		return deleted, fmt.Errorf("the items are deleted, but traces stay until a later Delete succeeds: %w", err)
	}
	return deleted, nil
}

// scrub vacuums, because secure_delete wipes a row only where it lies now, and
// not the copies that it left behind when pages were split.
func (db *DB) scrub(ctx context.Context) error {
	var deleted, scrubbed int64
	writer := db.sql.Writer
	err := writer.QueryRowContext(ctx, `SELECT deleted, scrubbed FROM winnow_scrub`).Scan(&deleted, &scrubbed)
	if err != nil || deleted == scrubbed {
		return err
	}
	if _, err := writer.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	err = db.whileBusy(ctx, func() (busy bool, err error) {
		var frames, moved int
		err = writer.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
		return busy, err
	})
	if err == nil {
		_, err = writer.ExecContext(ctx, `UPDATE winnow_scrub SET scrubbed = max(scrubbed, ?)`, deleted)
	}
	return err
}
