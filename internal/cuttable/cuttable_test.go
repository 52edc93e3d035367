package cuttable

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

type cut int // of so many bytes

func (c cut) Bytes() int { return int(c) }

// line returns the keys of a conversation, which shares the first with others.
func line(conversation byte, shared, n int) []Key {
	keys := make([]Key, n)
	for i := range keys {
		keys[i] = Key{byte(i + 1)}
		if i >= shared {
			keys[i][1] = conversation
		}
	}
	return keys
}

// run makes the requests from from on, with a cut at each tenth.
func run(table *Table[cut], keys []Key, from, maxBytes int) {
	for i := from; i < len(keys); i++ {
		table.Find(keys[:i+1])
		var e Entry[cut]
		if i%10 == 9 {
			e.Cut = 10_000
		}
		table.Put(keys[i], e)
		table.Advance(keys[:i+1], keys[i], maxBytes)
	}
}

func TestAConversationKeepsOnlyItsNewestEntries(t *testing.T) {
	var table Table[cut]
	keys := line(1, 0, 97)
	run(&table, keys, 0, 1<<30)
	var cuts []byte
	for _, row := range table.Rows() {
		if row.Entry.Cut != 0 {
			cuts = append(cuts, row.Key[0])
		}
	}
	assert.Equal(t, []byte{40, 60, 80, 90}, cuts)
	assert.Len(t, table.Rows(), len(cuts)+keptRequests)
	found := table.Find(keys)
	assert.Equal(t, [2]int{96, 89}, [2]int{found.RequestAt, found.CutAt})
}

func TestACutOutlastsTheBranchThatLeftIt(t *testing.T) {
	var table Table[cut]
	trunk, branch := line(1, 12, 80), line(2, 12, 15)
	run(&table, trunk[:12], 0, 1<<30)
	run(&table, branch, 12, 1<<30)
	run(&table, trunk, 12, 1<<30)
	assert.Equal(t, 9, table.Find(branch).CutAt)
}

func TestALostCutIsToldOnce(t *testing.T) {
	var table Table[cut]
	first := line(1, 0, 12)
	run(&table, first, 0, 15_000)
	assert.False(t, table.Find(first).Lost)
	run(&table, line(2, 0, 12), 0, 15_000)
	assert.Equal(t, Found[cut]{RequestAt: -1, CutAt: -1, Lost: true}, table.Find(first))
	assert.False(t, table.Find(first).Lost)
}

func TestARequestGoesWithTheCutThatItFollows(t *testing.T) {
	var table Table[cut]
	keys := line(1, 0, 4)
	for i, c := range []cut{100, 0, 100, 100} {
		table.Put(keys[i], Entry[cut]{Cut: c})
		table.Advance(keys[:i+1], keys[i], 1<<30)
	}
	assert.Equal(t, Found[cut]{RequestAt: -1, CutAt: -1}, table.Find(keys[:2]))
}
