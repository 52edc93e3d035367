package sdk

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The page's Go snippets are this package's functions, all of them and nothing else.
func TestThePageShowsThisCode(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	function := regexp.MustCompile(`(?ms)^func .*?^}\n`)

	var compiled, shown []string
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	for _, file := range files {
		if !strings.HasSuffix(file, "_test.go") {
			compiled = append(compiled, function.FindAllString(read(file), -1)...)
		}
	}
	for _, snippet := range regexp.MustCompile("(?ms)^```go\n(.*?)^```").FindAllStringSubmatch(read("../../docs/sdks.md"), -1) {
		shown = append(shown, function.FindAllString(snippet[1], -1)...)
		assert.Empty(t, strings.TrimSpace(function.ReplaceAllString(snippet[1], "")), "code outside a function")
	}
	require.NotEmpty(t, compiled)
	assert.ElementsMatch(t, compiled, shown)
}
