package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

// The slots of a session's log.
const (
	stateSlot      = "state"
	checkpointSlot = "checkpoint"
	recalledSlot   = "recalled"
)

// The state is rewritten at each request, so it is kept small. Fit keeps some
// earlier cuts, for a history that is rewound past the last. View has its
// checkpoint, and needs no more than a state always keeps: the last request.
const (
	fitStateBytes  = 1 << 20
	viewStateBytes = 1
)

// slots is what a session keeps beside its messages.
type slots struct {
	state      *winnow.State
	savedState []byte // the JSON of state as it is stored

	// saved is the stored checkpoint, if there is one. checkpoint runs ahead of it
	// by the messages appended since, and is nil until a view needs it.
	saved, checkpoint *checkpoint
	dropped           bool // saved is of no use, and has yet to be replaced

	recalled recalled
}

// dropCheckpoint goes back to the whole history. The state goes too: it knows of
// requests that were fitted, but the cuts before them were in the checkpoint.
func (s *slots) dropCheckpoint() {
	if !s.dropped {
		s.checkpoint, s.state, s.dropped = nil, &winnow.State{}, true
	}
}

// Fit records history as [Session.Sync] does, and then applies a strategy to
// it with the session's state, so opts.State is ignored. The report's outcomes
// index history.
//
// The originals and any new cut are durable before Fit returns: after a
// restart or on another machine the result is the same, and no summary is paid
// for twice. With an error, Messages is history, and errors of the strategy,
// such as a [*winnow.FitError], mean that history was recorded all the same.
func (s *Session) Fit(ctx context.Context, strategy winnow.Strategy, history []winnow.Message, opts winnow.Options) (winnow.Result, error) {
	var res winnow.Result
	err := s.do(ctx, func() (err error) {
		for {
			if err := s.sync(ctx, history); err != nil {
				return err
			}
			res, err = s.fit(ctx, strategy, history, opts)
			if !errors.Is(err, errMoved) {
				return err
			}
		}
	})
	if err != nil {
		res.Messages = history
	}
	return res, err
}

// errMoved says that the log changed during a call, which should start again.
var errMoved = fmt.Errorf("%w", ErrConflict)

func (s *Session) fit(ctx context.Context, strategy winnow.Strategy, history []winnow.Message, opts winnow.Options) (winnow.Result, error) {
	if err := s.readSlots(ctx); err != nil {
		return winnow.Result{}, err
	}
	changes := map[string][]byte{}
	if s.slots.saved != nil {
		changes[checkpointSlot], changes[recalledSlot] = nil, nil
		s.slots.dropCheckpoint()
	}
	s.slots.state.MaxBytes = fitStateBytes
	res, err := s.apply(ctx, strategy, history, opts)
	if err != nil {
		return res, err
	}
	if err := s.writeSlots(ctx, changes); err != nil {
		return res, err
	}
	s.slots.checkpoint, s.slots.saved, s.slots.dropped, s.slots.recalled = nil, nil, false, nil
	return res, nil
}

// apply runs a strategy with the session's state.
func (s *Session) apply(ctx context.Context, strategy winnow.Strategy, messages []winnow.Message, opts winnow.Options) (winnow.Result, error) {
	s.fitted.Store(&winnow.Archive{Languages: slices.Clone(opts.Languages), ToolNames: opts.ToolNames})
	opts.State = s.slots.state
	res, err := winnow.ApplyStrategy(ctx, strategy, messages, opts)
	if err != nil && res.Report.Usage.Calls > 0 && ctx.Err() == nil {
		// The state has noted the attempt, so that the next request holds off.
		if saving := s.writeSlots(ctx, map[string][]byte{}); !errors.Is(saving, errMoved) {
			err = errors.Join(err, saving)
		}
	}
	return res, err
}

// View returns what to send for the recorded history. It applies a strategy to
// the view made at the last cut and the messages appended since, so its cost
// does not grow with the history. The report describes that input, and not the
// whole history: its outcomes index the previous view followed by what is new.
// opts.State is ignored. With opts.Recall, a new message from the user gets its
// passages from the parts of the record that share its rarest words.
//
// A new cut is durable before View returns: after a restart or on another
// machine the result is the same, and no summary is paid for twice. With an
// error there are no Messages. The error is [ErrConflict] if another handle has
// changed the history since this one was opened or last wrote, unless this one
// came from [Join].
func (s *Session) View(ctx context.Context, strategy winnow.Strategy, opts winnow.Options) (winnow.Result, error) {
	var res winnow.Result
	err := s.onHead(ctx, func() (err error) {
		res, err = s.view(ctx, strategy, opts)
		return err
	})
	res.Messages = cloneMessages(res.Messages)
	if err != nil {
		res.Messages = nil
	}
	return res, err
}

// onHead runs f with the slots of this handle's head, again if another handle
// wrote them meanwhile.
func (s *Session) onHead(ctx context.Context, f func() error) error {
	return s.do(ctx, func() error {
		for {
			log, err := s.record.Read(ctx, Read{Key: s.key, From: noEntries})
			if err != nil {
				return err
			}
			if err := s.accept(ctx, log.Head); err != nil {
				return err
			}
			err = s.readSlots(ctx)
			if err == nil {
				err = f()
			}
			if !errors.Is(err, errMoved) {
				return err
			}
		}
	})
}

