package winnowhttp

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
)

// ollamaBody is a chat of about 500 tokens a step. A window of 0 is left out.
func ollamaBody(window, steps int) string {
	body := strings.Replace(greeting("", steps), `"max_tokens":500,`, "", 1)
	model := `"model":"qwen3"`
	if window > 0 {
		model += fmt.Sprintf(`,"options":{"num_ctx":%d}`, window)
	}
	return strings.Replace(body, `"model":"gpt-4o"`, model, 1)
}

func TestOllamasWindowIsTheRequestsOrTheOptions(t *testing.T) {
	for _, tc := range []struct{ request, options int }{{4000, 0}, {0, 4000}} {
		g := newRig(t, winnow.Options{Window: tc.options}, accept)
		g.post(ollamaURL, ollamaBody(tc.request, 12))
		assert.Less(t, tokens(t, g.last()), 3000)
		assert.Empty(t, g.warnings())
	}
}

func TestATruncationThatUsageGivesAwayIsReportedOnce(t *testing.T) {
	for _, window := range []int{0, 100_000} {
		g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, _ *http.Request, body string) {
			_, _ = fmt.Fprintf(w, `{"done":true,"prompt_eval_count":%d}`, min(tokens(t, body), 2048))
		})
		for steps := 1; steps < 12; steps++ {
			g.post(ollamaURL, ollamaBody(window, steps))
			if steps == 3 {
				assert.NotContains(t, g.warnings(), "dropped messages")
			}
		}
		assert.Equal(t, 1, strings.Count(g.warnings(), "dropped messages"))
	}
}

func TestOllamasTruncationCanBeTurnedOff(t *testing.T) {
	g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, r *http.Request, body string) {
		assert.Equal(t, "[false,false]", gjson.Get(body, "[truncate,shift]").Raw)
		if tokens(t, body) > 4096 {
			refuse(400, `{"error":"the prompt is longer than the context length"}`)(w, r, body)
		}
	})
	g.NoServerTruncation = true
	for steps := 6; steps < 20; steps++ {
		status, _ := g.post(ollamaURL, ollamaBody(0, steps))
		assert.Equal(t, http.StatusOK, status)
	}
	assert.Len(t, g.sent, 15, "one refusal")
}
