package store

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/winnow/winnow"
)

// Recall is [winnow.Archive.Recall] over every branch of the session, and of no
// other session. The error wraps [winnow.ErrNotFound] if nothing has the
// reference.
func (s *Session) Recall(ctx context.Context, ref string) (text string, err error) {
	err = s.read(ctx, func(j *journal) (err error) {
		text, err = j.archiveWith(ref).Recall(ref)
		return err
	})
	return text, err
}

// Originals is [winnow.Archive.Originals] over every branch of the session. Unlike
// Recall, it also gives back images and documents.
func (s *Session) Originals(ctx context.Context, ref string) (messages []winnow.Message, err error) {
	err = s.read(ctx, func(j *journal) error {
		shared, err := j.archiveWith(ref).Originals(ref)
		messages = cloneMessages(shared)
		return err
	})
	return messages, err
}

// configured returns a with the session's settings.
func (s *Session) configured(a winnow.Archive) winnow.Archive {
	fitted := cmp.Or(s.fitted.Load(), &winnow.Archive{})
	a.Languages, a.ToolNames, a.PageTokens = s.Languages, cmp.Or(s.ToolNames, fitted.ToolNames), s.PageTokens
	if a.Languages == nil {
		a.Languages = fitted.Languages
	}
	return a
}

// Search is [winnow.Archive.Search] over every branch of the session.
func (s *Session) Search(ctx context.Context, query string) (answer string, err error) {
	err = s.read(ctx, func(j *journal) error {
		answer = s.configured(j.everything()).Search(query)
		return nil
	})
	return answer, err
}

// Handle is [winnow.Archive.Handle] over every branch of the session. It reads
// nothing for a call to another tool. An error means that the store failed; a
// call that is at fault gets a result that tells the model why.
func (s *Session) Handle(ctx context.Context, call winnow.Block) (result winnow.Message, ok bool, err error) {
	if _, ok := s.configured(winnow.Archive{}).Handle(call); !ok {
		return winnow.Message{}, false, nil
	}
	err = s.read(ctx, func(j *journal) error {
		var arguments struct{ Ref, Query string }
		archive := j.everything()
		if json.Unmarshal([]byte(call.Arguments), &arguments) == nil && arguments.Query == "" {
			archive = j.archiveWith(arguments.Ref)
		}
		result, _ = s.configured(archive).Handle(call)
		result = result.Clone()
		return nil
	})
	return result, true, err
}

// everything returns an archive of each message once, the current branch last.
func (j *journal) everything() winnow.Archive {
	elsewhere := slices.Repeat([]bool{true}, len(j.messages))
	for _, n := range j.current.numbers() {
		elsewhere[n] = false
	}
	var messages []winnow.Message
	for n, m := range j.messages {
		if elsewhere[n] && m.Role != winnow.RoleSystem {
			messages = append(messages, m)
		}
	}
	_, current := winnow.SplitSystem(j.branch(j.current))
	return winnow.Archive{History: append(messages, current...)}
}

// archiveWith returns the newest branch that has a reference, since that of a
// summary or a ledger stands for all that came before it on its branch.
func (j *journal) archiveWith(ref string) winnow.Archive {
	has := func(a winnow.Archive) bool {
		_, err := a.Originals(ref)
		return err == nil
	}
	current := winnow.Archive{History: j.branch(j.current)}
	if len(j.earlier) == 0 || has(current) || !has(j.everything()) {
		return current
	}
	for _, branch := range slices.Backward(j.earlier) {
		if a := (winnow.Archive{History: j.branch(branch)}); has(a) {
			return a
		}
	}
	return j.everything()
}
