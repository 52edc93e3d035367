// The strategy that replaces old rounds by a model's summary.

package winnow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Compaction replaces old rounds by a model's summary, before a verbatim tail.
// The task and flagged messages stay word for word. The summary is a flagged
// user message, and is folded into the next one.
//
// If the summary fails, is blank or is too long, the error wraps [ErrSummary]
// and nothing is cut, unless a [Chain] has a fallback.
//
// Make a Compaction once, outside the loop, and use it by pointer: unless
// [Options.State] is set it keeps a state of its own, so that no summary is
// paid for twice. A summary stands for as long as the history before it is
// unchanged; a last user message may come and go, as a reminder does. It is safe
// for concurrent use.
type Compaction struct {
	// Summarizer asks a model for a summary. It must honour ctx, be safe for
	// concurrent use, and return an error for a reply that was cut off at its
	// length limit. Package llm has one for each format.
	Summarizer func(ctx context.Context, req SummaryRequest) (Summary, error)

	// Instructions are added to what the summariser is asked for.
	Instructions string

	// InputTokens is the most that one call to the summariser may read; more is
	// summarised in pieces. The default is the room in the budget, but at least
	// 4,000 and at most 100,000.
	InputTokens int

	// Prose, if set, marks the messages that may be summarised. All else stays
	// in place, as does any message that holds more than text.
	Prose func(Message) bool

	// Trigger and Target are as in [Plan]. The defaults are 0.7, and half of
	// Trigger. Triggers from 0.25 to 0.7 are useful. They are not used inside
	// [Auto], or after the first link of a [Chain].
	Trigger, Target float64

	state  State
	once   sync.Once
	pieces *lru.Cache[historyKey, string] // of summaries that failed part way
}

// Plan implements [Planner].
func (c *Compaction) Plan(Options) (Plan, error) {
	if c == nil {
		return Plan{}, fmt.Errorf("%w: the Compaction is nil", ErrSummary)
	}
	p := shares(c.Trigger, c.Target, 0.7, 0.35)
	p.State = &c.state
	return p, nil
}

// Reduce implements [Strategy].
func (c *Compaction) Reduce(ctx context.Context, in Input) (Output, error) {
	unchanged := Output{Messages: in.Messages}
	goal, size := aim(in), in.Size(in.Messages)
	if in.Forced {
		goal = min(goal, size/2)
	}
	allowance := min(max(in.Target/3, leastSummary), maxSummary)
	before, old, after := c.split(in, goal-allowance-summaryFrame)
	if size <= goal || !slices.ContainsFunc(old, func(m Message) bool { return !m.isDigest() && !m.isFiller() }) {
		return unchanged, nil
	}
	if c.Summarizer == nil {
		return Output{}, fmt.Errorf("%w: Compaction has no Summarizer", ErrSummary)
	}
	// No summary can help if what must stay leaves no room for one.
	kept := in.Size(slices.Concat(before, after))
	room := digestRoom(in) - (kept - in.Size(nil)) - summaryFrame
	if allowance = min(allowance, room); allowance < leastSummary {
		return unchanged, nil
	}

	var out Output
	text, err := c.summarize(ctx, in, old, allowance, &out.Usage)
	if err != nil {
		return out, fmt.Errorf("%w: %w", ErrSummary, err)
	}
	if tokens := in.Count(text); tokens > allowance && (tokens > room || kept+tokens >= size) {
		return out, fmt.Errorf("%w: it has %d tokens, and %d were asked for", ErrSummary, tokens, allowance)
	}
	summary := in.Digest(text)
	in.Note(Outcome{Fate: Summarized, Reason: "older than the verbatim tail"}, old...)
	out.Messages = slices.Concat(before, []Message{summary}, after)
	return out, nil
}

// Sizes of a summary, in tokens. The frame is its opening line and its seam.
const leastSummary, maxSummary, summaryFrame = 16, 4096, 50

