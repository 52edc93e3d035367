package proxy

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/bench/provider"
)

// runAgent runs a loop of agent.js against a base URL, and returns all that it printed.
func runAgent(t *testing.T, client, url string) (string, error) {
	t.Helper()
	pages := make([]string, 2*steps()+2)
	for n := range pages {
		pages[n] = provider.Page(n)
	}
	script, err := json.Marshal(map[string]any{"task": provider.Task, "tool": provider.Tool, "pages": pages})
	require.NoError(t, err)

	node := exec.CommandContext(t.Context(), "node", "agent.js", client, url)
	node.Stdin = bytes.NewReader(script)
	node.Env = []string{"HOME=" + t.TempDir()} // so that it finds no key, address or proxy of the machine's
	out, err := node.CombinedOutput()
	return string(out), err
}

func TestTheOfficialNodeClientsFinishAStreamedLoop(t *testing.T) {
	_, noNode := exec.LookPath("node")
	_, noClients := os.Stat("node_modules")
	if noNode != nil || noClients != nil {
		require.Empty(t, os.Getenv("WINNOW_REQUIRE_NODE"), "Node.js and the clients are required")
		t.Skip(`this needs Node.js, and "npm install" in bench/proxy`)
	}
	for _, client := range []string{"messages", "chat", "responses"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			direct := &provider.Provider{Window: window, Steps: steps(), Scale: scale}
			out, err := runAgent(t, client, serve(t, direct))
			require.Error(t, err, "without the proxy")
			require.Equal(t, 1, direct.Bill().Overflows, out)

			upstream := &provider.Provider{Window: window, Steps: steps(), Scale: scale}
			p := startProxy(t, serve(t, upstream), "--cache")
			out, err = runAgent(t, client, p.url)
			require.NoError(t, err, out)
			assert.Equal(t, provider.Done, out)

			bill, made := upstream.Bill(), cuts(p.stop(t))
			cached := float64(bill.CacheRead) / float64(bill.Prompt)
			t.Logf("%d requests, %d cuts, %.1f%% read from the cache", bill.Requests, len(made), 100*cached)
			assert.Equal(t, steps()+1, bill.Requests)
			assert.Empty(t, bill.Invalid)
			assert.Zero(t, bill.Overflows+bill.Unbound)
			assert.NotEmpty(t, made)
			assert.Greater(t, cached, 0.85)
		})
	}
}
