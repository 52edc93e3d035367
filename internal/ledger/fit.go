package ledger

// This file fits a ledger to its room. Passages are chosen one by one, each with
// what it needs, and the ledger is as many of the first choices as fit.

import (
	"sync"
)

// Room says what a ledger has to fit in.
type Room struct {
	// Opening is the ledger's first line.
	Opening string

	// Tokens is the most that the ledger may take, as Count counts them.
	Tokens int
	Count  func(text string) int

	// InView is what the model sees after the ledger, which need not repeat it.
	InView []Entry
}

// An item is an entry with its passages: those of its words from first, and those
// of its output from output up to end.
type item struct {
	*Entry
	first, output, end int32
	label              int32 // estimated tokens
	opening            int32 // the same, with the passages that always go with it
	needsFrom, needsTo int32 // what it cannot be shown without, in the fitter's list
	inView, shown      bool
}

// A choice is a passage that was chosen.
type choice struct {
	passage int32
	opens   bool  // it is the first of its entry to be chosen
	spent   int32 // the estimated tokens of the ledger with it; 0 if it is there only for a later choice
}

// A fitter holds all that one Fit needs, and is used again by the next.
type fitter struct {
	items        []item
	passages     []passage
	hashes       []uint32 // of the passages' words
	needs        []int32  // the passages that items need
	memo         memo
	endsInGap    bool
	passageBytes int // the most; less in a very small ledger

	uses  []use // for each of hashes
	words []word
	pairs []uint16 // as word.shown, for two words in a row
	shift int      // from a hash to its slot in those

	choices []choice
	spent   int // estimated tokens
	queue   queue

	// Scratch.
	lines            map[string]bool
	calls            map[[2]string]int32
	mentions         []mention
	ancestors        []ancestor
	stack            []int32
	out, said, notes []byte
}

var fitters = sync.Pool{New: func() any { return &fitter{lines: map[string]bool{}, calls: map[[2]string]int32{}} }}

// Fit returns the text of the ledger within the room, or "" if there is no room
// for any of it. The same ledger and room always give the same text.
func (l *Ledger) Fit(room Room) string {
	f := fitters.Get().(*fitter)
	defer f.release()
	opening := room.Count(room.Opening)
	left := room.Tokens - opening
	f.passageBytes = min(max(left, leastSentenceBytes), mostPassageBytes)
	l.keepHolding(room.InView)
	f.read(l, room.InView)
	estimated, counted := f.sample(l, opening, room.Count)
	// The estimate is a little off, and it is cheaper to fall short than to count again.
	const aimPercent, leastPercent = 98, 93
	budget := left * estimated / counted * aimPercent / 100
	f.choose(budget)
	for tries := 0; ; tries++ {
		spent := f.keep(budget)
		if spent == 0 {
			return ""
		}
		text := f.write(room.Opening)
		tokens := room.Count(text) - opening
		switch {
		case tokens > left:
			budget = spent*left/tokens - spent*tries/100 - 1
		case tries == 0 && tokens < left*leastPercent/100 && spent < f.spent:
			budget = spent * left / max(tokens, 1) * aimPercent / 100
		default:
			return text
		}
	}
}

func (f *fitter) release() {
	clear(f.items)
	clear(f.lines)
	clear(f.calls)
	fitters.Put(f)
}

// read splits and weighs the entries.
func (f *fitter) read(l *Ledger, inView []Entry) {
	f.turn()
	f.items, f.choices, f.needs = f.items[:0], f.choices[:0], f.needs[:0]
	f.spent, f.endsInGap = 0, l.gap
	for i := range l.entries {
		f.addItem(&l.entries[i], false)
	}
	for i := range inView {
		f.addItem(&inView[i], true)
	}
	f.weigh()
	f.markRepeats()
	f.findTopic()
	f.findUses()
	f.link()
	for i := range f.passages {
		if p := &f.passages[i]; f.items[p.item].inView {
			p.chosen = true
			f.show(p)
		}
	}
}

// Estimated tokens of the parts of a label.
const labelTokens, refTokens, bytesPerToken = 4, 10, 4

func (f *fitter) addItem(e *Entry, inView bool) {
	it := item{Entry: e, inView: inView, first: int32(len(f.passages))}
	f.addText(len(f.items), e.Said, e.Kind, false)
	it.output = int32(len(f.passages))
	f.addText(len(f.items), e.Output, Call, true)
	it.end = int32(len(f.passages))
	it.label = labelTokens + int32(len(e.Name)+len(e.Note))/bytesPerToken
	if e.Kind != User && e.Said.Ref != "" {
		it.label += refTokens
	}
	if e.Output.Ref != "" {
		it.label += refTokens
	}
	f.items = append(f.items, it)
}

// sample returns the estimated and the true tokens of some of the text: that of
// the last ledger, which has been counted, or else a passage here and there.
func (f *fitter) sample(l *Ledger, opening int, count func(string) int) (estimated, counted int) {
	const passages, leastTokens = 64, 500
	if l.tokens > opening+leastTokens {
		for i := range f.items {
			if it := &f.items[i]; it.parsed {
				estimated += int(it.label) + f.tokensOf(it.first, it.end)
			}
		}
		return estimated + 1, l.tokens - opening
	}
	f.out = f.out[:0]
	for i := 0; i < len(f.passages); i += len(f.passages)/passages + 1 {
		p := &f.passages[i]
		f.out, estimated = append(append(f.out, f.text(int32(i))...), '\n'), estimated+int(p.tokens)
	}
	return estimated + 1, count(string(f.out)) + 1
}

func (f *fitter) tokensOf(from, to int32) int {
	tokens := 0
	for i := from; i < to; i++ {
		tokens += int(f.passages[i].tokens)
	}
	return tokens
}

func (f *fitter) text(i int32) string {
	p := &f.passages[i]
	if it := &f.items[p.item]; i >= it.output {
		return it.Output.body[p.start:p.end]
	}
	return f.items[p.item].Said.body[p.start:p.end]
}

// keep marks as many of the first choices as fit the budget, and returns what
// they take.
func (f *fitter) keep(budget int) (spent int) {
	n := 0
	for i, c := range f.choices {
		if int(c.spent) > budget {
			break
		}
		if c.spent > 0 {
			n, spent = i+1, int(c.spent)
		}
	}
	for i := range f.items {
		f.items[i].shown = false
	}
	for i, c := range f.choices {
		p := &f.passages[c.passage]
		p.chosen = i < n
		f.items[p.item].shown = f.items[p.item].shown || p.chosen
	}
	return spent
}
