package winnowhttp

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
)

const (
	noFigures = `{"error":{"code":"context_length_exceeded","message":"Your input exceeds the context window of this model."}}`
	unbound   = `{"error":{"message":"messages.1.content.0: Invalid ` + "`signature` in `thinking`" + ` block. The block is bound to a different conversation."}}`
)

// figures are those of an overflow.
type figures struct {
	limit, prompt int
	promptOnly    bool
}

func figuresIn(body string) (figures, bool) {
	v, ok := overflowIn(readRefusal(body))
	return figures{v.limit, v.prompt, v.promptOnly}, ok
}

var wordings = map[string]figures{
	"Range of input length should be [1, 129024]":                         {129024, 0, true},
	"Your request exceeded model token limit: 262144 (requested: 291351)": {262144, 0, false},
	"Prompt too long":                                                                                                        {},
	"Prompt exceeds max length":                                                                                              {},
	"tokens in request more than max tokens allowed":                                                                         {},
	"invalid params, context window exceeds limit (2013)":                                                                    {},
	"The input (9000 tokens) is longer than the model's context length (8192 tokens).":                                       {8192, 9000, false},
	"Requested token count exceeds the model's maximum context length of 131072 tokens":                                      {131072, 0, false},
	"Input length (9000) exceeds model's maximum context length (8192).":                                                     {8192, 0, false},
	"litellm.ContextWindowExceededError: Context Window exceeded for given call":                                             {},
	"Input length 9000 exceeds the maximum allowed input length of 8192 tokens.":                                             {8192, 9000, true},
	"input length (9000 tokens) exceeds the model's maximum context length (8192 tokens)":                                    {8192, 9000, false},
	"prompt too long; exceeded max context length by 100 tokens":                                                             {},
	"However, the model's context length is only 8192 tokens":                                                                {8192, 0, false},
	"prompt token count of 9000 exceeds the limit of 8192":                                                                   {8192, 9000, true},
	"prompt is too long: 210000 tokens > 200000 maximum":                                                                     {200000, 210000, false},
	"input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000, decrease input length":                     {200000, 190000, false},
	"This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.":                    {8192, 9000, false},
	"This model's maximum context length is 8192 tokens. However, you requested 9000 tokens (8000 in the messages, 1000 in":  {8192, 8000, false},
	"Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,123 tokens.":                  {272000, 300123, true},
	"Your input exceeds the context window of this model":                                                                    {},
	"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).":                                {1048576, 1200000, false},
	"The input token count exceeds the maximum number of tokens allowed 1048576.":                                            {1048576, 0, false},
	"This endpoint's maximum context length is 131072 tokens. However, you requested about 140000 tokens":                    {131072, 0, false},
	"This model's maximum prompt length is 131072 but the request contains 140000 tokens.":                                   {131072, 140000, true},
	"Please reduce the length of the messages or completion.":                                                                {},
	"This model's maximum context length is 32768 tokens. However, you requested 768 output tokens and your prompt contains": {32768, 0, false},
	"request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it":                              {4096, 5000, false},
	"the request exceeds the available context size":                                                                         {},
	"Input is too long for requested model.":                                                                                 {},
	"too many total text bytes: 9000001 > 9000000":                                                                           {},
	"The number of tokens to keep from the initial prompt is greater than the context length":                                {},
	"the prompt is longer than the context length":                                                                           {},
	"prompt is too long: 99999999999999999999 tokens > 200000 maximum":                                                       {200000, 0, false},
}

func TestOverflowWordings(t *testing.T) {
	for text, want := range wordings {
		direct := marshal(object{"error": object{"message": text}})
		for _, body := range []string{text, direct, marshal(object{"error": object{"metadata": object{"raw": direct}}})} {
			got, ok := figuresIn(body)
			assert.True(t, ok, body)
			assert.Equal(t, want, got, body)
		}
	}
	got, ok := figuresIn(`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4096}}`)
	assert.True(t, ok)
	assert.Equal(t, figures{limit: 4096, prompt: 5000}, got)

	for _, text := range []string{
		"Too many tokens, please wait before trying again.",
		"Limit 6000 tokens per minute (TPM). Please reduce the length of the messages.",
		`{"type":"request_too_large","message":"Request exceeds the maximum allowed number of bytes."}`,
		`{"detail":[{"msg":"Field required","input":{"content":"maximum context length is 4097 tokens"}}]}`,
		"max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens",
	} {
		_, ok := figuresIn(text)
		assert.False(t, ok, text)
	}
	for host, want := range map[string]bool{"api.cerebras.ai": true, "127.0.0.1": false} {
		_, ok := overflowOf(httptest.NewRequest(http.MethodPost, "https://"+host, nil), refusal{})
		assert.Equal(t, want, ok, host)
	}
}

