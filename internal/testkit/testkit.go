// Package testkit holds what the module's tests share.
package testkit

import (
	"flag"
	"os"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

// Corpus returns the directory of recorded conversations and provider traffic
// that WINNOW_CORPUS names, and skips the test without one.
func Corpus(tb testing.TB) string {
	tb.Helper()
	dir := os.Getenv("WINNOW_CORPUS")
	if dir == "" {
		tb.Skip("WINNOW_CORPUS is not set")
	}
	return dir
}

var fixSeed = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return nil
	}
	return flag.Set("rapid.seed", "1")
})

// Check runs a property with a fixed seed, unless -rapid.seed gives another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, property)
}
