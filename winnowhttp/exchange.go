package winnowhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// An exchange is one request to a model, through all its attempts.
type exchange struct {
	transport *Transport
	ctx       context.Context
	req       *http.Request
	next      func(*http.Request) (*http.Response, error)
	at        endpoint

	// These are set once the body is read.
	raw, plain   []byte // the body as it came, and decompressed
	decoded      *wire.Request
	model        string // as the request names it
	conversation *Conversation

	// The keys of what is learned, each narrower than the one before. A limit
	// that was inferred holds only under the reply limit that it was met with,
	// since that may have been what was too large.
	account digest // the server, the credentials and the model
	replies digest // and the reply limit
	thread  digest // and the conversation's opening message

	sent      [][]byte // the bodies so far
	overflows int
	unbound   bool // the provider has refused thinking
}

// exchangeKey holds the exchange in the context of all that is done for it. A
// request with such a context, be it a summariser's or one that has already
// been fitted, passes through any Transport.
type exchangeKey struct{}

// An attempt is a body to send.
type attempt struct {
	winnow.Result
	options winnow.Options
	body    []byte

	// unfit says why the body is the request's own, unchanged.
	unfit error
}

func (x *exchange) run() (*http.Response, error) {
	if signed(x.req) {
		return x.pass(x.req.WithContext(x.ctx), errors.New("its body is signed; use Transport.Middleware ahead of the signer"))
	}
	raw, tooLarge, err := readRequest(x.req, maxRequestBytes)
	if err != nil {
		return nil, err
	}
	if tooLarge != nil {
		req := x.req.WithContext(x.ctx)
		req.Body = tooLarge
		return x.pass(req, fmt.Errorf("its body is larger than %d MiB", maxRequestBytes>>20))
	}
	if err := x.decode(raw); err != nil {
		return x.pass(withBody(x.ctx, x.req, raw), err)
	}
	first, err := x.fit(x.options())
	if err != nil {
		return nil, err
	}
	return x.send(first)
}

func unchanged(cause error) string { return "the request was sent unchanged: " + cause.Error() }

// pass sends a request that could not be read as a history.
func (x *exchange) pass(req *http.Request, cause error) (*http.Response, error) {
	x.warn(unchanged(cause))
	return x.next(req)
}

func (x *exchange) warn(warning string) {
	x.transport.report(x.req.Context(), winnow.Report{Warnings: []string{warning}})
}

func (x *exchange) decode(raw []byte) (err error) {
	x.raw = raw
	if x.plain, err = decompress(contentEncoding(x.req.Header), raw, maxRequestBytes); err != nil {
		return fmt.Errorf("its body cannot be read: %w", err)
	}
	if x.decoded, err = x.transport.decoder.Decode(x.at.format, x.plain); err != nil {
		return fmt.Errorf("its body cannot be read: %w", err)
	}
	if x.decoded.Remote {
		return errors.New("its history is kept on the server")
	}
	history := x.decoded.Messages

	x.conversation, _ = x.ctx.Value(conversationKey{}).(*Conversation)
	x.conversation = cmp.Or(x.conversation, &Conversation{})
	x.conversation.keep(history)

	x.model = cmp.Or(x.decoded.Model, x.at.model)
	x.account = accountOf(x.req, x.at, x.model)
	x.replies = hash(string(x.account[:]), strconv.Itoa(x.decoded.Reserve))
	x.thread = x.replies
	if i := slices.IndexFunc(history, func(m winnow.Message) bool { return m.Role != winnow.RoleSystem }); i >= 0 {
		x.thread = hash(string(x.replies[:]), history[i].Ref())
	}
	return nil
}

// options returns the caller's options, completed from the request and lowered
// to the limits that have been learned.
func (x *exchange) options() winnow.Options {
	base := x.conversation.override(x.transport.Options)
	base.Format, base.Model = x.at.format, cmp.Or(base.Model, x.model)
	o := x.decoded.Options(base)
	if o.State == nil && x.conversation.Session == nil {
		o.State = x.transport.accounts.state(x.account)
	}
	return x.transport.accounts.limit(x.account, x.replies, x.thread).apply(o)
}

// fit makes an attempt. Its error is one that the provider cannot judge.
func (x *exchange) fit(o winnow.Options) (*attempt, error) {
	a := &attempt{options: o, body: x.raw}
	history, session := x.decoded.Messages, x.conversation.Session
	strategy := x.transport.Strategy
	if strategy == nil {
		strategy = winnow.Auto{}
	}

	var err error
	_, a.unfit = o.Resolved()
	switch {
	case a.unfit == nil && session == nil:
		a.Result, err = winnow.ApplyStrategy(x.ctx, strategy, history, o)
		x.transport.accounts.resize(x.account, maxStateBytes)
	case a.unfit == nil:
		a.Result, err = session.Fit(x.ctx, strategy, history, o)
	case session != nil:
		err = session.Sync(x.ctx, history)
	}
	var tooLarge *winnow.FitError
	switch {
	case x.ctx.Err() != nil:
		return nil, context.Cause(x.ctx)
	case errors.As(err, &tooLarge), errors.Is(err, winnow.ErrSummary):
		a.unfit = err
	case err != nil:
		return nil, fmt.Errorf("winnowhttp: %w", err)
	case a.unfit == nil:
		var body []byte
		if body, a.unfit = x.decoded.Encode(a.Messages); a.unfit == nil && !bytes.Equal(body, x.plain) {
			a.body = compress(contentEncoding(x.req.Header), body)
		}
	}
	if a.unfit != nil {
		a.Messages = history
		a.Report.Warnings = append(a.Report.Warnings, unchanged(a.unfit))
	}
	return a, nil
}
