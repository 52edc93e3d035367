package winnowhttp

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/winnow/winnow"
)

const (
	// linger is how long a summary that nobody waits for goes on. The SDKs wait
	// at most eight seconds before they retry a request that timed out.
	linger = 10 * time.Second

	// maxFinished is how many summaries are kept for a retry that comes after
	// they have ended.
	maxFinished = 256
)

// flights lets equal requests for a summary share one call, which outlives the
// request that began it. The zero value is ready.
type flights struct {
	mu       sync.Mutex
	running  map[digest]*flight
	finished *simplelru.LRU[digest, *flight]
}

type flight struct {
	cancel  context.CancelFunc
	done    chan struct{}
	summary winnow.Summary
	err     error

	waiters int
	timer   *time.Timer // runs while there are no waiters
}

// join returns the result of call, or of an equal call that is running or has
// lately succeeded. Only the first to get a result is told of its cost. If ctx
// ends first and nobody else waits, the call lingers if mayRetry says so.
func (g *flights) join(ctx context.Context, key digest, mayRetry func() bool, call func(context.Context) (winnow.Summary, error)) (winnow.Summary, error) {
	if err := ctx.Err(); err != nil {
		return winnow.Summary{}, err
	}
	f := g.board(ctx, key, call)
	select {
	case <-f.done:
	case <-ctx.Done():
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	f.waiters--
	if ctx.Err() == nil {
		summary := f.summary
		f.summary.Usage = winnow.Usage{}
		return summary, f.err
	}
	if !mayRetry() {
		g.abandon(key, f)
	}
	if f.waiters == 0 && g.running[key] == f {
		f.timer = time.AfterFunc(linger, func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.abandon(key, f)
		})
	}
	return winnow.Summary{}, ctx.Err()
}

func (g *flights) board(ctx context.Context, key digest, call func(context.Context) (winnow.Summary, error)) *flight {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.running == nil {
		g.running = map[digest]*flight{}
		g.finished, _ = simplelru.NewLRU[digest, *flight](maxFinished, nil) // It fails only for a size that is not positive.
	}
	f, ok := g.running[key]
	if !ok {
		f, ok = g.finished.Get(key)
	}
	if !ok {
		f = &flight{done: make(chan struct{})}
		ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		g.running[key] = f
		go g.fly(ctx, key, f, call)
	}
	f.waiters++
	f.stopTimer()
	return f
}

func (g *flights) fly(ctx context.Context, key digest, f *flight, call func(context.Context) (winnow.Summary, error)) {
	summary, err := call(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	f.cancel()
	f.stopTimer()
	f.summary, f.err, f.cancel = summary, err, nil // The context holds the whole request.
	if g.running[key] == f {
		delete(g.running, key)
	}
	if err == nil {
		g.finished.Add(key, f)
	}
	close(f.done)
}

func (f *flight) stopTimer() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

// abandon cancels a flight if it is running and nobody waits for it.
func (g *flights) abandon(key digest, f *flight) {
	if f.waiters == 0 && g.running[key] == f {
		delete(g.running, key)
		f.cancel()
	}
}

func (g *flights) abandonIdle() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for key, f := range g.running {
		g.abandon(key, f)
	}
}
