package winnowhttp

import (
	"hash/maphash"
	"slices"

	"github.com/winnow/winnow"
)

const (
	// maxStepsBack is how many earlier requests are searched for what a
	// conversation has learned, and so how far it can be rewound and keep that.
	maxStepsBack = 32

	// maxReminders is how many texts at the end of a request may be left out of
	// the next, as a host's reminders are.
	maxReminders = 3

	// commonOpeningBytes is the size below which the text that opens a history
	// may well open others too, as "Hi" does.
	commonOpeningBytes = 1024
)

var seed = maphash.MakeSeed()

// A lineage ties a request to those before and after it in one conversation. It
// has hashes of parts of the history, which hold for this process only. The
// system prompt is no part of them, since it may have a clock.
type lineage struct {
	// earlier are the requests that this one may repeat or extend, newest first.
	earlier []uint64

	// own are those by which the next request may know this one. It is empty if
	// the history is too common to tell one conversation from another.
	own []uint64
}

func lineageOf(history []winnow.Message) lineage {
	_, history = winnow.SplitSystem(history)
	var (
		l        lineage
		sum      uint64
		texts    []uint64 // the sums before each text that ends the history so far
		previous = winnow.RoleAssistant
		size     int
		plain    = true // the history is the user's text alone
	)
	for _, m := range history {
		model := m.Role == winnow.RoleAssistant
		if model && previous != winnow.RoleAssistant {
			l.earlier = append(l.earlier, sum)
		}
		for i := range m.Blocks {
			b := &m.Blocks[i]
			text := !model && b.Kind == winnow.BlockText
			if text && previous != winnow.RoleAssistant {
				texts = append(texts, sum)
			} else {
				texts = texts[:0]
			}
			plain, size = plain && text, size+len(b.Text)
			sum, previous = chain(sum, m.Role, b), m.Role
		}
	}
	l.earlier = append(last(l.earlier, maxStepsBack), sum)
	slices.Reverse(l.earlier)
	switch {
	case !plain:
		l.own = append(last(texts, maxReminders), sum)
	case size >= commonOpeningBytes:
		l.own = []uint64{sum}
	}
	return l
}

func last(sums []uint64, n int) []uint64 { return sums[max(len(sums)-n, 0):] }

// chain extends the hash of a history by a block, less its cache mark.
func chain(sum uint64, role winnow.Role, b *winnow.Block) uint64 {
	type link struct {
		before                          uint64
		role                            winnow.Role
		text, id, name, arguments, data string
		media                           winnow.Media
	}
	next := link{before: sum, role: role, text: b.Text, id: b.CallID, name: b.Name, arguments: b.Arguments, data: b.Data}
	if b.Media != nil {
		next.media = *b.Media
	}
	sum = maphash.Comparable(seed, next)
	for i := range b.Content {
		sum = chain(sum, role, &b.Content[i])
	}
	return sum
}
