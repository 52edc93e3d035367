// Package batches works through a list in small batches, and turns to all cores
// only once the work has proved to be heavy.
package batches

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// leastBatches is how many batches the cores share at least, so that a few large
// items do not fall to one core.
const leastBatches = 256

// Run calls work for ranges of at most size items that together cover n. The
// first ranges are short and run in turn. From when heavy returns true, they run
// at once.
func Run(n, size int, work func(lo, hi int), heavy func() bool) {
	for lo, step := 0, 1; lo < n; lo, step = lo+step, min(step+1, size) {
		if heavy() {
			share(lo, n, min(1+(n-lo)/leastBatches, size), work)
			return
		}
		work(lo, min(lo+step, n))
	}
}

func share(from, n, size int, work func(lo, hi int)) {
	var taken atomic.Int64
	worker := func() {
		for {
			lo := from + int(taken.Add(int64(size))) - size
			if lo >= n {
				return
			}
			work(lo, min(lo+size, n))
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n-from) - 1 {
		workers.Go(worker)
	}
	worker()
	workers.Wait()
}
