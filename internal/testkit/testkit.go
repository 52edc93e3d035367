// Package testkit holds what the module's tests share.
package testkit

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// Conversations returns the paths of the corpus's conversations, each named
// NAME.FORMAT.json, and fails the test if there are none.
func Conversations(tb testing.TB) []string {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(Corpus(tb), "sessions", "*.json"))
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".usage.json") })
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no conversations in the corpus (error: %v)", err)
	}
	return paths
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
