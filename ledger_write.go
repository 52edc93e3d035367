package winnow

import (
	"fmt"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/marker"
	"github.com/winnow/winnow/internal/names"
)

// A scribe takes down folded rounds, oldest first.
type scribe struct {
	entries []ledgerEntry
	lost    bool

	// The lists are oldest first here, and may repeat themselves.
	files, calls []string
	used, seen   []string // names in calls, and names in anything else
}

// round takes down one round. task is the index in it of the task, if any.
func (s *scribe) round(round []Message, task int) {
	if old, ok := parseLedger(&round[0]); ok {
		s.entries, s.lost = append(s.entries, old.entries...), s.lost || old.lost
		s.files, s.calls, s.used = appendReversed(s.files, old.files), appendReversed(s.calls, old.calls), appendReversed(s.used, old.names)
		return
	}
	replies := !anyHas(round, BlockToolCall)
	for i := range round {
		if m := &round[i]; !m.isFiller() {
			for j := range m.Blocks {
				s.block(m, &m.Blocks[j], i == task, replies)
			}
		}
	}
	for _, p := range pairUp(round) {
		if p.whole() && !p.server {
			s.call(&round[p.call.msg].Blocks[p.call.block], &round[p.result.msg].Blocks[p.result.block])
		}
	}
}

func appendReversed(list, more []string) []string {
	list = append(list, more...)
	slices.Reverse(list[len(list)-len(more):])
	return list
}

func (s *scribe) block(m *Message, b *Block, task, reply bool) {
	add := func(kind entryKind, text string) { s.entries = append(s.entries, ledgerEntry{kind: kind, text: text}) }
	_, note, evicted := b.pointer()
	switch {
	case b.isDigest():
		add(entrySummary, b.Text)
	case m.Role == RoleUser && (b.typed() || b.Kind == BlockMedia):
		kind, text := entryUser, b.Text
		if task {
			kind = entryTask
		} else if m.Important {
			kind = entryFlagged
		}
		if b.Kind == BlockMedia {
			text = marker.Pointer(b.ref(), mediaName(b.Media)+" was here.")
		}
		if strings.TrimSpace(text) != "" {
			add(kind, text)
		}
	case m.Role == RoleSystem && b.Kind == BlockText:
		add(entrySystem, b.Text)
	case m.Important && b.Kind == BlockToolResult:
		add(entryOutput, quoted(b.Text))
	case m.Important && b.Kind == BlockToolCall:
		add(entryNoted, fmt.Sprintf("Called %s with %s", b.Name, b.Arguments))
	case m.Important && b.Kind == BlockText:
		add(entryNoted, b.Text)
	case evicted:
		s.seen = appendReversed(s.seen, mentioned(note))
	case b.Kind == BlockText && reply && m.Role == RoleAssistant:
		add(entryReply, gist(b.Text))
		fallthrough
	case b.Kind == BlockText && !b.isPassages(), b.Kind == BlockToolResult:
		ranked := rankNames(b.Text, nil)
		s.seen = appendReversed(s.seen, ranked[:min(len(ranked), tuneSeen)])
	}
}

// gist returns how a reply opens and how it ends, which is where it says what
// was done and asks what the user's next message answers.
func gist(reply string) string {
	const head, tail = 140, 100
	if reply = strings.TrimSpace(reply); len(reply) <= head+tail {
		return clip.Line(reply, head+tail)
	}
	end := clip.Tail(reply, tail)
	if _, words, ok := strings.Cut(end, " "); ok {
		end = words
	}
	return clip.Line(reply, head) + " " + clip.Line(end, tail)
}

