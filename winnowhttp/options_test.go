package winnowhttp

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
)

func TestCompactingHappensOnceAndForOneConversation(t *testing.T) {
	var prompts []string
	g := summarizing(t, "", func(w http.ResponseWriter, _ *http.Request, body string) {
		prompts = append(prompts, body)
		_, _ = io.WriteString(w, summaryReply)
	})
	g.Options.Budget, g.Strategy = 50_000, winnow.Auto{Compaction: &winnow.Compaction{Summarizer: Summarizer("")}}
	var c Conversation
	g.postIn(&c, chat(10))
	c.Compact("the spring tides")
	for _, c := range []*Conversation{nil, &c} { // Neither another's request nor a sub-agent's takes it.
		g.postIn(c, chatBody("gpt-4o", "Another task.", 5))
		assert.False(t, g.lastReport().Reduced)
	}
	for rounds := 11; rounds < 14; rounds++ {
		g.postIn(&c, chat(rounds))
		assert.Equal(t, rounds == 11, g.lastReport().Cut)
		assert.Contains(t, g.last(), "Tides so far.")
	}
	require.Len(t, prompts, 1)
	assert.Contains(t, prompts[0], "the spring tides")
}

func TestACutThatTheOptionsForceIsMadeOnce(t *testing.T) {
	for _, forced := range []winnow.Options{{ForceCut: true}, {Compact: true}} {
		for _, c := range []*Conversation{nil, {Options: forced}} {
			g := newRig(t, winnow.Options{}, accept)
			if c == nil {
				g.Options = forced
			}
			for rounds := 20; rounds < 24; rounds++ {
				g.postIn(c, chat(rounds))
				assert.Equal(t, rounds == 20, g.lastReport().Cut)
				assert.True(t, g.lastReport().Reduced)
			}
		}
	}
}

func TestRecallFollowsTheUsersMessage(t *testing.T) {
	const fact = "The lighthouse keeper's locker opens with 7731."
	history := strings.Replace(chat(30), "page 3 ", `page 3\n`+fact+`\n`, 1)
	history = strings.Replace(history, `}],"model"`, `},{"role":"assistant","content":"Done."},{"role":"user","content":"What opens the lighthouse keeper's locker?"}],"model"`, 1)
	for _, recall := range []bool{false, true} {
		g := newRig(t, winnow.Options{Budget: 6000, Recall: recall}, accept)
		g.Strategy = winnow.Truncate{}
		g.post(chatURL, history)
		assert.Equal(t, recall, strings.Contains(g.last(), fact))
		g.post(chatURL, chat(3))
		assert.Equal(t, chat(3), g.last())
	}
}

func TestCacheMarksChangeNothingElse(t *testing.T) {
	g := newRig(t, winnow.Options{CacheMarks: true}, accept)
	body := strings.Replace(thinkingBody("claude-opus-5", 6), `"tool_use_id":"call_0"`, `"tool_use_id":"orphan"`, 1)
	g.post(messagesURL, body)
	assert.True(t, gjson.Get(g.last(), "messages.12.content.0.cache_control").Exists())
	assert.Equal(t, body, strings.ReplaceAll(g.last(), `,"cache_control":{"type":"ephemeral"}`, ""))
	assert.Empty(t, g.warnings())
}
