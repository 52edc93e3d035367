// Package load measures a request in what is not tokens, and chooses the media
// that leave when it is over a limit.
package load

import "unicode/utf8"

// A Unit is something that a provider or the host limits.
type Unit int

// The units. A screenshot is an image in a tool's result.
const (
	Bytes Unit = iota
	Images
	Pages
	Screenshots
	units
)

func (u Unit) String() string { return [...]string{"bytes", "images", "pages", "screenshots"}[u] }

// A Load is an amount of each unit. As a limit, an amount of zero is none.
type Load [units]int

// Plus returns the sum of two loads.
func (l Load) Plus(other Load) Load {
	for u := range l {
		l[u] += other[u]
	}
	return l
}

// Minus returns what is left of l without other.
func (l Load) Minus(other Load) Load {
	for u := range l {
		l[u] -= other[u]
	}
	return l
}

// Over returns the first unit in which l is over the limit.
func (l Load) Over(limit Load) (Unit, bool) {
	for u := range units {
		if limit[u] > 0 && l[u] > limit[u] {
			return u, true
		}
	}
	return 0, false
}

// An Item is a part of a history, with what is saved if it leaves.
type Item struct {
	Load, Saving Load

	// Needed items leave only to get under a limit, and not to get well under it.
	Needed bool
}

// Shed reports for each item, oldest first, whether it has to leave. It goes
// through the items as they arrived, and whenever a unit passes its limit, lets
// the oldest go until half of the limit is free. So a longer history repeats the
// choices of a shorter one, and they change seldom.
func Shed(items []Item, limit Load) []bool {
	leaves := make([]bool, len(items))
	var held Load
	var oldest [units]int // the first item that may still save each unit
	for newest, item := range items {
		held = held.Plus(item.Load)
		for u := range units {
			if limit[u] <= 0 || held[u] <= limit[u] {
				continue
			}
			for ; oldest[u] <= newest && held[u] > limit[u]/2; oldest[u]++ {
				if i := oldest[u]; !leaves[i] && !items[i].Needed && items[i].Saving[u] > 0 {
					leaves[i], held = true, held.Minus(items[i].Saving)
				}
			}
		}
	}
	for i, item := range items {
		for u := range units {
			if !leaves[i] && limit[u] > 0 && held[u] > limit[u] && item.Saving[u] > 0 {
				leaves[i], held = true, held.Minus(item.Saving)
			}
		}
	}
	return leaves
}

// JSONBytes returns the most that texts take inside JSON strings, as Go's
// encoder writes them.
func JSONBytes(texts ...string) int {
	n := 0
	for _, text := range texts {
		n += len(text)
		for i := range len(text) {
			n += int(escapeBytes[text[i]])
		}
	}
	return n
}

// escapeBytes has the bytes that escaping adds to each byte.
var escapeBytes = func() (added [256]uint8) {
	for c := range byte(utf8.RuneSelf) {
		switch {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			added[c] = uint8(len(`\n`) - 1)
		case c < ' ', c == '<', c == '>', c == '&':
			added[c] = uint8(len(`\u003c`) - 1)
		}
	}
	return added
}()
