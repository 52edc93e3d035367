package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// forgottenWarning is a part of the warning about a cut that was lost.
const forgottenWarning = "cut was forgotten"

// A result is one run of the load.
type result struct {
	way           string
	conversations int
	elapsed       time.Duration
	added         []time.Duration // each request's time, less the upstream's

	breaks, unreported   int // of a prefix; and those with no cut reported
	cuts, forgotten      int // as reported
	summaries, paidTwice int

	heap     uint64 // live after the last step, or 0 if it cannot be known
	resident string // the proxy's peak, as the system gives it
}

func (r result) print(w io.Writer) {
	slices.Sort(r.added)
	percentile := func(p int) time.Duration { return r.added[len(r.added)*p/100].Round(10 * time.Microsecond) }
	_, _ = fmt.Fprintf(w, "%s: %d conversations, %d requests in %v\n", r.way, r.conversations, len(r.added), r.elapsed.Round(time.Millisecond))
	row := func(name string, value any) { _, _ = fmt.Fprintf(w, "  %-32s %v\n", name, value) }
	row("requests a second", int(float64(len(r.added))/r.elapsed.Seconds()))
	row("added latency, median", percentile(50))
	row("added latency, 99th percentile", percentile(99))
	row("cuts reported", r.cuts)
	row("prefix breaks", r.breaks)
	row("of them with no cut reported", r.unreported)
	row("cuts forgotten", r.forgotten)
	row("summaries", r.summaries)
	row("of them paid for twice", r.paidTwice)
	if r.heap > 0 {
		row("live heap, MB", r.heap/1_000_000)
	}
	if r.resident != "" {
		row("peak resident memory", r.resident)
	}
}

// check returns an error for each target that was missed.
func (r result) check() error {
	var faults []error
	for _, target := range []struct {
		missed bool
		fault  string
	}{
		{r.unreported > 0, "prefixes broke with no cut reported"},
		{r.forgotten > 0, "cuts were forgotten"},
		{r.paidTwice > 0, "summaries were paid for twice"},
		{r.heap > maxHeap, "the live heap is too large"},
	} {
		if target.missed {
			faults = append(faults, fmt.Errorf("%s: %s", r.way, target.fault))
		}
	}
	return errors.Join(faults...)
}
