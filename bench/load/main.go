// Command load runs many live conversations through one winnowhttp.Transport,
// with one key and the default bounds, and then through a winnow proxy if it is
// given one. All its traffic stays in the process or on loopback.
//
//	go run ./load -conversations 5000 -proxy /path/to/winnow [-- more flags for the proxy]
//
// The conversations take turns, which is the worst order for a cache. Each goes
// on until it has been cut three times. The provider takes no time and reports
// usage. The command fails if a prefix breaks with no cut reported, a cut is
// forgotten, a summary is paid for twice or the live heap passes 512 MB.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"time"
)

const (
	budget     = 32_000 // tokens
	wantedCuts = 3
	maxSteps   = 60 // of one conversation
	maxHeap    = 512_000_000
)

type config struct {
	conversations, workers int
	model, strategy        string
	proxy, heapProfile     string
	proxyFlags             []string
	timeout                time.Duration
}

func main() {
	var c config
	flag.IntVar(&c.conversations, "conversations", 100, "live conversations")
	flag.IntVar(&c.workers, "workers", runtime.GOMAXPROCS(0), "requests under way at once")
	flag.StringVar(&c.model, "model", "gpt-5", "the model that the requests name")
	flag.StringVar(&c.strategy, "strategy", "auto", "the transport's strategy: auto, compaction to summarise at each cut, or none to run the proxy alone")
	flag.StringVar(&c.proxy, "proxy", "", "a winnow binary, to run the same load through its proxy")
	flag.StringVar(&c.heapProfile, "memprofile", "", "a file for a profile of the live heap")
	flag.DurationVar(&c.timeout, "timeout", 20*time.Minute, "the longest that all of it may take")
	flag.Parse()
	c.proxyFlags = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, c, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "load:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, c config, out io.Writer) error {
	if c.conversations < 1 || c.workers < 1 {
		return errors.New("-conversations and -workers must be at least 1")
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var ways []func(context.Context, config) (result, error)
	if c.strategy != "none" {
		ways = append(ways, throughTransport)
	}
	if c.proxy != "" {
		ways = append(ways, throughProxy)
	}
	var faults []error
	for _, way := range ways {
		r, err := way(ctx, c)
		if err != nil {
			return err
		}
		r.print(out)
		faults = append(faults, r.check())
	}
	return errors.Join(faults...)
}
