package winnow

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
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
	merged  bool // an earlier ledger; a view has one at most, so any other was typed

	// The lists are oldest first here, and may repeat themselves.
	files, calls []string

	names  names.Ranking
	listed []string // by the last ledger, best first
}

// What a name counts for, by where it stood: in tool output, in the model's
// words, in its calls, or in the user's words.
const weightSeen, weightSaid, weightUsed, weightTyped = 1, 2, 5, 20

// task returns the entry of the task, if it was folded.
func (s *scribe) task() *ledgerEntry {
	if i := slices.IndexFunc(s.entries, func(e ledgerEntry) bool { return e.kind == entryTask }); i >= 0 {
		return &s.entries[i]
	}
	return nil
}

// round takes down one round. task is the index in it of the task, if any.
func (s *scribe) round(round []Message, task int) {
	if old, ok := parseLedger(&round[0]); ok && !s.merged {
		s.merged = true
		s.entries, s.lost = append(s.entries, old.entries...), s.lost || old.lost
		s.files, s.calls, s.listed = appendReversed(s.files, old.files), appendReversed(s.calls, old.calls), append(s.listed, old.names...)
		// An entry's names are listed once the entry itself has to go.
		for _, e := range old.entries {
			if e.kind == entryReply {
				s.names.Add(e.text, weightUsed)
			} else {
				s.names.Add(e.text, weightTyped)
			}
		}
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
	case m.isDigest() && strings.HasPrefix(b.Text, marker.Summary):
		add(entrySummary, b.Text)
	case m.Role == RoleUser && (b.typed() || b.isDigest() || b.Kind == BlockMedia):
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
			s.names.Add(text, weightTyped)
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
		for i, name := range mentioned(note) {
			s.names.Credit(name, weightSaid*(1+4/float64(i+2)))
		}
	case b.Kind == BlockText && m.Role == RoleAssistant:
		if s.names.Add(b.Text, weightSaid); reply {
			add(entryReply, gist(b.Text))
		}
	case b.Kind == BlockToolResult:
		s.names.Add(b.Text, weightSeen)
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
	fields := slices.DeleteFunc(args.Fields(call.Arguments), func(f args.Field) bool {
		_, _, pointer := marker.ParsePointer(f.Text)
		return pointer
	})
	for _, f := range fields {
		s.names.Add(f.Text, weightUsed)
	}
	if names.Reads(call.Name) || call.Name == markTool || call.Name == "think" {
		return
	}
	line, acts := describeCall(call, fields)
	switch files := changedFiles(call, fields); {
	case !acts || failed && len(files) > 0:
	case len(files) > 0:
		s.files = append(s.files, files...)
	case failed:
		s.calls = append(s.calls, fmt.Sprintf("%s%sfailed: %q", line, callArrow, why))
	default:
		s.calls = append(s.calls, line+callArrow+"ran")
	}
}

const callArrow = " => "

// describeCall puts a call on one line, and reports whether it may have had an
// effect.
func describeCall(call *Block, fields []args.Field) (line string, acts bool) {
	var shown []string
	worded := !names.RunsCommands(call.Name) // A command with numbers alone is a poll.
	for _, f := range fields {
		worded = worded || strings.Trim(f.Text, "0123456789") != ""
		if f.Key == "command" || f.Key == "cmd" {
			if command := strings.TrimPrefix(f.Text, "bash\n-lc\n"); names.RunsCommands(call.Name) {
				return clip.Line(call.Name+": "+command, 240), !names.OnlyLooks(command)
			} else if names.Reads(command) {
				return "", false // Some editors have one tool for all, and take the verb as an argument.
			}
		}
		if f.Text != "" {
			shown = append(shown, strings.TrimPrefix(clip.Line(f.Key, 40)+"="+clip.Line(f.Text, 120), "="))
		}
	}
	if _, note, evicted := call.pointer(); evicted && len(shown) == 0 {
		_, began, _ := strings.Cut(note, itBegan)
		shown, worded = append(shown, firstQuoted(began)), true
	}
	return clip.Line(call.Name+": "+strings.Join(shown, ", "), 240), worded
}

// firstQuoted returns the content of the Go string literal that text opens with.
func firstQuoted(text string) string {
	literal, _ := strconv.QuotedPrefix(text) // On any error the result is empty.
	content, _ := strconv.Unquote(literal)
	return content
}

// changedFiles returns the files that a call which is no command writes to.
func changedFiles(call *Block, fields []args.Field) []string {
	var files []string
	for _, f := range fields {
		if key := strings.ToLower(f.Key); !names.RunsCommands(call.Name) && len(f.Text) <= 300 && !strings.ContainsAny(f.Text, "\n,") &&
			(strings.HasSuffix(key, "path") || strings.HasSuffix(key, "file") || key == "filename") {
			files = append(files, f.Text)
		}
	}
	headings := patchHeadings(fields)
	if _, note, evicted := call.pointer(); evicted {
		_, quotation, _ := strings.Cut(note, itPatched)
		headings = strings.Split(firstQuoted(quotation), "; ")
	}
	for _, heading := range headings {
		if _, file, ok := strings.Cut(heading, patchFile); ok {
			files = append(files, file)
		}
	}
	return files
}

// ledger returns what was taken down, within room tokens if that can be done.
// stays are the messages that remain in view, whose names need no listing.
func (s *scribe) ledger(in Input, room int, stays []Message) *ledger {
	l := &ledger{entries: slices.Clone(s.entries), lost: s.lost}
	// The task is first in time, even if it stayed in view the longest.
	if i := slices.IndexFunc(l.entries, func(e ledgerEntry) bool { return e.kind == entryTask }); i > 0 {
		task := l.entries[i]
		l.entries = slices.Insert(slices.Delete(l.entries, i, i+1), 0, task)
	}
	// The lists make way for the user's words, down to a quarter of the ledger.
	spare := room
	for _, e := range l.entries {
		if e.kind != entryReply {
			spare -= in.Count(clip.Head(e.text, longEntry)) + 8
		}
	}
	spare = min(max(spare, room/4), headroom(in, BlockToolResult)/3)
	// Of the tenth for names, some is left to later pointers.
	listRoom := min(listRoom(in, stays), in.Limit*7/100, spare*2/3)
	var spent int
	l.files, spent = newest(in, s.files, listRoom/3, nil)
	listRoom, room = listRoom-spent, room-spent

	l.calls, spent = newest(in, s.calls, min(in.Limit/25, spare/3), func(line string) string {
		call, _, _ := strings.Cut(line, callArrow)
		if strings.HasSuffix(call, "…") {
			return clip.Head(call, 80) // Long calls that open alike are drafts of one thing.
		}
		return call
	})
	room -= spent
	if l.fit(in, room-listRoom); s.task() != nil && (len(l.entries) == 0 || l.entries[0].kind != entryTask) {
		l = &ledger{entries: []ledgerEntry{*s.task()}, lost: true}
		l.fit(in, room)
		return l
	}

	shown := names.NewSet()
	defer shown.Release()
	for _, e := range l.entries {
		shown.Show(e.text)
	}
	for _, line := range slices.Concat(l.files, l.calls) {
		shown.Show(line)
	}
	for i := range stays {
		for j := range stays[i].Blocks {
			stays[i].Blocks[j].showNames(shown)
		}
	}
	for _, name := range mergeRanks(s.names.Best(), s.listed, shown) {
		if shown.Shows(name) {
			continue
		}
		if listRoom -= in.Count(name) + 1; listRoom < 0 {
			break
		}
		l.names = append(l.names, name)
		shown.Show(name)
	}
	return l
}

// mergeRanks interleaves new names with old ones. A name that was listed high
// sinks a little at each fold, and one that is in both lists rises.
func mergeRanks(fresh, old []string, shown *names.Set) []string {
	fresh = slices.DeleteFunc(fresh, shown.Shows)
	weight := make(map[string]float64, len(fresh)+len(old))
	for i, name := range old {
		weight[name] = 1 / float64(i+20)
	}
	all := slices.Clone(old)
	for i, name := range fresh {
		if weight[name] == 0 {
			all = append(all, name)
		}
		weight[name] += 0.7 / float64(i+20)
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(cmp.Compare(weight[b], weight[a]), strings.Compare(a, b)) })
	return all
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
