package llm_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow/llm"
)

func TestEmbedBatchesAndKeepsTheOrder(t *testing.T) {
	var requests atomic.Int32
	url := serve(t, func(w http.ResponseWriter, r *http.Request, body string) {
		requests.Add(1)
		assert.Equal(t, "/v1/embeddings", r.URL.Path)
		assert.Equal(t, "Bearer key-1", r.Header.Get("Authorization"))
		var items []string
		for i, text := range slices.Backward(gjson.Get(body, "input").Array()) {
			items = append(items, fmt.Sprintf(`{"index":%d,"embedding":[%s]}`, i, text.Str))
		}
		_, _ = fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
	})
	client := llm.Client{BaseURL: url + "/v1", Model: "m", APIKey: "key-1", Batch: 2}
	got, err := client.Embed(t.Context(), []string{"1", "2", "3", "4", "5"})
	require.NoError(t, err)
	assert.Equal(t, [][]float32{{1}, {2}, {3}, {4}, {5}}, got)

	got, err = client.Embed(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, got)
	assert.EqualValues(t, 3, requests.Load())
}

func TestEmbedRefusesAMalformedReply(t *testing.T) {
	for want, data := range map[string]string{
		"1 vectors for 2 texts": `{"embedding":[1]}`,
		"index 0 is repeated":   `{"index":0,"embedding":[1]},{"index":0,"embedding":[2]}`,
		"index 2 is":            `{"index":0,"embedding":[1]},{"index":2,"embedding":[2]}`,
		"vector 1 is empty":     `{"embedding":[1]},{"embedding":[]}`,
		"has 2 dimensions":      `{"embedding":[1]},{"embedding":[1,2]}`,
		"reading the reply":     `{"embedding":"AAAA"},{"embedding":"AAAA"}`,
	} {
		server := answering(`{"data":[` + data + `]}`)
		got, err := llm.Client{BaseURL: server.URL, Model: "m"}.Embed(t.Context(), []string{"a", "b"})
		server.Close()
		require.ErrorContains(t, err, want)
		assert.Nil(t, got)
	}
}
