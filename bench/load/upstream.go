package main

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// bytesPerToken is how the upstream counts.
const bytesPerToken = 4

var seed = maphash.MakeSeed()

// upstream is a provider that does as little as it can: it notes whether each
// request extends the last, and bills by the byte.
type upstream struct {
	mu            sync.Mutex
	conversations []seen
}

// seen is what the upstream knows of one conversation.
type seen struct {
	length    int    // of its last request, up to the end of the last message
	sum       uint64 // of those bytes
	broke     bool   // that request did not extend the one before
	breaks    int
	summaries []uint64 // a hash of each request for one
	spent     time.Duration
}

func (p *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	i, err := strconv.Atoi(r.Header.Get(conversationHeader))
	if err != nil || i < 0 || i >= len(p.conversations) {
		http.Error(w, "no such conversation", http.StatusBadRequest)
		return
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(r.Body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	body := bytes.TrimSuffix(buffer.Bytes(), []byte(endOfHistory))
	sum := maphash.Bytes(seed, body)

	p.mu.Lock()
	c := &p.conversations[i]
	if bytes.Contains(body, []byte(`"tools"`)) {
		c.broke = c.length > 0 && (c.length > len(body) || maphash.Bytes(seed, body[:c.length]) != c.sum)
		if c.broke {
			c.breaks++
		}
		c.length, c.sum = len(body), sum
	} else {
		c.summaries = append(c.summaries, sum)
	}
	c.spent += time.Since(start)
	p.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"choices":[{"finish_reason":"stop","message":{"content":"Log %d holds nothing unusual in %x."}}],"usage":{"prompt_tokens":%d}}`,
		i, sum, len(body)/bytesPerToken)
}

// takeTime returns the time spent on a conversation since it was last asked.
func (p *upstream) takeTime(i int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	spent := p.conversations[i].spent
	p.conversations[i].spent = 0
	return spent
}

func (p *upstream) justBroke(i int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conversations[i].broke
}

func (p *upstream) fewestBreaks() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.MinFunc(p.conversations, func(a, b seen) int { return a.breaks - b.breaks }).breaks
}

func (p *upstream) totals() (breaks, summaries, paidTwice int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conversations {
		breaks += c.breaks
		summaries += len(c.summaries)
		paidTwice += len(c.summaries) - len(slices.Compact(slices.Sorted(slices.Values(c.summaries))))
	}
	return breaks, summaries, paidTwice
}
