package winnowhttp

import (
	"cmp"

	"github.com/winnow/winnow"
)

const (
	// cutShare is the most of a refused prompt that is allowed from then on,
	// when the error does not say by how much it was too large.
	cutShare = 0.8

	// safeShare is the part of a provider's limit that a budget may use, since
	// counts are estimates.
	safeShare = 0.95
)

// A limit is what overflows have taught. A field is 0 until one has.
type limit struct {
	window int // as the provider stated it
	prompt int // as it stated it, or as inferred from a refused prompt
}

// least returns the lower of two limits, of which 0 is none.
func least(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func (l limit) and(other limit) limit {
	return limit{least(l.window, other.window), least(l.prompt, other.prompt)}
}

// apply lowers the options to the limit. Without a budget it lowers the window,
// so that a strategy keeps its own idea of how much of one to use.
func (l limit) apply(o winnow.Options) winnow.Options {
	if o.Budget > 0 {
		if l.window > 0 {
			o.Budget = min(o.Budget, share(l.window-reserveIn(l.window, o), safeShare))
		}
		o.Budget = least(o.Budget, l.prompt)
		return o
	}
	lower := func(prompt, reserve int) {
		if w, r := room(o); w == 0 || prompt < w-r {
			o.Window, o.Reserve = prompt+reserve, reserve
		}
	}
	if l.window > 0 {
		reserve := reserveIn(l.window, o)
		lower(l.window-reserve, reserve)
	}
	if l.prompt > 0 {
		_, reserve := room(o)
		lower(l.prompt, max(reserve, 1))
	}
	return o
}

// reserveIn returns the reply's part of a window that a provider stated.
func reserveIn(window int, o winnow.Options) int {
	o.Window = window
	if o.Reserve >= window {
		o.Reserve = 0 // The limit was on the prompt alone, or nothing can help.
	}
	_, reserve := room(o)
	return reserve
}

// room returns the window, or 0 if it is not known, and the reply's part of it.
func room(o winnow.Options) (window, reserve int) {
	o.Budget = max(o.Budget, 1) // With a budget, an unknown window is no error.
	resolved, _ := o.Resolved() // Any other error is met again when the history is fitted.
	return resolved.Window, resolved.Reserve
}

// stated returns the limit that the provider stated, if any.
func (v overflow) stated() limit {
	if v.promptOnly {
		return limit{prompt: share(v.limit, safeShare)}
	}
	return limit{window: v.limit}
}

// ceiling returns the largest prompt worth trying, by our count, after one of
// that many tokens met the overflow.
func (v overflow) ceiling(tokens int, o winnow.Options) int {
	if v.limit == 0 || v.prompt == 0 {
		return share(tokens, cutShare)
	}
	allowed := v.limit
	if !v.promptOnly {
		allowed -= reserveIn(v.limit, o)
	}
	return share(tokens, min(float64(allowed)/float64(v.prompt), safeShare))
}

func share(tokens int, part float64) int { return max(int(float64(tokens)*part), 1) }
