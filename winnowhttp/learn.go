package winnowhttp

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

// observeTimeout is how long the end of a reply waits for a session's store.
const observeTimeout = 5 * time.Second

// observe corrects later estimates by the provider's count of an attempt.
func (x *exchange) observe(a *attempt, tokens int) {
	if a.unfit != nil || tokens == 0 {
		return
	}
	session := x.conversation.Session
	if session == nil {
		a.options.State.Observe(a.Report, tokens)
		return
	}
	// SDKs cancel the context as they close the body.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(x.ctx), observeTimeout)
	defer cancel()
	if err := session.Observe(ctx, a.Report, tokens); err != nil && !errors.Is(err, store.ErrConflict) {
		x.warn("the reply's usage was not stored: " + err.Error())
	}
}

// learn remembers the limit that an attempt met, and returns the limit for a
// retry.
func (x *exchange) learn(a *attempt, v overflow, retrying bool) limit {
	tokens := a.Report.After
	if a.unfit != nil {
		// Options that cannot be counted with cannot be retried with either.
		var err error
		if tokens, _, err = winnow.Count(a.Messages, a.options); err != nil {
			return limit{}
		}
	}
	ceiling := limit{prompt: v.ceiling(tokens, a.options)}
	accounts := &x.transport.accounts
	if v.limit > 0 {
		accounts.lower(x.account, v.stated())
	}
	switch {
	case v.limit > 0 && retrying && believed(a, v.prompt):
		// The two figures say it all: the window, and how far off our count is.
	case v.limit > 0 || a.hasUnknownSize():
		// This conversation may be far larger than we counted, and the others
		// must not be cut down to that count.
		accounts.lower(x.thread, ceiling)
	default:
		accounts.lower(x.replies, ceiling)
	}
	return ceiling
}

// believed reports whether a state would correct its estimates by this count of
// an attempt or, if that was not fitted, can be expected to by the retry's.
func believed(a *attempt, tokens int) bool {
	return tokens > 0 && (a.unfit != nil || new(winnow.State).Observe(a.Report, tokens))
}

// overflowedInReply deals with an overflow that only the caller can retry.
func (x *exchange) overflowedInReply(a *attempt, v overflow) {
	x.learn(a, v, false)
	x.warn(v.String() + " after it had begun its reply, so the next request will be smaller")
}

// hasUnknownSize reports whether the prompt holds, or may come to hold, more
// than the body shows.
func (a *attempt) hasUnknownSize() bool {
	for _, m := range a.Messages {
		for _, b := range m.Blocks {
			if b.Kind == winnow.BlockMedia || b.Kind == winnow.BlockOpaque || len(b.Content) > 0 {
				return true
			}
		}
	}
	return slices.ContainsFunc(a.options.Tools, func(t winnow.Tool) bool { return t.Type != "" })
}
