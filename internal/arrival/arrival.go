// Package arrival carries the time at which a request reached the transport.
// The transport reports only once the reply has been read, and telemetry needs
// to know when the fitting was.
package arrival

import (
	"context"
	"time"
)

type key struct{}

// With returns a context that carries the time.
func With(ctx context.Context, at time.Time) context.Context {
	return context.WithValue(ctx, key{}, at)
}

// From returns the time that a context carries, if any.
func From(ctx context.Context) (time.Time, bool) {
	at, ok := ctx.Value(key{}).(time.Time)
	return at, ok
}
