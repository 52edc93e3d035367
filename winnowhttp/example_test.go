package winnowhttp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/winnowhttp"
)

// provider stands in for a Chat Completions server.
func provider() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"We talked of tides."}}]}`)
	}))
}

// ask sends a chat of about 10,000 tokens, as an SDK would.
func ask(ctx context.Context, client *http.Client, server *httptest.Server) {
	var messages []map[string]string
	for i := range 41 {
		text := fmt.Sprintf("Note %d.%s", i, strings.Repeat(" The tide came in.", 50))
		messages = append(messages, map[string]string{"role": []string{"user", "assistant"}[i%2], "content": text})
	}
	body, _ := json.Marshal(map[string]any{"model": "gpt-4o", "messages": messages})
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/chat/completions", strings.NewReader(string(body)))
	resp, err := client.Do(req)
	if err != nil {
		panic(err)
	}
	_ = resp.Body.Close()
}

func ExampleTransport() {
	server := provider()
	defer server.Close()

	// Give this client to the SDK.
	client := &http.Client{Transport: &winnowhttp.Transport{
		Options: winnow.Options{Budget: 4000},
		OnReport: func(_ context.Context, r winnow.Report) {
			fmt.Println("too large:", r.Before > r.Budget, "- fits now:", r.After <= r.Budget)
		},
	}}
	ask(context.Background(), client, server)
	// Output: too large: true - fits now: true
}

func ExampleTransport_Middleware() {
	transport := &winnowhttp.Transport{Strategy: winnow.SlidingWindow{Keep: 1}}

	// An SDK makes this call when it is given option.WithMiddleware(transport.Middleware).
	req := httptest.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(`{"model":"gpt-4o","messages":[`+
		`{"role":"user","content":"Hello."},{"role":"assistant","content":"Hello."},{"role":"user","content":"When is high tide?"}]}`))
	resp, err := transport.Middleware(req, func(req *http.Request) (*http.Response, error) {
		body, err := io.ReadAll(req.Body)
		fmt.Println(string(body))
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
	})
	if err == nil {
		_ = resp.Body.Close()
	}
	// Output: {"model":"gpt-4o","messages":[{"role":"user","content":"When is high tide?"}]}
}

func ExampleSummarizer() {
	server := provider()
	defer server.Close()

	client := &http.Client{Transport: &winnowhttp.Transport{
		Strategy: &winnow.Compaction{Summarizer: winnowhttp.Summarizer("gpt-4o-mini")},
		Options:  winnow.Options{Budget: 14_000},
		OnReport: func(_ context.Context, r winnow.Report) { fmt.Println("summaries paid for:", r.Usage.Calls) },
	}}
	ask(context.Background(), client, server)
	ask(context.Background(), client, server)
	// Output:
	// summaries paid for: 1
	// summaries paid for: 0
}

func ExampleConversation() {
	server := provider()
	defer server.Close()
	client := &http.Client{Transport: &winnowhttp.Transport{}}

	conversation := &winnowhttp.Conversation{Options: winnow.Options{Budget: 4000}}
	ask(winnowhttp.NewContext(context.Background(), conversation), client, server)

	// What was left out of the request is still here for the recall tool.
	originals := conversation.Archive()
	fmt.Println(len(originals.History), originals.History[5].Text()[:25])
	// Output: 41 Note 5. The tide came in.
}
