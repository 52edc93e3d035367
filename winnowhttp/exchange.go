package winnowhttp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// maxOverflowRetries is how often a request is cut again for its size.
const maxOverflowRetries = 2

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
	account      digest
	thread       digest // the account and the conversation's opening message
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
	x.thread = x.account
	if i := slices.IndexFunc(history, func(m winnow.Message) bool { return m.Role != winnow.RoleSystem }); i >= 0 {
		x.thread = hash(string(x.account[:]), history[i].Ref())
	}
	return nil
}

// options returns the caller's options, completed from the request and lowered
// to the limits that have been learned.
func (x *exchange) options() winnow.Options {
	base := *cmp.Or(x.conversation.Options, &x.transport.Options)
	base.Format, base.Model = x.at.format, cmp.Or(base.Model, x.model)
	o := x.decoded.Options(base)
	if o.State == nil && x.conversation.Session == nil {
		o.State = x.transport.accounts.state(x.account)
	}
	return x.transport.accounts.limit(x.account, x.thread).apply(o)
}

// fit makes an attempt. Its error is one that the provider cannot judge.
func (x *exchange) fit(o winnow.Options) (attempt, error) {
	a := attempt{options: o, body: x.raw}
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
		return a, context.Cause(x.ctx)
	case errors.As(err, &tooLarge), errors.Is(err, winnow.ErrSummary):
		a.unfit = err
	case err != nil:
		return a, fmt.Errorf("winnowhttp: %w", err)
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

// send makes attempts until the provider takes one, or refuses it for a reason
// that no further cut can cure.
func (x *exchange) send(a attempt) (*http.Response, error) {
	var (
		sent      [][]byte
		overflows int
		unbound   bool
	)
	for {
		x.transport.report(x.req.Context(), a.Report)
		sent = append(sent, a.body)
		resp, err := x.next(withBody(x.ctx, x.req, a.body))
		switch {
		case err != nil || resp == nil || resp.Body == nil:
			return resp, err
		case resp.StatusCode == http.StatusOK:
			resp.Body = newTap(resp, x.at.format, func(v overflow) { x.overflowedInReply(a, v) }, func(tokens int) { x.observe(a, tokens) })
			return resp, nil
		case !mayRefuse(resp.StatusCode):
			return resp, nil
		}

		var (
			retry attempt
			cause string
		)
		refusal := peek(resp)
		if v, ok := overflowOf(x.req, refusal); ok {
			ceiling := x.learn(a, v, true)
			if overflows++; overflows > maxOverflowRetries {
				x.warn(v.String() + ", also after two deeper cuts")
				return resp, nil
			}
			cause = v.String()
			retry, err = x.cutAgain(ceiling.apply(x.options()), unbound)
			// The ceiling is in the count as it was, so the count is corrected last.
			x.observe(a, v.prompt)
		} else if winnow.IsThinkingRefusal(errors.New(refusal)) && !unbound {
			cause, unbound = "the provider refused thinking that was made on another prefix", true
			retry, err = x.cutAgain(a.options, unbound)
		} else {
			return resp, nil
		}

		if err == nil && retry.unfit == nil && slices.ContainsFunc(sent, func(body []byte) bool { return bytes.Equal(body, retry.body) }) {
			retry.unfit = errors.New("a cut changes nothing")
		}
		if err == nil && retry.unfit != nil {
			x.transport.report(x.req.Context(), winnow.Report{Usage: retry.Report.Usage, Warnings: []string{
				fmt.Sprintf("%s, and the request was not sent again: %v", cause, retry.unfit),
			}})
			return resp, nil
		}
		_ = resp.Body.Close()
		if err != nil {
			return nil, err
		}
		a = retry
		a.Report.Warnings = append(a.Report.Warnings, cause+", so the request was cut and sent again")
	}
}

// cutAgain fits the history with a cut at this request. If the provider has
// refused thinking, the model binds it, whatever its name suggests.
func (x *exchange) cutAgain(o winnow.Options, bindsThinking bool) (attempt, error) {
	o.ForceCut = true
	if resolved, err := o.Resolved(); err == nil && bindsThinking {
		rules := *resolved.Rules
		rules.BindsThinking = true
		o.Rules = &rules
	}
	return x.fit(o)
}
