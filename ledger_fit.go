package winnow

import (
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/clip"
	"github.com/winnow/winnow/internal/names"
)

// The bytes of its start that a long entry keeps, at first and when pressed.
const longEntry, shortEntry = 2000, 300

// fit shrinks the entries until they take at most room tokens.
func (l *ledger) fit(in Input, room int) {
	f := ledgerFitter{in: in, entries: l.entries, tokens: make([]int, len(l.entries)), excess: -room}
	for i, e := range f.entries {
		f.set(i, e)
	}
	f.dropRepeats()
	ranks := rankEntries(f.entries)
	upTo := func(r entryRank) func(int) bool { return func(i int) bool { return ranks[i] <= r } }
	f.keepNewest(upTo(rankReply), min(in.Limit/32, room/4))

	f.shrink(upTo(rankFirstRule), longEntry)
	f.shrink(func(i int) bool { return f.tokens[i] > room/2 }, longEntry)
	f.shrink(upTo(rankReply), 0)
	f.shrink(upTo(rankFirstRule), shortEntry)
	f.shrink(upTo(rankOrdinary), 0)
	f.shrink(upTo(rankTask), longEntry)
	f.shrink(upTo(rankRule), 0)
	f.shrink(upTo(rankTask), shortEntry)
	f.shrink(upTo(rankFirstID), 0)
	f.shrink(upTo(rankFirstRule), 0)
	f.shrink(func(i int) bool { return ranks[i] == rankFlagged }, shortEntry/3)
	f.shrink(upTo(rankFlagged), 0)
	for size := shortEntry * 2 / 3; size > 16; size = size * 2 / 3 {
		f.shrink(upTo(rankTask), size)
	}
	f.shrink(upTo(rankTask), 0)

	l.entries = slices.DeleteFunc(f.entries, func(e ledgerEntry) bool { return e.kind == "" })
	l.lost = l.lost || f.lost
}

// entryRank orders entries by how late they give way.
type entryRank int

// The opening of a conversation frames all of it: that is where the booking
// number and the lasting rules are given. Later messages use the words of a
// rule in passing, and so rank below the first few.
const (
	rankReply entryRank = iota
	rankOrdinary
	rankRule
	rankFirstID
	rankFirstRule
	rankFlagged
	rankTask
)

func rankEntries(entries []ledgerEntry) []entryRank {
	ranks := make([]entryRank, len(entries))
	ids, rules := 3, 5
	for i, e := range entries {
		switch rule := e.kind != entryReply && statesRule(e.text); {
		case e.kind == entryTask:
			ranks[i] = rankTask
		case e.flagged() || e.kind == entrySummary:
			ranks[i] = rankFlagged
		case rule && rules > 0:
			ranks[i], rules = rankFirstRule, rules-1
		case ids > 0 && names.HasID(e.text):
			ranks[i], ids = rankFirstID, ids-1
		case rule:
			ranks[i] = rankRule
		case e.kind != entryReply:
			ranks[i] = rankOrdinary
		}
	}
	return ranks
}

// A ledgerFitter edits entries, and leaves a zero one for each that it drops.
type ledgerFitter struct {
	in      Input
	entries []ledgerEntry
	tokens  []int
	excess  int
	lost    bool
}

func (f *ledgerFitter) set(i int, e ledgerEntry) {
	f.excess -= f.tokens[i]
	if f.entries[i], f.tokens[i] = e, 0; e.kind != "" {
		f.tokens[i] = f.in.Count(e.heading()) + f.in.Count(e.text)
	}
	f.excess += f.tokens[i]
}

// dropRepeats keeps a long text once, as hosts attach one reminder to many
// messages.
func (f *ledgerFitter) dropRepeats() {
	have := map[string]bool{}
	for i, e := range slices.Backward(f.entries) {
		if len(e.text) > 80 && have[e.text] && !e.flagged() {
			f.set(i, ledgerEntry{})
		}
		have[e.text] = true
	}
}

// keepNewest drops the chosen entries but for the newest that fit in room.
func (f *ledgerFitter) keepNewest(chosen func(i int) bool, room int) {
	for i := range slices.Backward(f.entries) {
		if !chosen(i) {
			continue
		}
		if room -= f.tokens[i]; room < 0 {
			f.set(i, ledgerEntry{})
		}
	}
}

// shrink clips the chosen entries to size bytes, or with size 0 drops them,
// oldest first, until the ledger fits.
func (f *ledgerFitter) shrink(chosen func(i int) bool, size int) {
	for i, e := range f.entries {
		switch {
		case f.excess <= 0:
			return
		case e.kind == "" || !chosen(i):
		case size == 0:
			f.lost = f.lost || e.kind != entryReply
			f.set(i, ledgerEntry{})
		default:
			f.set(i, e.clipped(size))
		}
	}
}

const entryGap = "\n[…]\n"

// clipped returns the entry with its first size characters, the sentences
// after them that state rules, and its end.
func (e ledgerEntry) clipped(size int) ledgerEntry {
	head := e.text
	runes := 0
	for i := range e.text {
		if runes++; runes > size {
			head = e.text[:i]
			break
		}
	}
	rest := e.text[len(head):]
	tail := clip.Tail(rest, size/8)
	var rules []string
	for sentence := range sentences(rest[:len(rest)-len(tail)], head) {
		if len(rules) < 3 && len(sentence) <= 240 && statesRule(sentence) {
			rules = append(rules, sentence)
		}
	}
	parts := slices.Concat([]string{head}, rules, []string{tail})
	if e.kind == entryOutput {
		for i := 1; i < len(parts); i++ {
			parts[i] = "| " + strings.TrimPrefix(parts[i], "| ")
		}
	}
	text := strings.Join(parts, entryGap)
	if len(text)+80 > len(e.text) {
		return e
	}
	if e.ref == "" && e.kind != entryOutput && e.kind != entryNoted && e.kind != entrySummary {
		e.ref = (&Block{Text: e.text}).originalRef()
	}
	e.text = text
	return e
}

// sentences yields the sentences and lines of text. The first is completed from
// the end of before, which text continues.
func sentences(text, before string) func(yield func(string) bool) {
	const ends = ".!?\n"
	return func(yield func(string) bool) {
		text = before[strings.LastIndexAny(before, ends)+1:] + text
		start := 0
		for i := range len(text) {
			last := i+1 == len(text)
			if last || text[i] == '\n' || strings.IndexByte(ends, text[i]) >= 0 && text[i+1] == ' ' {
				if !yield(strings.TrimSpace(text[start : i+1])) {
					return
				}
				start = i + 1
			}
		}
	}
}