func TestRecordedRefusals(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testkit.Corpus(t), "requests", "rejected.jsonl"))
	require.NoError(t, err)
	for line := range strings.Lines(string(data)) {
		_, ok := figuresIn(gjson.Get(line, "error").String())
		assert.Equal(t, strings.Contains(line, "MASSIVE_TEXT"), ok, gjson.Get(line, "error").Str)
	}
}

func FuzzOverflowIn(f *testing.F) {
	for text := range wordings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, _ := overflowIn(readRefusal(text))
		require.GreaterOrEqual(t, min(v.limit, v.prompt), 0)
		ceiling := v.ceiling(1000, winnow.Options{Reserve: 100})
		require.True(t, ceiling > 0 && ceiling < 1000, ceiling)
	})
}

func TestALimitNeverRaisesABudget(t *testing.T) {
	budget := func(t *rapid.T, o winnow.Options) int {
		res, _ := winnow.ApplyStrategy(t.Context(), winnow.Truncate{}, []winnow.Message{winnow.User("hi")}, o)
		return res.Report.Budget
	}
	size := rapid.OneOf(rapid.Just(0), rapid.IntRange(2000, 500_000))
	testkit.Check(t, func(t *rapid.T) {
		o := winnow.Options{
			Model:  rapid.SampledFrom([]string{"gpt-4o", "gpt-5", "claude-haiku-4-5", "mystery"}).Draw(t, "model"),
			Window: size.Draw(t, "window"), Budget: size.Draw(t, "budget"), Reserve: size.Draw(t, "reserve") / 8,
		}
		l := limit{size.Draw(t, "stated"), size.Draw(t, "inferred")}
		before, after := budget(t, o), budget(t, l.apply(o))
		if before == 0 {
			return // The options were not valid.
		}
		require.Positive(t, after)
		require.LessOrEqual(t, after, least(before, least(l.window, l.prompt)))
	})
}

// limited is a provider that counts percent of what we do, and refuses more
// than window with a wording that may use both figures.
func limited(t *testing.T, window, percent int, wording string) handler {
	return func(w http.ResponseWriter, r *http.Request, body string) {
		n := tokens(t, body) * percent / 100
		if n > window {
			refuse(400, strings.NewReplacer("<N>", fmt.Sprint(n), "<M>", fmt.Sprint(window)).Replace(wording))(w, r, body)
			return
		}
		_, _ = fmt.Fprintf(w, `{"usage":{"prompt_tokens":%d}}`, n)
	}
}

func TestAnOverflowIsRetriedAndItsLimitRemembered(t *testing.T) {
	const both = "prompt is too long: <N> tokens > <M> maximum"
	for _, tc := range []struct {
		name, model, wording string
		percent              int
		options              winnow.Options
	}{
		{"both figures", "gpt-4o", both, 130, winnow.Options{}},
		{"a count far from ours", "gpt-4o", both, 400, winnow.Options{}},
		{"an unknown model", "mystery-7b", both, 130, winnow.Options{}},
		{"a budget that is too large", "gpt-4o", both, 130, winnow.Options{Budget: 50_000}},
		{"a reserve above the limit", "gpt-4o", both, 130, winnow.Options{Reserve: 16_000}},
		{"a limit on the prompt", "gpt-4o", "configured limit of <M> tokens. Your messages resulted in <N>", 130, winnow.Options{Reserve: 11_900}},
		{"the limit alone", "gpt-4o", "maximum context length is <M> tokens", 130, winnow.Options{}},
		{"no figures", "gpt-4o", noFigures, 130, winnow.Options{}},
		{"no figures and an unknown model", "mystery-7b", noFigures, 130, winnow.Options{}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			g := newRig(t, tc.options, limited(t, 12_000, tc.percent, tc.wording))
			for rounds := 20; rounds < 40; rounds++ {
				status, _ := g.post(chatURL, chatBody(tc.model, "Read the log.", rounds))
				require.Equal(t, http.StatusOK, status)
			}
			assert.Len(t, g.sent, 21)
			assert.Contains(t, g.warnings(), "context overflow")
		})
	}
}

