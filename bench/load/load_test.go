package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASmallLoadMeetsItsTargets(t *testing.T) {
	for _, strategy := range []string{"auto", "compaction"} {
		r, err := throughTransport(t.Context(), config{conversations: 4, workers: 2, model: "gpt-5", strategy: strategy})
		require.NoError(t, err)
		require.NoError(t, r.check())
		assert.GreaterOrEqual(t, r.breaks, 4*wantedCuts)
		assert.Equal(t, r.breaks, r.cuts)
		assert.Equal(t, strategy == "compaction", r.summaries > 0)
	}
}

func TestTheUpstreamNoticesBreaksAndRepeats(t *testing.T) {
	p := &upstream{conversations: make([]seen, 1)}
	send := func(body io.Reader) {
		req := httptest.NewRequest(http.MethodPost, "/", body)
		req.Header.Set(conversationHeader, "0")
		p.ServeHTTP(httptest.NewRecorder(), req)
	}
	for step, conversation := range []int{0, 0, 1, 1} {
		var body bytes.Buffer
		writeRequest(&body, "m", conversation, step)
		send(&body)
		assert.Equal(t, step == 2, p.justBroke(0))
	}
	for _, summary := range []string{"a", "b", "a"} {
		send(strings.NewReader(summary))
	}
	breaks, summaries, paidTwice := p.totals()
	assert.Equal(t, []int{1, 3, 1}, []int{breaks, summaries, paidTwice})
}

func TestTheLoadStopsAtItsTimeout(t *testing.T) {
	c := config{conversations: 1000, workers: 1, model: "gpt-5", strategy: "auto", timeout: time.Millisecond}
	assert.ErrorContains(t, run(t.Context(), c, io.Discard), "deadline")
}
