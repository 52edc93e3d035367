package store

import (
	"fmt"
	"slices"

	"github.com/winnow/winnow"
)

// An entry is one write to a session's log. Messages are numbered in the order
// in which they were added, and a branch is a list of such numbers, so an edit
// stores the edited message alone and not all that follows it.
type entry struct {
	Add []winnow.Message `json:"add,omitzero"`

	// Amend gives messages a new form that says the same: a flag, a cache mark.
	Amend []amendment `json:"amend,omitzero"`

	// Branch, if not nil, is the new history, and the old one is kept as a
	// branch. Otherwise the added messages extend the history.
	Branch spans `json:"branch,omitzero"`

	// Merges says that Branch holds all of the old history, which is therefore
	// not kept. A release that does not know the field lists one branch more.
	Merges bool `json:"merges,omitzero"`
}

type amendment struct {
	At      int            `json:"at"`
	Message winnow.Message `json:"message"`
}

func (e entry) onlyAppends() bool { return e.Amend == nil && e.Branch == nil }

// spans is a list of message numbers, as half-open ranges.
type spans [][2]int

func (s spans) with(from, to int) spans {
	switch last := len(s) - 1; {
	case from == to:
		return s
	case last >= 0 && s[last][1] == from:
		s[last][1] = to
		return s
	}
	return append(s, [2]int{from, to})
}

