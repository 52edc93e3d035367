package names

import (
	"strings"
	"sync"
)

// A Set holds names and lines. Each cut fills several with thousands, so their
// memory is reused.
type Set struct{ has map[string]struct{} }

var sets = sync.Pool{New: func() any { return &Set{map[string]struct{}{}} }}

// NewSet returns an empty set, to be released after use.
func NewSet() *Set { return sets.Get().(*Set) }

// Release empties the set and gives it up.
func (s *Set) Release() {
	// Emptying a map takes as long as it was ever large.
	if len(s.has) <= 1<<16 {
		clear(s.has)
		sets.Put(s)
	}
}

// Put adds a name or a line, and reports whether it is new.
func (s *Set) Put(item string) bool {
	before := len(s.has)
	s.has[item] = struct{}{}
	return len(s.has) > before
}

// Has reports whether a name or a line was added.
func (s *Set) Has(item string) bool {
	_, ok := s.has[item]
	return ok
}

// Show adds the names in text, and the parts of each that a reader can take
// from it: the file of a path, say, and its directory.
func (s *Set) Show(text string) {
	for name := range In(text) {
		if !s.Put(name) {
			continue
		}
		for i := range len(name) {
			if name[i] == '/' || name[i] == '.' {
				s.Put(name[:i])
				s.Put(name[i+1:])
			}
		}
	}
}

// Shows reports whether a reader can take name from what was shown.
func (s *Set) Shows(name string) bool { return s.Has(name) || s.Has(strings.TrimLeft(name, "./")) }
