package store

import (
	"errors"
	"slices"

	"github.com/winnow/winnow"
)

// made stands for the number of a message that winnow wrote, such as a summary.
const made = -1

// A checkpoint is the view of a log's first entries. Since a view that is fed
// back with what is new gives what the whole history would, nothing before it
// needs to be read.
type checkpoint struct {
	Entries int   `json:"entries"` // how many it covers
	Stored  int   `json:"stored"`  // how many messages those added
	Branch  spans `json:"branch"`  // the history that it stands for

	Messages []winnow.Message `json:"messages"`
	Numbers  []int            `json:"numbers"` // the original of each of Messages
}

func (c *checkpoint) validate(head Head) error {
	unknown := func(n int) bool { return n < made || n >= c.Stored }
	if c.Entries < 0 || c.Entries > head.Len || !c.Branch.within(c.Stored) ||
		len(c.Numbers) != len(c.Messages) || slices.ContainsFunc(c.Numbers, unknown) {
		return errors.New("it does not match the log")
	}
	return nil
}

// extend takes in an entry that only appends.
func (c *checkpoint) extend(e entry) {
	c.Branch = c.Branch.with(c.Stored, c.Stored+len(e.Add))
	for _, m := range e.Add {
		c.add(m, c.Stored)
		c.Stored++
	}
	c.Entries++
}

func (c *checkpoint) add(m winnow.Message, number int) {
	c.Messages, c.Numbers = append(c.Messages, m), append(c.Numbers, number)
}

// after returns the checkpoint that holds what a strategy made of this one.
func (c *checkpoint) after(res winnow.Result) *checkpoint {
	numbers := slices.Repeat([]int{made}, len(res.Messages))
	for i, o := range res.Report.Outcomes {
		if o.At >= 0 {
			numbers[o.At] = c.Numbers[i]
		}
	}
	return &checkpoint{c.Entries, c.Stored, slices.Clone(c.Branch), slices.Clone(res.Messages), numbers}
}

// emptyCheckpoint returns a checkpoint at the end of j that lacks its messages.
func (j *journal) emptyCheckpoint() *checkpoint {
	return &checkpoint{Entries: j.entries, Stored: len(j.messages), Branch: slices.Clone(j.current)}
}

func (c *checkpoint) addOriginals(j *journal, numbers []int) {
	for _, n := range numbers {
		c.add(j.messages[n], n)
	}
}

// rebase returns a checkpoint at the end of j that has this one's cuts. It fails
// unless the history that they were made on stands, but for its system prompt.
func (c *checkpoint) rebase(j *journal) (*checkpoint, bool) {
	if c.Stored > len(j.messages) {
		return nil, false
	}
	oldSystem, old := j.splitSystem(c.Branch)
	system, rest := j.splitSystem(j.current)
	if len(old) == 0 || len(old) > len(rest) || !slices.Equal(old, rest[:len(old)]) {
		return nil, false
	}
	next := j.emptyCheckpoint()
	next.addOriginals(j, system)
	opening := len(oldSystem) > 0
	for i, m := range c.Messages {
		n := c.Numbers[i]
		if opening = opening && m.Role == winnow.RoleSystem && (n == made || slices.Contains(oldSystem, n)); opening {
			continue
		}
		if n != made {
			m = withForm(m, j.messages[n])
		}
		next.add(m, n)
	}
	next.addOriginals(j, rest[len(old):])
	return next, true
}

// splitSystem returns the numbers of a branch's system prompt and of the rest.
func (j *journal) splitSystem(branch spans) (system, rest []int) {
	numbers := branch.numbers()
	n := 0
	for n < len(numbers) && j.messages[numbers[n]].Role == winnow.RoleSystem {
		n++
	}
	return numbers[:n], numbers[n:]
}

// withForm gives a message of a view the present flag, ID and cache marks of
// its original.
func withForm(m, original winnow.Message) winnow.Message {
	if m.Equal(original) {
		return original
	}
	m = cloneMessage(m)
	m.Important, m.ID = original.Important, original.ID
	// A cut removes thinking, which comes first, so blocks pair from the end.
	for i, k := len(m.Blocks)-1, len(original.Blocks)-1; i >= 0 && k >= 0; i, k = i-1, k-1 {
		m.Blocks[i].Cache = original.Blocks[k].Cache
	}
	return m
}
