package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/winnowhttp"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

type conversationKey struct{}

// throughTransport runs the load in this process, with no network.
func throughTransport(ctx context.Context, c config) (result, error) {
	strategy, ok := map[string]winnow.Strategy{
		"auto":       winnow.Auto{},
		"compaction": &winnow.Compaction{Summarizer: winnowhttp.Summarizer(""), Trigger: 0.95, Target: 0.6},
	}[c.strategy]
	if !ok {
		return result{}, fmt.Errorf("unknown strategy %q: want auto, compaction or none", c.strategy)
	}
	var (
		p                           = &upstream{conversations: make([]seen, c.conversations)}
		mu                          sync.Mutex
		cuts, unreported, forgotten int
	)
	transport := &winnowhttp.Transport{Strategy: strategy, Options: winnow.Options{Budget: budget}}
	transport.Base = roundTripper(func(r *http.Request) (*http.Response, error) {
		w := httptest.NewRecorder()
		p.ServeHTTP(w, r)
		return w.Result(), r.Body.Close()
	})
	transport.OnDone = func(ctx context.Context, r winnow.Report, _ error) {
		mu.Lock()
		defer mu.Unlock()
		forgotten += strings.Count(strings.Join(r.Warnings, "\n"), forgottenWarning)
		if r.Cut {
			cuts++
		} else if p.justBroke(ctx.Value(conversationKey{}).(int)) {
			unreported++
		}
	}
	naming := roundTripper(func(r *http.Request) (*http.Response, error) {
		i, _ := strconv.Atoi(r.Header.Get(conversationHeader)) // The upstream checks it.
		return transport.RoundTrip(r.WithContext(context.WithValue(r.Context(), conversationKey{}, i)))
	})

	r, err := drive(ctx, c, &http.Client{Transport: naming}, "http://127.0.0.1", p)
	r.way, r.cuts, r.unreported, r.forgotten = "transport, "+c.strategy, cuts, unreported, forgotten
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	r.heap = stats.HeapAlloc
	if c.heapProfile != "" {
		var profile bytes.Buffer
		err = errors.Join(err, pprof.WriteHeapProfile(&profile), os.WriteFile(c.heapProfile, profile.Bytes(), 0o600))
	}
	runtime.KeepAlive(transport)
	return r, err
}
