package main

import (
	"context"
	"errors"

	"github.com/winnow/winnow"
)

// A winnowSession passes the whole history at every step.
type winnowSession struct {
	strategy        winnow.Strategy
	opts            winnow.Options
	history, fitted []winnow.Message
}

func winnowWith(strategy winnow.Strategy, keepState bool) func(context.Context, int) (session, error) {
	return func(_ context.Context, budget int) (session, error) {
		s := &winnowSession{strategy: strategy, opts: winnow.Options{Model: exactModel, Budget: budget}}
		if keepState {
			s.opts.State = new(winnow.State)
		}
		return s, nil
	}
}

func (s *winnowSession) add(_ context.Context, m chatMessage) error {
	s.history = append(s.history, toWinnow(m))
	return nil
}

func (s *winnowSession) fit(ctx context.Context) (bool, error) {
	res, err := winnow.ApplyStrategy(ctx, s.strategy, s.history, s.opts)
	s.fitted = res.Messages
	if errors.As(err, new(*winnow.FitError)) {
		return true, nil
	}
	return false, err
}

func (s *winnowSession) request() []winnow.Message { return s.fitted }

func (s *winnowSession) undo(n int) { s.history = s.history[:len(s.history)-n] }
