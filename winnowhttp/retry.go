package winnowhttp

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/winnow/winnow"
)

// maxOverflowRetries is how often a request is cut again for its size.
const maxOverflowRetries = 2

// send makes attempts until the provider takes one, or refuses it for a reason
// that no further cut can cure.
func (x *exchange) send(a *attempt) (*http.Response, error) {
	x.transport.report(x.req.Context(), a.Report)
	x.sent = append(x.sent, a.body)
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

	retry, err := x.remedy(a, peek(resp))
	if retry == nil && err == nil {
		return resp, nil
	}
	_ = resp.Body.Close()
	if err != nil {
		return nil, err
	}
	return x.send(retry)
}

// remedy returns what to send after a refusal, or nil if the caller is to have
// the refusal.
func (x *exchange) remedy(refused *attempt, refusal string) (*attempt, error) {
	if v, ok := overflowOf(x.req, refusal); ok {
		ceiling := x.learn(refused, v, true)
		// The ceiling is in the count as it was, so the count is corrected last.
		defer x.observe(refused, v.prompt)
		if x.overflows++; x.overflows > maxOverflowRetries {
			x.warn(v.String() + ", also after two deeper cuts")
			return nil, nil
		}
		return x.cutAgain(ceiling.apply(x.options()), v.String())
	}
	if !x.unbound && winnow.IsThinkingRefusal(errors.New(refusal)) {
		x.unbound = true
		return x.cutAgain(refused.options, "the provider refused thinking that was made on another prefix")
	}
	return nil, nil
}

// cutAgain fits the history with a cut at this request. It returns nil if that
// gives nothing new to send.
func (x *exchange) cutAgain(o winnow.Options, cause string) (*attempt, error) {
	o.ForceCut = true
	// A model that has refused thinking binds it, whatever its name suggests.
	if resolved, err := o.Resolved(); err == nil && x.unbound {
		rules := *resolved.Rules
		rules.BindsThinking = true
		o.Rules = &rules
	}
	a, err := x.fit(o)
	if err != nil {
		return nil, err
	}
	why := "a cut changes nothing"
	if a.unfit != nil {
		why = a.unfit.Error()
	} else if !slices.ContainsFunc(x.sent, func(body []byte) bool { return bytes.Equal(body, a.body) }) {
		a.Report.Warnings = append(a.Report.Warnings, cause+", so the request was cut and sent again")
		return a, nil
	}
	warning := fmt.Sprintf("%s, and the request was not sent again: %s", cause, why)
	x.transport.report(x.req.Context(), winnow.Report{Usage: a.Report.Usage, Warnings: []string{warning}})
	return nil, nil
}