// split parts the history into the rounds to summarise, and those that stay
// before and after the summary, which are to take about keep tokens.
func (c *Compaction) split(in Input, keep int) (before, old, after []Message) {
	rounds := Rounds(in.Messages)
	stays := c.mustStay(in, rounds)
	for r, round := range rounds {
		if stays[r] {
			keep -= in.Tokens(round...)
		}
	}
	tail := len(rounds)
	for tail > 0 && !rounds[tail-1][0].isDigest() {
		if !stays[tail-1] {
			if keep -= in.Tokens(rounds[tail-1]...); keep < 0 {
				break
			}
		}
		tail--
	}

	// The summary follows what was said before it, but precedes the live request
	// unless that is the task, so that the model takes up no finished one again.
	request, task, start := in.Request(), in.Task(), 0
	for r, round := range rounds {
		start += len(round)
		switch {
		case r < tail && !stays[r]:
			old = append(old, round...)
			before = append(before, essentials(in, &round[0])...)
		case r >= tail || c.Prose != nil && len(old) > 0 || start > request && request != task:
			after = append(after, round...)
		default:
			before = append(before, round...)
		}
	}
	return before, old, after
}

// mustStay reports for each round whether it is to be kept as it is.
func (c *Compaction) mustStay(in Input, rounds [][]Message) []bool {
	stays := make([]bool, len(rounds))
	task, end := in.Task(), len(in.Messages)
	unknownRoom := in.Target / 4
	for r, round := range slices.Backward(rounds) {
		end -= len(round)
		if round[0].isDigest() && !in.Required(round[0]) {
			continue
		}
		stays[r] = r == len(rounds)-1 || end <= task && task < end+len(round) || slices.ContainsFunc(round, func(m Message) bool {
			return m.Important || in.Required(m) || c.Prose != nil && !m.isFiller() && (!m.onlyText() || !c.Prose(m))
		})
		// Nobody can summarise a block that nobody can read, so those stay while
		// there is room for them.
		if tokens := in.Tokens(round...); !stays[r] && anyHas(round, BlockOpaque) && tokens <= unknownRoom {
			stays[r], unknownRoom = true, unknownRoom-tokens
		}
	}
	return stays
}

// essentials returns what must stay verbatim of m, if it is a ledger.
func essentials(in Input, m *Message) []Message {
	l, ok := parseLedger(m)
	if !ok {
		return nil
	}
	l.entries = slices.DeleteFunc(l.entries, func(e ledgerEntry) bool { return !e.flagged() })
	if l.files, l.calls, l.names = nil, nil, nil; len(l.entries) == 0 {
		return nil
	}
	return []Message{User(l.text(in.Tools))}
}

// summarize returns a summary of old of about allowance tokens at most. Each
// piece of a long transcript is folded into the summary of those before it.
func (c *Compaction) summarize(ctx context.Context, in Input, old []Message, allowance int, usage *Usage) (string, error) {
	c.once.Do(func() { c.pieces, _ = lru.New[historyKey, string](256) }) // It fails only for no size.
	input := c.InputTokens
	if input <= 0 {
		input = min(max(in.Limit, 4000), 100_000)
	}
	allowance = min(allowance, max(input/4, leastSummary))
	system := summarySystem(allowance, c.Instructions)
	room := input - in.Count(system) - in.Count(summaryPrompt("-", "")) - allowance*5/4
	if room < 64 {
		return "", fmt.Errorf("InputTokens is %d, which leaves no room for a transcript", input)
	}

	summary := ""
	var paid []historyKey
	pieces := transcriptPieces(in, old, room)
	for i, piece := range pieces {
		req := SummaryRequest{System: system, Prompt: summaryPrompt(summary, piece), MaxTokens: allowance}
		h := newHasher()
		h.text(req.System, req.Prompt)
		paid = append(paid, h.key())
		var known bool
		if summary, known = c.pieces.Get(h.key()); known {
			continue
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
		reply, err := c.Summarizer(ctx, req)
		reply.Usage.Calls = 1
		if usage.Add(reply.Usage); err != nil {
			return "", err
		}
		summary = strings.TrimSpace(reply.Text)
		switch tokens := in.Count(summary); {
		case summary == "":
			return "", errors.New("it is blank")
		case tokens <= allowance:
			c.pieces.Add(h.key(), summary)
		case i < len(pieces)-1 && tokens > 2*allowance:
			return "", fmt.Errorf("it has %d tokens, and %d were asked for", tokens, allowance)
		}
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	for _, key := range paid {
		c.pieces.Remove(key) // The state has the summary from here on.
	}
	return summary, nil
}