func (s *Session) view(ctx context.Context, strategy winnow.Strategy, opts winnow.Options) (winnow.Result, error) {
	next, rebuilt, err := s.advance(ctx)
	if err != nil {
		return winnow.Result{}, err
	}
	end, behind := len(next.Messages), s.line.endsEarly()
	if behind {
		end = slices.Index(next.Numbers, s.line.last) + 1
	}
	changes, attached := map[string][]byte{}, s.slots.recalled
	if opts.Recall {
		number, text, err := s.passages(ctx, next, end, opts, changes)
		if err != nil {
			return winnow.Result{}, err
		}
		attached = attached.with(number, text)
	}
	input := attached.attach(next)
	messages := input.Messages[:end]
	if behind && end == 0 { // a later cut has left the handle's place out
		messages = s.journal.upTo(s.line.last)
	}
	s.slots.state.MaxBytes = viewStateBytes
	res, err := s.apply(ctx, strategy, messages, opts)
	if err != nil {
		return res, err
	}

	// The checkpoint belongs to the whole history, so a cut that is made for a
	// handle that is behind is kept by the state alone.
	reduced := slices.ContainsFunc(res.Report.Outcomes, func(o winnow.Outcome) bool { return o.Fate != winnow.Kept })
	if !behind && (res.Report.Cut || reduced) {
		input, rebuilt = input.after(res), true
	}
	if rebuilt {
		next, attached = input, nil
		changes[checkpointSlot], err = encode(next)
	}
	if err == nil && len(attached) != len(s.slots.recalled) {
		changes[recalledSlot], err = encode(attached)
	}
	if err == nil {
		err = s.writeSlots(ctx, changes)
	}
	if err != nil {
		return res, err
	}
	s.slots.checkpoint, s.slots.recalled = next, attached
	if rebuilt {
		s.slots.saved, s.slots.dropped = next.clone(), false
	}
	return res, nil
}

// advance returns the checkpoint at the end of the log, and whether the stored
// one had to be rebuilt because the history did more than grow.
func (s *Session) advance(ctx context.Context) (*checkpoint, bool, error) {
	c := s.slots.checkpoint
	if c != nil && c.Entries < s.head.Len {
		log, err := s.readAtHead(ctx, Read{From: c.Entries})
		if err != nil {
			return nil, false, err
		}
		for _, data := range log.Entries {
			var e entry
			if err := decode(data, &e); err != nil {
				return nil, false, fmt.Errorf("entry %d: %w", c.Entries, err)
			}
			if !e.onlyAppends() {
				break
			}
			c.extend(e)
		}
	}
	if c != nil && c.Entries == s.head.Len {
		return c, false, nil
	}
	if err := s.catchUpToHead(ctx); err != nil {
		return nil, false, err
	}
	if s.slots.saved != nil && !s.slots.dropped {
		if next, ok := s.slots.saved.rebase(&s.journal); ok {
			return next, true, nil
		}
		s.slots.dropCheckpoint()
	}
	whole := s.journal.emptyCheckpoint()
	whole.addOriginals(&s.journal, s.journal.current.numbers())
	return whole, s.slots.saved != nil, nil
}

// Observe is [winnow.State.Observe] for the session's state: it corrects later
// estimates by the prompt tokens that the provider billed for the request that
// r describes. Like View, it may return [ErrConflict].
func (s *Session) Observe(ctx context.Context, r winnow.Report, promptTokens int) error {
	return s.onHead(ctx, func() error {
		if !s.slots.state.Observe(r, promptTokens) {
			return nil
		}
		return s.writeSlots(ctx, map[string][]byte{})
	})
}

// readAtHead reads from the session's log, which must not have moved.
func (s *Session) readAtHead(ctx context.Context, r Read) (Log, error) {
	r.Key = s.key
	log, err := s.record.Read(ctx, r)
	if err == nil && log.Head != s.head {
		return Log{}, errMoved
	}
	return log, err
}

func (s *Session) readSlots(ctx context.Context) error {
	if s.slots != nil {
		return nil
	}
	log, err := s.readAtHead(ctx, Read{From: noEntries, Slots: true, SkipSlots: segmentSlots})
	if err != nil {
		return err
	}
	read := slots{state: &winnow.State{}}
	if data, ok := log.Slots[stateSlot]; ok {
		if err := decode(data, read.state); err != nil {
			return fmt.Errorf("stored state: %w", err)
		}
	}
	read.savedState, err = json.Marshal(read.state)
	if err != nil {
		return err
	}
	if data, ok := log.Slots[checkpointSlot]; ok {
		read.saved = &checkpoint{}
		err := decode(data, read.saved)
		if err == nil {
			err = read.saved.validate(s.head)
		}
		if err != nil {
			return fmt.Errorf("stored checkpoint: %w", err)
		}
		read.checkpoint = read.saved.clone()
	}
	if data, ok := log.Slots[recalledSlot]; ok {
		if err := decode(data, &read.recalled); err != nil {
			return fmt.Errorf("stored passages: %w", err)
		}
	}
	s.slots = &read
	return nil
}

// writeSlots stores changes, and the state if that has changed.
func (s *Session) writeSlots(ctx context.Context, changes map[string][]byte) error {
	state, err := json.Marshal(s.slots.state)
	if err != nil {
		return err
	}
	if !bytes.Equal(state, s.slots.savedState) {
		changes[stateSlot], err = encode(json.RawMessage(state))
		if err != nil {
			return err
		}
	}
	if len(changes) == 0 || s.head == (Head{}) {
		return nil
	}
	switch err := s.write(ctx, Write{Slots: changes}); {
	case errors.Is(err, ErrConflict):
		return errMoved
	case err != nil:
		return err
	}
	s.slots.savedState = state
	return nil
}
