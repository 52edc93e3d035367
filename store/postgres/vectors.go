package postgres

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/internal/sqlstore"
)

// vectors uses pgvector, whose text form of a vector is a JSON array. The
// column has no fixed length and no approximate index: such an index finds the
// nearest of all users' vectors, and a search wants those of one.
type vectors struct{}

func (vs vectors) Create(tx *sqlstore.Tx) error {
	if exists, err := vs.Exists(tx); exists || err != nil {
		return err
	}
	if err := tx.Lock(sqlstore.SchemaLock); err != nil {
		return err
	}
	if err := tx.Exec(`CREATE EXTENSION IF NOT EXISTS vector`); err != nil {
		return fmt.Errorf("embeddings need the extension pgvector: %w", err)
	}
	schema, err := extensionSchema(tx)
	if err != nil {
		return err
	}
	return tx.Exec(`CREATE TABLE IF NOT EXISTS winnow_vectors (
		item BIGINT NOT NULL REFERENCES winnow_items ON DELETE CASCADE,
		position BIGINT NOT NULL,
		embedding ` + schema + `.vector NOT NULL,
		PRIMARY KEY (item, position))`)
}

// extensionSchema returns pgvector's schema, quoted. It need not be on the
// search_path.
func extensionSchema(tx *sqlstore.Tx) (schema string, err error) {
	err = tx.Row(`SELECT extnamespace::regnamespace::text FROM pg_catalog.pg_extension WHERE extname = 'vector'`).Scan(&schema)
	return schema, err
}

func (vectors) Exists(tx *sqlstore.Tx) (bool, error) {
	var tables int
	err := tx.Row(countTables("winnow_vectors")).Scan(&tables)
	return tables > 0, err
}

func (vectors) Encode(v []float32) any {
	numbers := make([]string, len(v))
	for i, x := range v {
		numbers[i] = strconv.FormatFloat(float64(x), 'g', -1, 32)
	}
	return "[" + strings.Join(numbers, ",") + "]"
}

func (vectors) Decode(column []byte) (v []float32, err error) {
	err = json.Unmarshal(column, &v)
	return v, err
}

func (vs vectors) Nearest(tx *sqlstore.Tx, q store.Query, sources string, args []any) ([]store.Place, error) {
	schema, err := extensionSchema(tx)
	if err != nil {
		return nil, err
	}
	var places []store.Place
	query := fmt.Sprintf(`SELECT item, position FROM winnow_vectors WHERE item IN (%s) AND %[2]s.vector_dims(embedding) = ?
		ORDER BY embedding OPERATOR(%[2]s.<=>) CAST(? AS %[2]s.vector), item, position LIMIT ?`, sources, schema)
	err = tx.Each(query, append(args, len(q.Vector), vs.Encode(q.Vector), q.Nearest), func(rows *sql.Rows) error {
		var at store.Place
		err := rows.Scan(&at.Serial, &at.Position)
		places = append(places, at)
		return err
	})
	return places, err
}
