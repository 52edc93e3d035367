package winnowhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/llm"
	"github.com/winnow/winnow/store"
)

func TestAConversationsOptionsOverrideTheTransports(t *testing.T) {
	g := newRig(t, winnow.Options{Budget: 3000}, accept)
	ctx := NewContext(t.Context(), &Conversation{Options: winnow.Options{Budget: 50_000}})
	g.do(g.request(ctx, chatURL, chat(20)))
	assert.Equal(t, chat(20), g.last())

	for _, c := range []*Conversation{nil, {Options: winnow.Options{Strict: true}}} {
		g.do(g.request(NewContext(ctx, c), chatURL, chat(20)))
		assert.LessOrEqual(t, tokens(t, g.last()), 3000)
	}
}

func TestEveryPointerRecallsItsOriginal(t *testing.T) {
	g := newRig(t, winnow.Options{Budget: 8000}, accept)
	g.Strategy = winnow.Evict{}
	var c, other Conversation
	g.do(g.request(NewContext(t.Context(), &c), chatURL, chat(20)))
	g.do(g.request(NewContext(t.Context(), &other), chatURL, chat(0)))

	var pages []string
	for i := range 20 {
		pages = append(pages, page(i))
	}
	refs := regexp.MustCompile(`\b[0-9a-f]{12}\b`).FindAllString(g.sent[0], -1)
	require.NotEmpty(t, refs)
	for _, ref := range refs {
		text, err := c.Archive().Recall(ref)
		require.NoError(t, err)
		assert.Contains(t, pages, text)
		_, err = other.Archive().Recall(ref)
		assert.ErrorIs(t, err, winnow.ErrNotFound)
	}
}

// flakyRecord fails its writes while err is set.
type flakyRecord struct {
	store.InMemory
	err error
}

func (r *flakyRecord) Write(ctx context.Context, w store.Write) (store.Head, error) {
	if r.err != nil {
		return store.Head{}, r.err
	}
	return r.InMemory.Write(ctx, w)
}

func open(t *testing.T, record store.Record) (context.Context, *store.Session) {
	session, err := store.Open(t.Context(), record, store.Key{Namespace: "n", User: "u", ID: "s"})
	require.NoError(t, err)
	return NewContext(t.Context(), &Conversation{Session: session}), session
}

func TestOriginalsAreRecordedBeforeAnythingIsSent(t *testing.T) {
	for _, opts := range []winnow.Options{{Budget: 3000}, {Budget: 5}, {Model: "mystery-7b"}} {
		var record store.InMemory
		g := newRig(t, opts, func(http.ResponseWriter, *http.Request, string) {
			_, session := open(t, &record)
			history := must(session.History(t.Context()))
			require.Len(t, history, 42)
			assert.Equal(t, page(0), history[3].Text())
		})
		ctx, _ := open(t, &record)
		g.do(g.request(ctx, chatURL, chat(20)))
		assert.Len(t, g.sent, 1)
	}
}

func TestAStoreThatFailsIsAnError(t *testing.T) {
	for _, opts := range []winnow.Options{{Budget: 3000}, {}, {Model: "mystery-7b"}} {
		record := &flakyRecord{err: errors.New("disk full")}
		g := newRig(t, opts, accept)
		ctx, _ := open(t, record)
		require.ErrorIs(t, g.fail(g.request(ctx, chatURL, chat(20))), record.err)
		assert.Empty(t, g.sent)
	}
}

func TestUsageThatCannotBeStoredIsAWarning(t *testing.T) {
	record := &flakyRecord{}
	g := newRig(t, winnow.Options{}, func(w http.ResponseWriter, r *http.Request, body string) {
		record.err = errors.New("disk full")
		limited(t, 1e6, 130, "")(w, r, body)
	})
	ctx, _ := open(t, record)
	status, _ := g.do(g.request(ctx, chatURL, chat(20)))
	assert.Equal(t, http.StatusOK, status)
	assert.Contains(t, g.warnings(), "disk full")
}

func TestASessionsSummarySurvivesARestart(t *testing.T) {
	var (
		record    store.InMemory
		views     []string
		summaries int
	)
	for range 2 {
		g := summarizing(t, "", func(w http.ResponseWriter, _ *http.Request, _ string) {
			summaries++
			_, _ = io.WriteString(w, summaryReply)
		})
		ctx, _ := open(t, &record)
		g.do(g.request(ctx, chatURL, chat(12)))
		views = append(views, g.last())
	}
	assert.Equal(t, 1, summaries)
	assert.Equal(t, views[0], views[1])
}

// The summary's request has the conversation's context, but is no part of it.
func TestTheHostsSummarizerMayShareTheTransport(t *testing.T) {
	g := summarizing(t, "", refuse(http.StatusOK, summaryReply))
	client := llm.Client{BaseURL: "http://127.0.0.1/v1", Model: "gpt-4o", HTTPClient: &http.Client{Transport: g.Transport}}
	g.Strategy = &winnow.Compaction{Summarizer: client.Summarize}
	ctx, session := open(t, &store.InMemory{})
	g.do(g.request(ctx, chatURL, chat(12)))
	assert.Contains(t, g.last(), "Tides so far.")
	assert.Empty(t, must(session.Branches(t.Context())))
}

func TestWhatIsRememberedIsBounded(t *testing.T) {
	var a accounts
	for i := range maxEntries + 10 {
		key := hash(fmt.Sprint(i))
		a.state(key)
		a.lower(key, limit{window: 1})
	}
	assert.Equal(t, maxEntries, a.states.Len())
	assert.Equal(t, maxEntries, a.limits.Len())

	g := newRig(t, winnow.Options{Budget: 3000}, accept)
	for i := range 10 {
		g.post(fmt.Sprint(chatURL, "?key=", i), chat(20))
	}
	total := g.accounts.bytes
	require.Positive(t, total)
	g.accounts.resize(digest{}, total/2)
	assert.LessOrEqual(t, g.accounts.bytes, total/2)
	assert.Equal(t, 5, g.accounts.states.Len())
}
