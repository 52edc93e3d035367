package winnowhttp

import (
	"context"
	"reflect"
	"sync"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

// Conversation is what a [Transport] is told of one conversation, and what it
// leaves for the host's recall tool. It is optional, and the zero value works.
// Set its fields before its first request.
type Conversation struct {
	// Options override [Transport.Options], each field that is set.
	Options winnow.Options

	// Session, if set, records each request's history before any of it is left
	// out, and keeps the state, so that cuts and summaries survive a restart.
	// If it fails, so does the request, and nothing is sent.
	Session *store.Session

	mu      sync.Mutex
	history []winnow.Message
}

// override returns base with the conversation's own options in place.
func (c *Conversation) override(base winnow.Options) winnow.Options {
	own, merged := reflect.ValueOf(c.Options), reflect.ValueOf(&base).Elem()
	for i := range own.NumField() {
		if !own.Field(i).IsZero() {
			merged.Field(i).Set(own.Field(i))
		}
	}
	return base
}

type conversationKey struct{}

// NewContext returns a context whose requests belong to c. A sub-agent's
// requests need a Conversation of their own, or nil.
func NewContext(ctx context.Context, c *Conversation) context.Context {
	return context.WithValue(ctx, conversationKey{}, c)
}

// Archive returns the originals of the conversation's latest request, as they
// were before it was fitted. Its Handle method answers the model's calls to
// [winnow.Tools]. It is safe to call while a request is under way.
func (c *Conversation) Archive() winnow.Archive {
	c.mu.Lock()
	defer c.mu.Unlock()
	return winnow.Archive{History: c.history}
}

func (c *Conversation) keep(history []winnow.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = history
}
