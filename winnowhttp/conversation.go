package winnowhttp

import (
	"context"
	"crypto/rand"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

// Conversation is what a [Transport] is told of one conversation, and what it
// leaves for the host's recall tool. It is optional, and the zero value works.
// Set its fields before its first request. Keep it for as long as the
// conversation runs or, if it has a Session, make one for each request.
//
// A request that has the Conversation's context but another history, as a
// sub-agent's or one for a title does, is fitted with the Conversation's options
// and is otherwise no part of it: the archive and the session stay as they are.
// A history is another if it neither opens as the conversation's does nor holds
// its newest reply. So to start afresh, also after a compaction of your own that
// keeps neither, make a new Conversation with a new Session.
type Conversation struct {
	// Options override [Transport.Options], each field that is set. ForceCut and
	// Compact apply once; see also [Conversation.Compact].
	Options winnow.Options

	// Session, if set, records each request's history before any of it is left
	// out, and keeps the state, so that cuts and summaries survive a restart.
	// If it fails, so does the request, and nothing is sent.
	Session *store.Session

	// unnamed is set on a stand-in, for a request that has no Conversation.
	unnamed bool

	compaction atomic.Pointer[compactOrder]

	mu      sync.Mutex
	id      string
	thread  thread
	archive winnow.Archive
	warned  bool // of a request with another history
}

type compactOrder struct{ focus string }

type conversationKey struct{}

// NewContext returns a context whose requests belong to c. A sub-agent's
// requests should have a Conversation of their own, or nil.
func NewContext(ctx context.Context, c *Conversation) context.Context {
	return context.WithValue(ctx, conversationKey{}, c)
}

// Compact has the conversation's next request compacted, once, as
// [winnow.Options.Compact] does. A focus, if not empty, says what matters most.
// It is safe to call while a request is under way.
func (c *Conversation) Compact(focus string) { c.compaction.Store(&compactOrder{focus}) }

// Archive returns the originals of the conversation's latest request, as they
// were before it was fitted, with the languages and tool names of its options.
// Its Handle method answers the model's calls to [winnow.Tools]. It is safe to
// call while a request is under way.
func (c *Conversation) Archive() winnow.Archive {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.archive
}

// override returns base with the conversation's own options in place.
func (c *Conversation) override(base winnow.Options) winnow.Options {
	own, merged := reflect.ValueOf(c.Options), reflect.ValueOf(&base).Elem()
	for i := range own.NumField() {
		if own.Type().Field(i).IsExported() && !own.Field(i).IsZero() {
			merged.Field(i).Set(own.Field(i))
		}
	}
	return base
}

// name returns what tells the conversation from all others, or "" if only its
// history does.
func (c *Conversation) name() string {
	switch {
	case c.unnamed:
		return ""
	case c.Session != nil:
		return fmt.Sprintf("%q", c.Session.Key())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.id == "" {
		c.id = rand.Text()
	}
	return c.id
}

// join finds the request's Conversation, or makes a stand-in.
func (x *exchange) join() error {
	c, _ := x.ctx.Value(conversationKey{}).(*Conversation)
	if c == nil {
		x.conversation = &Conversation{unnamed: true}
		return nil
	}
	c.mu.Lock()
	fresh := c.Session != nil && c.archive.History == nil
	c.mu.Unlock()
	o, history := c.override(x.transport.Options), x.decoded.Messages
	var recorded []winnow.Message
	var stored thread
	if fresh {
		var err error
		recorded, stored, err = storedThread(x.ctx, c.Session, history)
		if err != nil {
			return err
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.archive.History == nil {
		c.thread, c.archive.History = stored, recorded
	}
	c.archive.Languages, c.archive.ToolNames = o.Languages, o.ToolNames
	if c.thread.continuesIn(history) {
		c.thread.advance(history, len(x.decoded.Tools) > 0)
		c.archive.History, x.conversation = history, c
		return nil
	}

	x.conversation = &Conversation{unnamed: true, Options: c.Options}
	side := &x.conversation.Options
	side.State, side.ForceCut, side.Compact = nil, false, false
	if !c.warned {
		c.warned = true
		x.sideWarning = "the request does not continue the history of its context's Conversation, so it is kept out of that one's archive and session; " +
			"give a sub-agent or a new history a Conversation of its own, or nil"
	}
	return nil
}

// storedThread returns a session's history and its thread. If next does not
// continue that, it may go on from the session's first request, which was taken for
// one for a title.
func storedThread(ctx context.Context, s *store.Session, next []winnow.Message) ([]winnow.Message, thread, error) {
	var t thread
	recorded, err := s.History(ctx)
	t.advance(recorded, false)
	if err != nil || t.continuesIn(next) {
		return recorded, t, err
	}
	branches, err := s.Branches(ctx)
	if len(branches) > 0 && outlineOf(branches[0]).turns == 0 {
		t.first.opening = outlineOf(branches[0]).opening
	}
	return recorded, t, err
}