func (s spans) numbers() []int {
	var numbers []int
	for _, span := range s {
		for n := span[0]; n < span[1]; n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// last returns the last number, or -1 if there is none.
func (s spans) last() int {
	if len(s) == 0 {
		return -1
	}
	return s[len(s)-1][1] - 1
}

// inserted returns a copy of s in which a range of numbers follows after.
func (s spans) inserted(after, from, to int) spans {
	var out spans
	for _, n := range s.numbers() {
		out = out.with(n, n+1)
		if n == after {
			out = out.with(from, to)
		}
	}
	return out
}

func (s spans) startsWith(prefix spans) bool {
	last := len(prefix) - 1
	return last < 0 || last < len(s) && slices.Equal(s[:last], prefix[:last]) &&
		s[last][0] == prefix[last][0] && s[last][1] >= prefix[last][1]
}

// within reports whether the spans name no more than count messages, all of
// them below count.
func (s spans) within(count int) bool {
	total := 0
	for _, span := range s {
		total += span[1] - span[0]
		if span[0] < 0 || span[0] > span[1] || span[1] > count || total > count {
			return false
		}
	}
	return true
}

// A journal is a whole log, read back.
type journal struct {
	serial   int64
	entries  []progress // what each entry left
	messages []winnow.Message
	current  spans
	earlier  []spans
	refs     []string // of the first messages, made when needed
}

// progress is how far a log had come.
type progress struct {
	stored int // how many messages had been added
	last   int // the number of the history's last message, or -1
}

// after returns the progress of the log's first entries.
func (j *journal) after(entries int) progress {
	if entries == 0 {
		return progress{last: -1}
	}
	return j.entries[entries-1]
}

func (j *journal) apply(e entry) error {
	count := len(j.messages) + len(e.Add)
	unknown := func(a amendment) bool { return a.At < 0 || a.At >= len(j.messages) }
	if !e.Branch.within(count) || slices.ContainsFunc(e.Amend, unknown) {
		return fmt.Errorf("it names a message that is not among the %d stored", count)
	}
	for _, a := range e.Amend {
		j.messages[a.At] = a.Message
	}
	switch {
	case e.Branch == nil:
		j.current = j.current.with(len(j.messages), count)
	case e.Merges:
		j.current = e.Branch
	default:
		j.earlier, j.current = append(j.earlier, j.current), e.Branch
	}
	j.messages = append(j.messages, e.Add...)
	j.entries = append(j.entries, progress{count, j.current.last()})
	return nil
}

// branch returns the messages of s, which share their blocks with the journal.
func (j *journal) branch(s spans) []winnow.Message {
	var messages []winnow.Message
	for _, span := range s {
		messages = append(messages, j.messages[span[0]:span[1]]...)
	}
	return messages
}

// upTo returns the history up to and with the message of that number.
func (j *journal) upTo(number int) []winnow.Message {
	return j.branch(j.current)[:slices.Index(j.current.numbers(), number)+1]
}

// abandoned returns the earlier branches that no later one takes up again.
func (j *journal) abandoned() []spans {
	var branches []spans
	for i, branch := range j.earlier {
		continues := func(later spans) bool { return later.startsWith(branch) }
		if !continues(j.current) && !slices.ContainsFunc(j.earlier[i+1:], continues) {
			branches = append(branches, branch)
		}
	}
	return branches
}

// diff returns the entry that makes history the current branch, and false if
// it already is.
func (j *journal) diff(history []winnow.Message) (entry, bool) {
	var e entry
	old := j.current.numbers()
	m := matcher{journal: j, old: old, used: make([]bool, len(j.messages))}
	branch := spans{}
	extends := len(history) >= len(old)
	for i, message := range history {
		n, stored := m.match(message)
		if !stored {
			n = len(j.messages) + len(e.Add)
			e.Add = append(e.Add, message.Clone())
		} else if !sameForm(j.messages[n], message) {
			e.Amend = append(e.Amend, amendment{n, message.Clone()})
		}
		extends = extends && (i >= len(old) || n == old[i])
		branch = branch.with(n, n+1)
	}
	if !extends || len(old)+len(e.Add) != len(history) {
		e.Branch = branch
	}
	return e, e.Add != nil || !e.onlyAppends()
}

// withSystem returns the entry that gives the history another system prompt.
func (j *journal) withSystem(prompt []winnow.Message) entry {
	branch := spans{}.with(len(j.messages), len(j.messages)+len(prompt))
	_, rest := j.splitSystem(j.current)
	for _, n := range rest {
		branch = branch.with(n, n+1)
	}
	return entry{Add: cloneMessages(prompt), Branch: branch}
}

// A matcher finds the stored message, if any, behind each message of a history
// in turn. It gives none twice, so that an amendment touches one place.
type matcher struct {
	*journal
	old  []int // the current branch
	next int   // the place in old where the next message is expected
	used []bool

	// These are made at the first message that is not where it was expected.
	byContent map[content][]int
	place     map[int]int
}

type content struct{ ref, id, raw string }

func (m *matcher) match(message winnow.Message) (int, bool) {
	at := m.next
	m.next++
	if at < len(m.old) && !m.used[m.old[at]] && m.messages[m.old[at]].Equal(message) {
		m.used[m.old[at]] = true
		return m.old[at], true
	}
	if m.byContent == nil {
		m.index()
	}
	if len(m.byContent) == 0 {
		return 0, false
	}
	key := content{message.Ref(), message.ID, message.Raw}
	for len(m.byContent[key]) > 0 {
		n := m.byContent[key][0]
		m.byContent[key] = m.byContent[key][1:]
		if !m.used[n] && m.messages[n].Equal(message) {
			if at, ok := m.place[n]; ok {
				m.next = at + 1
			}
			m.used[n] = true
			return n, true
		}
	}
	return 0, false
}

func (m *matcher) index() {
	m.byContent, m.place = map[content][]int{}, map[int]int{}
	m.refs = append(m.refs, make([]string, len(m.messages)-len(m.refs))...)
	for n, message := range m.messages {
		if m.used[n] {
			continue
		}
		if m.refs[n] == "" {
			m.refs[n] = message.Ref()
		}
		key := content{m.refs[n], message.ID, message.Raw}
		m.byContent[key] = append(m.byContent[key], n)
	}
	for at, n := range m.old {
		if !m.used[n] {
			m.place[n] = at
		}
	}
}

// sameMessages reports whether a and b would be stored alike.
func sameMessages(a, b []winnow.Message) bool {
	return slices.EqualFunc(a, b, func(x, y winnow.Message) bool { return x.Equal(y) && sameForm(x, y) })
}

// sameForm compares what [winnow.Message.Equal] ignores.
func sameForm(a, b winnow.Message) bool {
	return a.Important == b.Important && a.ID == b.ID && a.Name == b.Name && a.Overhead == b.Overhead &&
		a.Raw == b.Raw && sameBlockForms(a.Blocks, b.Blocks)
}

func sameBlockForms(a, b []winnow.Block) bool {
	return slices.EqualFunc(a, b, func(x, y winnow.Block) bool {
		return x.Cache == y.Cache && x.Raw == y.Raw && sameBlockForms(x.Content, y.Content)
	})
}

func cloneMessages(messages []winnow.Message) []winnow.Message {
	out := slices.Clone(messages)
	for i := range out {
		out[i] = out[i].Clone()
	}
	return out
}
