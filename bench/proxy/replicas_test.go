package proxy

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/bench/provider"
	"github.com/winnow/winnow/wire"
)

// A witness is a provider that notes which requests break the prefix.
type witness struct {
	provider.Provider

	mu     sync.Mutex
	bodies []string
	breaks []int // the billed size of each

	// halfWay, if set, is called once, with the first request past the middle
	// that is no cut, before it is answered.
	halfWay func()
}

func newWitness() *witness {
	w := &witness{Provider: provider.Provider{Window: window, Steps: steps(), Scale: scale}}
	w.Accepted = w.note
	return w
}

func (w *witness) note(body []byte, billed int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(w.bodies)
	if n > 0 && w.bodies[n-1] == string(body) {
		return // a retry
	}
	w.bodies = append(w.bodies, string(body))
	switch {
	case n > 0 && !strings.HasPrefix(string(body), strings.TrimSuffix(w.bodies[n-1], "]}")):
		w.breaks = append(w.breaks, billed)
	case n >= steps()/2 && w.halfWay != nil:
		w.halfWay()
		w.halfWay = nil
	}
}

// converse runs the task in one session. Step n goes to the first of
// replicas(n) that answers.
func converse(t *testing.T, replicas func(step int) []*process) {
	t.Helper()
	request := wire.Request{
		Format: winnow.FormatAnthropic, Model: "claude-opus-5-5", Reserve: 1024,
		Tools: []winnow.Tool{{Name: provider.Tool, Schema: json.RawMessage(`{"type":"object"}`)}},
	}
	history := []winnow.Message{winnow.User(provider.Task)}
	for step := 0; ; step++ {
		body, err := request.Encode(history)
		require.NoError(t, err)
		var reply wire.Reply
		for _, p := range replicas(step) {
			reply, err = ask(t, p.url, body)
			if err == nil {
				break
			}
		}
		require.NoError(t, err)
		history = append(history, reply.Messages...)
		if reply.Stop != wire.StopCalls {
			require.Equal(t, provider.Done, reply.Text())
			return
		}
		for _, b := range reply.Messages[0].Blocks {
			if b.Kind == winnow.BlockToolCall {
				var args struct{ Page int }
				require.NoError(t, json.Unmarshal([]byte(b.Arguments), &args))
				history = append(history, winnow.ToolResult(b.CallID, provider.Page(args.Page)))
			}
		}
	}
}

func ask(t *testing.T, url string, body []byte) (wire.Reply, error) {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/v1/messages", bytes.NewReader(body))
	require.NoError(t, err)
	req.Header = http.Header{"X-Api-Key": {"made-up-key"}, "Winnow-Session": {"harbour"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return wire.Reply{}, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		return wire.Reply{}, fmt.Errorf("%s: %s: %w", resp.Status, answer, err)
	}
	return wire.DecodeReply(winnow.FormatAnthropic, answer)
}

func TestReplicasServeAlternateStepsAndOneIsKilled(t *testing.T) {
	for name, database := range map[string]string{"sqlite": filepath.Join(t.TempDir(), "winnow.db"), "postgres": os.Getenv("WINNOW_POSTGRES")} {
		t.Run(name, func(t *testing.T) {
			if database == "" {
				require.NotEqual(t, "1", os.Getenv("WINNOW_REQUIRE_POSTGRES"), "PostgreSQL is required")
				t.Skip("WINNOW_POSTGRES is not set")
			}
			t.Parallel()
			alone := newWitness()
			single := startProxy(t, serve(t, alone), "--store", database, "--namespace", rand.Text())
			converse(t, func(int) []*process { return []*process{single} })

			shared, namespace := newWitness(), rand.Text()
			upstream := serve(t, shared)
			pair := []*process{
				startProxy(t, upstream, "--store", database, "--namespace", namespace),
				startProxy(t, upstream, "--store", database, "--namespace", namespace),
			}
			// The one that is killed is in the middle of a request.
			var serving, killed int
			shared.mu.Lock()
			shared.halfWay = func() {
				killed = serving
				assert.NoError(t, pair[killed].Process.Kill())
			}
			shared.mu.Unlock()
			converse(t, func(step int) []*process {
				shared.mu.Lock()
				defer shared.mu.Unlock()
				serving = step % 2
				return []*process{pair[serving], pair[1-serving]}
			})

			last, err := pair[killed].wait()
			require.ErrorContains(t, err, "killed")
			logged := cuts(append(last, pair[1-killed].stop(t)...))
			bill := shared.Bill()
			t.Logf("%d requests, %d cuts, %d breaks of the prefix", len(shared.bodies), len(logged), len(shared.breaks))
			assert.GreaterOrEqual(t, len(logged), 2)
			assert.ElementsMatch(t, logged, shared.breaks, "the prefix breaks only at cuts")
			assert.True(t, assert.ObjectsAreEqual(alone.bodies, shared.bodies), "two replicas send what one would")
			assert.Empty(t, bill.Invalid)
			assert.Zero(t, bill.Overflows+bill.Unbound)
		})
	}
}
