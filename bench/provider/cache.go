package provider

const (
	// minCached is the shortest prefix that is cached.
	minCached = 1024

	// lookBack is how many blocks are searched for an entry, the marked one included.
	lookBack = 20
)

type usage struct {
	prompt, read, written int
}

// useCache returns the tokens that a prompt reads from the cache and writes to
// it. An explicit cache, like Anthropic's, has entries only where a request had
// a mark, and finds them only a short way before a mark. Otherwise every prefix
// is an entry.
func useCache(cached map[digest]bool, prefixes []prefix, explicit bool) (read, written int) {
	var ends []int
	for i, p := range prefixes {
		if p.tokens >= minCached && (p.marked || !explicit) {
			ends = append(ends, i)
		}
	}
	for _, end := range ends {
		for _, p := range prefixes[max(end+1-lookBack, 0) : end+1] {
			if cached[p.digest] {
				read = max(read, p.tokens)
			}
		}
	}
	for _, end := range ends {
		cached[prefixes[end].digest] = true
		written = max(prefixes[end].tokens-read, 0)
	}
	return read, written
}
