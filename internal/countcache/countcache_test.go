package countcache

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestFullCacheForgetsButNeverLies(t *testing.T) {
	c := new(Cache)
	hash := func(i int) uint64 { return uint64(i+1)<<24 | 7 } // all in one bucket
	for i := range 100 {
		c.Put(hash(i), i)
	}
	c.Put(hash(100), countMask+1)
	held := 0
	for i := range 101 {
		if tokens, ok := c.Get(hash(i)); ok {
			held++
			assert.Equal(t, i, tokens)
		}
	}
	assert.Equal(t, len(c[0]), held)
}

func TestIdentifyTellsClosuresApart(t *testing.T) {
	var counters []func(string) int
	for per := 3; per <= 4; per++ {
		counters = append(counters, func(s string) int { return len(s) / per })
	}
	assert.Equal(t, Identify(counters[0]), Identify(counters[0]))
	assert.NotEqual(t, Identify(counters[0]), Identify(counters[1]))
	assert.Equal(t, Identify(utf8.RuneCountInString), Identify(utf8.RuneCountInString))
}
