package proxy

// This file finds the stored session that a request names.

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/winnow/winnow/internal/credential"
	"github.com/winnow/winnow/internal/lru"
	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/winnowhttp"
)

const (
	// maxHandleBytes bounds the handles that are kept so that a request reads
	// only what is new in its session.
	maxHandleBytes = 256 << 20

	// A handle is taken to hold its request's body this many times, as JSON, as
	// text and as cuts, and at least minHandleBytes.
	copiesInHandle = 3
	minHandleBytes = 16 << 10

	// assumedBodyBytes stands for the size of a body that does not state it.
	assumedBodyBytes = 1 << 20
)

// conversation returns what the request's headers say of its conversation, or
// nil if they say nothing.
func (p *Proxy) conversation(req *http.Request) (*winnowhttp.Conversation, error) {
	id := req.Header.Get(p.config.SessionHeader)
	stored := id != "" && p.config.Record != nil && req.Method == http.MethodPost
	focus := req.Header.Get(CompactHeader)
	compact := focus != ""
	if yes, err := strconv.ParseBool(focus); err == nil {
		focus, compact = "", yes
	}
	if !stored && !compact {
		return nil, nil
	}
	c := new(winnowhttp.Conversation)
	if compact {
		c.Compact(focus)
	}
	if !stored {
		return c, nil
	}
	key := store.Key{Namespace: p.config.Namespace, User: owner(req), ID: id}
	if err := key.Validate(); err != nil {
		return nil, refusal{http.StatusBadRequest, "the header " + p.config.SessionHeader + " is too long"}
	}
	var err error
	c.Session, err = p.sessions.open(req.Context(), p.config.Record, key, req.ContentLength)
	return c, err
}

// owner returns the user under which a request's session is stored: the SHA-256
// of a line "Name: value" for each of its credentials.
func owner(req *http.Request) string {
	h := sha256.New()
	for _, field := range credential.In(req) {
		// A query's names and values may hold a newline, and so pose as two fields.
		_, _ = fmt.Fprintf(h, "%s: %s\n", escapeNewlines.Replace(field.Name), escapeNewlines.Replace(field.Value))
	}
	return hex.EncodeToString(h.Sum(nil))
}

var escapeNewlines = strings.NewReplacer("\n", `\n`, `\`, `\\`)

// shortHash returns the first eight hexadecimal digits of a text's SHA-256.
func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}

// sessions keeps the handles that were used last. The zero value is empty.
type sessions struct {
	mu      sync.Mutex
	handles lru.Cache[store.Key, *store.Session]
}

func (s *sessions) open(ctx context.Context, record store.Record, key store.Key, bodyBytes int64) (*store.Session, error) {
	s.mu.Lock()
	handle, ok := s.handles.Peek(key)
	s.mu.Unlock()
	if !ok {
		// Two requests may both get here. Their handles agree through the record,
		// as those of two replicas do.
		var err error
		handle, err = store.Open(ctx, record, key)
		if err != nil {
			return nil, err
		}
	}
	if bodyBytes < 0 {
		bodyBytes = assumedBodyBytes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handles.Put(key, handle, max(copiesInHandle*int(bodyBytes), minHandleBytes))
	s.handles.Trim(maxHandleBytes)
	return handle, nil
}
