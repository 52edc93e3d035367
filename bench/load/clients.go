package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow/bench/provider"
)

// conversationHeader tells the provider whose request it has.
const conversationHeader = "X-Load-Conversation"

// pages are tool results of about 2,500 tokens, as the insides of JSON strings.
var pages = sync.OnceValue(func() []string {
	const count, parts = 101, 6
	all := make([]string, count)
	for i := range all {
		var page strings.Builder
		for j := range parts {
			page.WriteString(provider.Page(i*parts+j) + "\n")
		}
		quoted, _ := json.Marshal(page.String()) // A string never fails.
		all[i] = string(quoted[1 : len(quoted)-1])
	}
	return all
})

// writeRequest writes a conversation's request at a step. No two conversations
// have a message in common. The clients keep no history, so that the heap is
// winnow's alone.
func writeRequest(w *bytes.Buffer, model string, conversation, step int) {
	fmt.Fprintf(w, `{"model":%q,"tools":[{"type":"function","function":{"name":"read_page"}}],"messages":[`, model)
	fmt.Fprintf(w, `{"role":"system","content":"You are the clerk of a harbour."},{"role":"user","content":"Read log %d page by page."}`, conversation)
	for i := range step {
		id := fmt.Sprintf("call_%d_%d", conversation, i)
		fmt.Fprintf(w, `,{"role":"assistant","tool_calls":[{"id":%q,"type":"function","function":{"name":"read_page","arguments":"{\"page\":%d}"}}]}`, id, i)
		fmt.Fprintf(w, `,{"role":"tool","tool_call_id":%q,"content":"Log %d, leaf %d. `, id, conversation, i)
		w.WriteString(pages()[(conversation*7+i)%len(pages())])
		w.WriteString(`"}`)
	}
	w.WriteString(endOfHistory)
}

// endOfHistory is all that follows the last message of a request.
const endOfHistory = "]}"

// drive steps all the conversations in turn until each has had its cuts, and
// returns what the provider and the clients saw.
func drive(ctx context.Context, c config, client *http.Client, url string, p *upstream) (result, error) {
	r := result{conversations: c.conversations}
	start := time.Now()
	for step := 0; p.fewestBreaks() < wantedCuts; step++ {
		if step == maxSteps {
			return r, fmt.Errorf("a conversation had fewer than %d cuts in %d steps", wantedCuts, maxSteps)
		}
		var (
			next    atomic.Int64
			workers sync.WaitGroup
			errs    = make([]error, c.workers)
			added   = make([]time.Duration, c.conversations)
		)
		for w := range c.workers {
			workers.Go(func() {
				for i := int(next.Add(1)) - 1; i < c.conversations && errs[w] == nil; i = int(next.Add(1)) - 1 {
					var body bytes.Buffer
					writeRequest(&body, c.model, i, step)
					began := time.Now()
					errs[w] = post(ctx, client, url, i, &body)
					added[i] = time.Since(began) - p.takeTime(i)
				}
			})
		}
		workers.Wait()
		if err := errors.Join(errs...); err != nil {
			return r, fmt.Errorf("step %d: %w", step, err)
		}
		r.added = append(r.added, added...)
	}
	r.elapsed = time.Since(start)
	r.breaks, r.summaries, r.paidTwice = p.totals()
	return r, nil
}

func post(ctx context.Context, client *http.Client, url string, conversation int, body *bytes.Buffer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/chat/completions", body)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer made-up-key")
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(conversationHeader, strconv.Itoa(conversation))
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %s", resp.StatusCode, reply)
	}
	return errors.Join(err, resp.Body.Close())
}
