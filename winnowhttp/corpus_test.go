package winnowhttp

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
)

func TestRequestsThatProvidersAcceptedGoOutByteForByte(t *testing.T) {
	for format, url := range map[string]string{
		"anthropic": messagesURL, "openai-chat": chatURL, "openai-responses": "http://127.0.0.1/v1/responses",
		"gemini": "http://127.0.0.1/v1beta/models/MODEL:generateContent",
	} {
		g := newRig(t, winnow.Options{}, accept)
		for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(testkit.Corpus(t), "requests", format+".jsonl"))))) {
			body, source := gjson.Get(line, "body").Raw, gjson.Get(line, "source").Str
			g.post(strings.Replace(url, "MODEL", gjson.Get(line, "model").Str, 1), body)
			assert.Equal(t, body, g.last(), source)
			for _, warning := range g.lastReport().Warnings {
				assert.Regexp(t, "kept on the server|unknown model|no cache marks", warning, source)
			}
		}
		assert.Greater(t, len(g.sent), 100)
	}
}