func TestAtMostTwoRetriesEachWithASmallerBody(t *testing.T) {
	g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, r *http.Request, body string) {
		w.Header().Set("Request-Id", fmt.Sprint(len(body)))
		refuse(400, noFigures+strings.Repeat(" ", 2*maxErrorBytes))(w, r, body)
	})
	resp, err := g.RoundTrip(g.request(t.Context(), chatURL, chat(60)))
	require.NoError(t, err)
	assert.Equal(t, noFigures+strings.Repeat(" ", 2*maxErrorBytes), string(must(io.ReadAll(resp.Body))))
	require.NoError(t, resp.Body.Close())
	require.Len(t, g.sent, 3)
	assert.Equal(t, fmt.Sprint(len(g.last())), resp.Header.Get("Request-Id"))
	assert.Less(t, len(g.sent[1]), len(g.sent[0]))
	assert.Less(t, len(g.sent[2]), len(g.sent[1]))
}

func TestARefusalThatNoCutCuresReachesTheCaller(t *testing.T) {
	for _, tc := range []struct {
		status               int
		reply, body, warning string
	}{
		{400, noFigures, chat(0), "not sent again"},
		{400, unbound, chat(0), "a cut changes nothing"},
		{429, noFigures, chat(20), ""},
		{400, "Too many tokens, please wait", chat(20), ""},
		{413, "", chat(20), ""},
		{500, "down", chat(20), ""},
	} {
		g := newRig(t, winnow.Options{}, refuse(tc.status, tc.reply))
		status, reply := g.post(chatURL, tc.body)
		assert.Equal(t, tc.status, status)
		assert.Equal(t, tc.reply, reply)
		assert.Equal(t, []string{tc.body}, g.sent)
		assert.Contains(t, g.warnings(), tc.warning)
	}
}

func TestAGzippedRefusalIsRead(t *testing.T) {
	g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, r *http.Request, body string) {
		w.Header().Set("Content-Encoding", "gzip")
		refuse(400, string(compress("gzip", []byte(noFigures))))(w, r, body)
	})
	_, reply := g.post(chatURL, chat(60))
	assert.Len(t, g.sent, 3)
	assert.Equal(t, string(compress("gzip", []byte(noFigures))), reply)
}

func TestAnOverflowInAStreamLowersTheNextBudget(t *testing.T) {
	stream := "data: {}\n\ndata: " + noFigures + "\n\n"
	g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, _ *http.Request, _ string) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, stream)
	})
	status, reply := g.post(chatURL, chat(20))
	assert.Equal(t, http.StatusOK, status)
	assert.Equal(t, stream, reply)
	assert.Equal(t, []string{chat(20)}, g.sent)
	assert.Contains(t, g.warnings(), "next request will be smaller")

	g.post(chatURL, chat(20))
	assert.Less(t, tokens(t, g.last()), tokens(t, chat(20))*8/10)
}

func TestRefusedThinkingIsCutOnce(t *testing.T) {
	for _, model := range []string{"claude-opus-5-5", "an-alias"} {
		g := newRig(t, winnow.Options{Window: 100_000}, func(w http.ResponseWriter, r *http.Request, body string) {
			if strings.Contains(body, `"signature":"call_0"`) {
				refuse(400, unbound)(w, r, body)
			}
		})
		status, _ := g.post(messagesURL, thinkingBody(model, 3))
		assert.Equal(t, http.StatusOK, status)
		assert.NotContains(t, g.last(), "signature")

		// The cut stands, and thinking made after it stays.
		g.post(messagesURL, thinkingBody(model, 4))
		assert.Len(t, g.sent, 3)
		assert.Equal(t, 1, strings.Count(g.last(), "signature"))
	}

	g := newRig(t, winnow.Options{}, refuse(400, unbound))
	_, reply := g.post(messagesURL, thinkingBody("claude-opus-5-5", 3))
	assert.Equal(t, unbound, reply)
	assert.Len(t, g.sent, 2)
}
