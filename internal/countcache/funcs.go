package countcache

import (
	"math/rand/v2"
	"sync"
	"unsafe"

	"github.com/winnow/winnow/internal/lru"
)

// maxFuncs is how many functions keep their numbers, and so are kept alive.
const maxFuncs = 32

var funcs struct {
	sync.Mutex
	numbers lru.Cache[unsafe.Pointer, uint64]
}

// Identify returns a number for a function value that is not nil: the same for
// its copies, and another for each other function or closure.
//
// Go cannot compare functions, and reflect gives the same address for all the
// closures of one literal. A function value is a pointer to its closure, so that
// is the identity. Holding the pointer keeps any later closure from its address.
func Identify[F any](function F) uint64 {
	closure := *(*unsafe.Pointer)(unsafe.Pointer(&function))
	funcs.Lock()
	defer funcs.Unlock()
	number, ok := funcs.numbers.Get(closure)
	if !ok {
		number = rand.Uint64()
		funcs.numbers.Put(closure, number, 1)
		funcs.numbers.Trim(maxFuncs)
	}
	return number
}
