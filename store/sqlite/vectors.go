package sqlite

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/store/internal/sqlstore"
	"github.com/winnow/winnow/store/internal/vector"
)

const vectorTable = `CREATE TABLE winnow_vectors (
	item BIGINT NOT NULL REFERENCES winnow_items ON DELETE CASCADE,
	position BIGINT NOT NULL,
	embedding BLOB NOT NULL,
	PRIMARY KEY (item, position))`

// vectors stores an embedding as little-endian float32s.
type vectors struct{}

func (vectors) Create(*sqlstore.Tx) error         { return nil }
func (vectors) Exists(*sqlstore.Tx) (bool, error) { return true, nil }

func (vectors) Encode(v []float32) any {
	column := make([]byte, 0, 4*len(v))
	for _, x := range v {
		column = binary.LittleEndian.AppendUint32(column, math.Float32bits(x))
	}
	return column
}

func (vectors) Decode(column []byte) ([]float32, error) {
	if len(column)%4 != 0 {
		return nil, fmt.Errorf("an embedding of %d bytes is not a list of float32", len(column))
	}
	v := make([]float32, len(column)/4)
	for i := range v {
		v[i] = math.Float32frombits(binary.LittleEndian.Uint32(column[4*i:]))
	}
	return v, nil
}

func (vs vectors) Nearest(tx *sqlstore.Tx, q store.Query, sources string, args []any) ([]store.Place, error) {
	nearest := vector.Nearest[store.Place]{Query: q.Vector, Limit: q.Nearest}
	err := tx.Each(`SELECT item, position, embedding FROM winnow_vectors WHERE item IN (`+sources+`) ORDER BY item, position`, args, func(rows *sql.Rows) error {
		var at store.Place
		var column sql.RawBytes
		if err := rows.Scan(&at.Serial, &at.Position, &column); err != nil {
			return err
		}
		v, err := vs.Decode(column)
		nearest.Add(at, v)
		return err
	})
	return nearest.Best, err
}
