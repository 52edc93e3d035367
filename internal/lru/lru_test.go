package lru

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTrimForgetsWhatWasUsedLongestAgo(t *testing.T) {
	var c Cache[string, int]
	_, _, ok := c.RemoveOldest()
	assert.False(t, ok)

	c.Put("a", 1, 10)
	c.Put("b", 2, 10)
	c.Put("c", 3, 10)
	c.Put("c", 4, 15)
	assert.Equal(t, 35, c.Bytes())

	c.Get("a")
	c.Peek("b")
	c.Trim(25)
	assert.Equal(t, map[string]int{"a": 1, "c": 4}, maps.Collect(c.All()))

	c.Remove("c")
	assert.Equal(t, 10, c.Bytes())
	c.Trim(-1)
	assert.Zero(t, c.Len())
}
