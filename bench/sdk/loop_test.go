package sdk

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/winnowhttp"
	"github.com/winnow/winnow/wire"
)

const (
	steps  = 200
	window = 32_000

	// excess is the least by which the provider counts above winnow's estimate.
	excess = 1.3
)

// TestMain empties the environment, so that no SDK finds a key, an address or
// a proxy of the machine's.
func TestMain(m *testing.M) {
	os.Clearenv()
	os.Exit(m.Run())
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// restarting sends the first n requests through one transport, and the rest
// through another that knows nothing of them.
func restarting(n int, start func() http.RoundTripper) http.RoundTripper {
	current, requests := start(), 0
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if requests++; requests == n+1 {
			current = start()
		}
		return current.RoundTrip(r)
	})
}

func quiet(context.Context, winnow.Report) {}

// A meter compares the provider's bills with winnow's uncorrected estimates.
type meter struct {
	t      *testing.T
	format winnow.Format
	model  string

	mu                sync.Mutex
	billed, estimated int
}

func (m *meter) add(body []byte, billed int) {
	req, err := wire.Decode(m.format, body)
	if !assert.NoError(m.t, err) {
		return
	}
	estimated, _, err := winnow.Count(req.Messages, req.Options(winnow.Options{Model: m.model}))
	assert.NoError(m.t, err)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.billed += billed
	m.estimated += estimated
}

func (m *meter) ratio() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.billed) / float64(m.estimated)
}

var clients = []struct {
	name   string
	format winnow.Format
	model  string
	run    agent
}{
	{"anthropic-sdk-go", winnow.FormatAnthropic, "claude-opus-5-5", anthropicAgent},
	{"openai-go-chat", winnow.FormatOpenAIChat, "gpt-5", chatAgent},
	{"openai-go-responses", winnow.FormatOpenAIResponses, "gpt-5", responsesAgent},
	{"genai", winnow.FormatGemini, "gemini-3-pro-preview", geminiAgent},
	{"eino", winnow.FormatOpenAIChat, "gpt-5", einoAgent},
}

// The transport is told nothing: the window is far below the model's, and it
// has to learn that, and the provider's way of counting, twice.
func TestLoops(t *testing.T) {
	for _, c := range clients {
		// A short run finds the scale that puts the provider's count there, with
		// some to spare, since the two tokenizers drift apart as pointers pile up.
		sample := &meter{t: t, format: c.format, model: c.model}
		fitting := &winnowhttp.Transport{Options: winnow.Options{Budget: 6000}}
		_, err := c.run(t.Context(), fitting, serve(t, &provider.Provider{Window: window, Steps: 25, Accepted: sample.add}), false)
		require.NoError(t, err)
		scale := (excess + 0.08) / sample.ratio()

		for mode, stream := range map[string]bool{"plain": false, "streamed": true} {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				p := &provider.Provider{Window: window, Steps: steps, Scale: scale}
				_, err := c.run(t.Context(), http.DefaultTransport, serve(t, p), stream)
				require.Error(t, err, "without the transport")
				require.Positive(t, p.Bill().Overflows)
				failedAt := p.Bill().Requests + 1

				counts := &meter{t: t, format: c.format, model: c.model}
				p = &provider.Provider{Window: window, Steps: steps, Scale: scale, Accepted: counts.add}
				transport := restarting(steps/2, func() http.RoundTripper { return &winnowhttp.Transport{OnReport: quiet} })
				last, err := c.run(t.Context(), transport, serve(t, p), stream)
				require.NoError(t, err)
				assert.Equal(t, provider.Done, last)

				bill := p.Bill()
				cached := float64(bill.CacheRead) / float64(bill.Prompt)
				t.Logf("cache reads %.1f%%, billed/estimated %.2f, overflows %d, thinking refusals %d; without winnow it fails at step %d",
					100*cached, counts.ratio(), bill.Overflows, bill.Unbound, failedAt)
				assert.Equal(t, steps+1, bill.Requests)
				assert.Empty(t, bill.Invalid)
				assert.GreaterOrEqual(t, cached, 0.8)
				assert.GreaterOrEqual(t, counts.ratio(), excess)
				assert.Equal(t, 2, bill.Overflows, "one for each transport")
				assert.LessOrEqual(t, bill.Unbound, 1, "at most at the restart")
			})
		}
	}
}

// With the window stated, nothing overflows at a restart. But the new transport
// has not learned how the provider counts, so it replays other cuts than were
// made, and the provider refuses the thinking.
func TestARestartThatMovesCutsIsMended(t *testing.T) {
	t.Parallel()
	p := &provider.Provider{Window: window, Steps: 120, Scale: 1.6}
	transport := restarting(90, func() http.RoundTripper {
		return &winnowhttp.Transport{Options: winnow.Options{Window: window}, OnReport: quiet}
	})
	last, err := anthropicAgent(t.Context(), transport, serve(t, p), true)
	require.NoError(t, err)
	assert.Equal(t, provider.Done, last)
	assert.Equal(t, 1, p.Bill().Unbound)
	assert.Zero(t, p.Bill().Overflows)
	assert.Empty(t, p.Bill().Invalid)
}

func TestConcurrentConversations(t *testing.T) {
	t.Parallel()
	transport := &winnowhttp.Transport{Options: winnow.Options{Window: 6000}, OnReport: quiet}
	p := &provider.Provider{Window: 6000, Steps: 20, Scale: 1.4}
	url := serve(t, p)
	var group sync.WaitGroup
	for i := range 100 {
		group.Go(func() {
			c := clients[i%len(clients)]
			last, err := c.run(t.Context(), transport, url, i%2 == 0)
			assert.NoError(t, err, c.name)
			assert.Equal(t, provider.Done, last, fmt.Sprint(c.name, i))
		})
	}
	group.Wait()
	assert.Empty(t, p.Bill().Invalid)
	assert.Equal(t, 100*21, p.Bill().Requests)
}