// call takes down what a call did.
func (s *scribe) call(call, result *Block) {
	why, failed := failure(result)
	if _, note, evicted := result.pointer(); evicted {
		_, why, failed = strings.Cut(note, callFailed)
		why, _, _ = strings.Cut(strings.TrimPrefix(why, `"`), `".`)
	}
	fields := slices.DeleteFunc(args.Fields(call.Arguments), func(f args.Field) bool { return f.Key == marker.ArgumentsKey })
	for _, f := range fields {
		ranked := rankNames(f.Text, nil)
		s.used = appendReversed(s.used, ranked[:min(len(ranked), tuneUsedN)])
	}
	if names.Reads(call.Name) || call.Name == markTool {
		return
	}
	if files := changedFiles(call, fields); len(files) > 0 {
		if !failed {
			s.files = append(s.files, files...)
		}
		return
	}
	var shown []string
	for _, f := range fields {
		if f.Text != "" && (f.Key != "description" || len(fields) == 1) {
			shown = append(shown, strings.TrimPrefix(clip.Line(f.Key, 40)+"="+clip.Line(f.Text, 200), "="))
		}
	}
	line := clip.Line(call.Name+" "+strings.Join(shown, " "), 280)
	if failed {
		s.calls = append(s.calls, fmt.Sprintf("%s%sfailed: %q", line, callArrow, why))
	} else {
		s.calls = append(s.calls, line+callArrow+"ran")
	}
}

const callArrow = " => "

// changedFiles returns the files that a call which is no command writes to.
func changedFiles(call *Block, fields []args.Field) []string {
	var files []string
	for _, f := range fields {
		// Some editors have one tool for all, and take the verb as an argument.
		if (f.Key == "command" || f.Key == "action") && !strings.Contains(f.Text, " ") && names.Reads(f.Text) {
			return nil
		}
		if key := strings.ToLower(f.Key); !names.RunsCommands(call.Name) && len(f.Text) <= 300 && !strings.ContainsAny(f.Text, "\n,") &&
			(strings.HasSuffix(key, "path") || strings.HasSuffix(key, "file") || key == "filename") {
			files = append(files, f.Text)
		}
		for line := range strings.Lines(f.Text) {
			if _, file, ok := strings.Cut(line, " File: "); ok && strings.HasPrefix(line, "*** ") {
				files = append(files, clip.Line(file, 300))
			}
		}
	}
	return files
}

// ledger returns what was taken down, within room tokens if that can be done.
// stays are the messages that remain in view, whose names need no listing.
func (s *scribe) ledger(in Input, room int, stays []Message) *ledger {
	l := &ledger{entries: slices.Clone(s.entries), lost: s.lost}
	listRoom := min(in.Limit/10-pointerListRoom(in), room/3)
	var spent int
	l.files, spent = newest(in, s.files, listRoom/3, nil)
	listRoom, room = listRoom-spent, room-spent

	l.calls, spent = newest(in, s.calls, min(int(float64(in.Limit)*tuneSteps), room/6), func(line string) string {
		call, _, _ := strings.Cut(line, callArrow)
		return call
	})
	room -= spent
	l.fit(in, room-listRoom)

	shown := map[string]bool{}
	texts := []string{l.text(false, nil)}
	for i := range stays {
		for j := range stays[i].Blocks {
			texts = append(texts, stays[i].Blocks[j].readable())
		}
	}
	for _, text := range texts {
		for name := range names.In(text) {
			shown[name] = true
		}
	}
	unseen := func(list []string) []string {
		return slices.DeleteFunc(slices.Clone(list), func(name string) bool { return shown[name] })
	}
	l.names, spent = newest(in, unseen(s.used), int(float64(listRoom)*tuneUsedShare), nil)
	for _, name := range l.names {
		shown[name] = true
	}
	more, _ := newest(in, unseen(s.seen), listRoom-spent, nil)
	l.names = append(l.names, more...)
	return l
}

// newest returns the last distinct items of a list that fit in room, newest
// first, and their tokens. key, if not nil, says which items are the same.
func newest(in Input, list []string, room int, key func(string) string) (kept []string, tokens int) {
	have := map[string]bool{}
	for _, item := range slices.Backward(list) {
		k := item
		if key != nil {
			k = key(item)
		}
		if have[k] || item == "" {
			continue
		}
		n := in.Count(item) + 1
		if tokens+n > room {
			break
		}
		kept, tokens, have[k] = append(kept, item), tokens+n, true
	}
	return kept, tokens
}
