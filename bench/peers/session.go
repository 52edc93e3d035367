package main

import (
	"context"

	"github.com/winnow/winnow"
)

// exactModel is a model whose tokenizer is public, so that counts are exact.
const exactModel = "gpt-4o"

// A session is one conversation in the hands of one library. Only fit is timed.
type session interface {
	// add appends a message, in the library's own type.
	add(ctx context.Context, m chatMessage) error

	// fit does the library's work before a request. It reports whether the
	// library told its caller that the request does not fit.
	fit(ctx context.Context) (warned bool, err error)

	// request returns what would be sent after fit.
	request() []winnow.Message

	// undo takes back the last n messages, so that a benchmark can repeat steps
	// at one length of history.
	undo(n int)
}

// A contender is a library in one configuration.
type contender struct {
	name  string
	start func(ctx context.Context, budget int) (session, error)
}

var (
	truncate     = contender{"winnow-truncate", winnowWith(winnow.Truncate{}, false)}
	auto         = contender{"winnow-auto", winnowWith(winnow.Auto{}, false)}
	autoState    = contender{"winnow-auto-state", winnowWith(winnow.Auto{}, true)}
	headOut      = contender{"trpc-head-out", trpcWith(newHeadOut, false)}
	middleOut    = contender{"trpc-middle-out", trpcWith(newMiddleOut, false)}
	einoReducer  = contender{"eino-reduction", einoWith(false)}
	tokenBuffer  = contender{"langchaingo-buffer", startLangchain}
	headOutExact = contender{"trpc-head-out-exact", trpcWith(newHeadOut, true)}
	middleExact  = contender{"trpc-middle-out-exact", trpcWith(newMiddleOut, true)}
	einoExact    = contender{"eino-reduction-exact", einoWith(true)}
)

// withMargin is the limit for a library that estimates its counts. It holds
// back the 10% that trpc-agent-go's manual advises; the others advise no figure.
func withMargin(budget int) int { return budget * 9 / 10 }

// exactTokens is the measure of a request, and the counter of the peers that
// are given an exact one.
func exactTokens(messages ...winnow.Message) (int, error) {
	tokens, _, err := winnow.Count(messages, winnow.Options{Model: exactModel})
	return tokens, err
}
