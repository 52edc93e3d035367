// Package storetest checks that an implementation of [store.Record] or
// [store.Index] keeps its contract. It cannot check that writes are durable.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/store"
)

// A rule is one clause of a contract, with its check.
type rule[S store.Catalog] struct {
	name  string
	check func(*trial, S)
}

// A trial is one check under way. It stands in for testing.T.
type trial struct {
	ctx              context.Context
	namespace, other string
	failures         []string
}

func (t *trial) Errorf(format string, args ...any) {
	t.failures = append(t.failures, fmt.Sprintf(format, args...))
}

func (*trial) FailNow() { runtime.Goexit() }

func (t *trial) key(user, id string) store.Key {
	return store.Key{Namespace: t.namespace, User: user, ID: id}
}

func (t *trial) cancelled() context.Context {
	ctx, cancel := context.WithCancel(t.ctx)
	cancel()
	return ctx
}

// run checks each rule in namespaces of its own, which it then empties.
func run[S store.Catalog](ctx context.Context, s S, rules []rule[S]) error {
	var errs []error
	for _, r := range rules {
		namespace := "storetest-" + rand.Text()
		t := &trial{ctx: ctx, namespace: namespace, other: strings.ToLower(namespace)}
		var done sync.WaitGroup
		done.Go(func() { r.check(t, s) })
		done.Wait()
		for _, namespace := range []string{t.namespace, t.other} {
			if _, err := s.Delete(ctx, store.Filter{Namespace: namespace, AllUsers: true, Everything: true}); err != nil {
				t.Errorf("cleaning up: %v", err)
			}
		}
		if len(t.failures) > 0 {
			errs = append(errs, fmt.Errorf("broken rule: %s: %s", r.name, strings.Join(t.failures, "\n")))
		}
	}
	return errors.Join(errs...)
}

// awkward holds names that a careless store would confuse, refuse or run.
var awkward = []string{
	"a", "A", "a ", "a\x00", "a\x00b", "%", "_", "'; DROP TABLE x; --", "?", "$1", "\xff\xfe", "é", "e\u0301", "会话",
}

// everyByte is data that no text column would hold.
func everyByte() []byte {
	data := make([]byte, 256)
	for i := range data {
		data[i] = byte(i)
	}
	return data
}

// list returns the selected items as user/id.
func (t *trial) list(c store.Catalog, f store.Filter) []string {
	items, err := c.List(t.ctx, f)
	require.NoError(t, err)
	names := []string{}
	for _, item := range items {
		require.Equal(t, f.Namespace, item.Key.Namespace)
		names = append(names, item.Key.User+"/"+item.Key.ID)
	}
	return names
}

// checkFilters checks List and Delete on items of one kind, which add makes.
func (t *trial) checkFilters(c store.Catalog, kind store.Kind, add func(store.Key)) {
	keys := []store.Key{t.key("bob", "2"), t.key("ann", "1"), t.key("ann", "2"), t.key("", "1")}
	add(store.Key{Namespace: t.other, User: "ann", ID: "1"})
	for _, selection := range []struct {
		filter store.Filter
		want   []string
	}{
		{store.Filter{AllUsers: true}, []string{"bob/2", "ann/1", "ann/2", "/1"}},
		{store.Filter{AllUsers: true, User: "ann", ID: "2"}, []string{"bob/2", "ann/2"}},
		{store.Filter{User: "ann"}, []string{"ann/1", "ann/2"}},
		{store.Filter{User: "ann", Kind: kind, ID: "1"}, []string{"ann/1"}},
		{store.Filter{User: "ann", Kind: store.KindConversation}, []string{}},
		{store.Filter{User: "%"}, []string{}},
		{store.Filter{}, []string{"/1"}},
	} {
		for _, key := range keys {
			add(key)
		}
		f, all := selection.filter, store.Filter{Namespace: t.namespace, AllUsers: true, Everything: true}
		f.Namespace = t.namespace
		if f.ID == "" {
			_, err := c.Delete(t.ctx, f)
			require.Error(t, err, "Delete(%+v) lacks Everything", f)
			f.Everything = true
		}
		require.Equal(t, selection.want, t.list(c, f), "List(%+v)", f)
		deleted, err := c.Delete(t.ctx, f)
		require.NoError(t, err)
		require.Equal(t, len(selection.want), deleted, "Delete(%+v)", f)
		require.Empty(t, t.list(c, f), "after Delete(%+v)", f)
		left, err := c.Delete(t.ctx, all)
		require.NoError(t, err)
		require.Equal(t, len(keys)-deleted, left, "items left by Delete(%+v)", f)
	}
	require.Equal(t, []string{"ann/1"}, t.list(c, store.Filter{Namespace: t.other, AllUsers: true}), "the other namespace")
}
