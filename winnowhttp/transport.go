// Package winnowhttp fits the history in each request to a model on its way
// out, under any SDK and with no change to the agent's loop:
//
//	client := &http.Client{Transport: &winnowhttp.Transport{}}
//
// The loop keeps its whole history and sends it every time. The [Transport]
// knows Anthropic's Messages, OpenAI's Chat Completions and Responses, and
// Gemini's generateContent by the end of their paths, on any host, and rewrites
// the history alone. Other requests pass through.
//
// For an SDK that signs its requests, use [Transport.Middleware]. To summarise
// with the request's own provider, see [Summarizer]. To give one conversation
// its own options or a durable record, or to recall what was left out, see
// [Conversation].
package winnowhttp

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// Transport is an [http.RoundTripper] that fits requests to a model's window.
// The zero value works. It is safe for concurrent use by any number of
// conversations, and should be reused, since it learns from the usage in
// replies and from overflows. Set its fields before its first request.
//
// If the provider says that a prompt is too large, the Transport cuts deeper
// and tries again, at most twice. If it refuses thinking that was made on
// another prefix, the Transport cuts and tries once more. Otherwise the caller
// gets the provider's reply as it came, and a stream as it arrives.
//
// A request that cannot be read or cannot fit, is signed, or names an unknown
// model goes out unchanged, with a warning. An error of the session's store or
// of the host's own strategy fails the request.
type Transport struct {
	// Base sends the requests. The default is [http.DefaultTransport].
	Base http.RoundTripper

	// Strategy reduces a history. The default is [winnow.Auto].
	Strategy winnow.Strategy

	// Options apply to every request. The request itself gives the format, and
	// the model, the tools and the reserve unless they are set here. With no
	// State, the Transport keeps one for each server, credential and model.
	Options winnow.Options

	// OnReport, if set, is called with the request's context before each
	// attempt to send it, and again if anything goes wrong afterwards. Calls may
	// overlap. Without it, the reports' warnings go to [slog.Default].
	OnReport func(ctx context.Context, report winnow.Report)

	decoder  wire.Decoder
	accounts accounts
	flights  flights
}

// RoundTrip fits the request, if it is for a model, and sends it with Base.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.Middleware(req, t.base().RoundTrip)
}

// Middleware is RoundTrip with next in place of Base. Give it to the
// option.WithMiddleware of anthropic-sdk-go or openai-go, before any option
// that rewrites or signs requests.
func (t *Transport) Middleware(req *http.Request, next func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	at, ok := endpointOf(req)
	if !ok || req.Context().Value(exchangeKey{}) != nil {
		return next(req)
	}
	x := &exchange{transport: t, req: req, next: next, at: at}
	x.ctx = context.WithValue(req.Context(), exchangeKey{}, x)
	return x.run()
}

// CloseIdleConnections ends the summaries that no request is waiting for, and
// calls Base's method of this name if it has one.
func (t *Transport) CloseIdleConnections() {
	t.flights.abandonIdle()
	if base, ok := t.base().(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}

func (t *Transport) base() http.RoundTripper {
	if t.Base == nil {
		return http.DefaultTransport
	}
	return t.Base
}

func (t *Transport) report(ctx context.Context, report winnow.Report) {
	if t.OnReport != nil {
		t.OnReport(ctx, report)
		return
	}
	for _, warning := range report.Warnings {
		slog.WarnContext(ctx, "winnow: "+warning)
	}
}
