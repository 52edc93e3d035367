package ledger

// This file chooses passages: first those that have a claim to stay, and then
// the rest by their worth for each token.

import "github.com/winnow/winnow/internal/toolcall"

// userBytes is how much of the start of each of the user's messages has a claim.
const userBytes = 2000

// choose makes its choices in the order in which they are to stay, until a
// little more than the budget is spent.
func (f *fitter) choose(budget int) {
	live, plan := 0, none
	for i := range f.items {
		switch it := &f.items[i]; {
		case it.Kind == User || it.Kind == Request:
			live = i
		case it.Role == toolcall.Plans:
			plan = i
		}
	}
	// What a host adds to each of the user's messages is said once, if room is short.
	short := f.userTokens() > budget/4
	opens := func(p *passage) bool { return p.start < userBytes && (!short || !p.repeated) }
	f.claim(budget/2, func(it *item, p *passage) bool { return it.Task && p.start < userBytes || it.Kind == Request })
	flagged := func(it *item, _ *passage) bool { return it.Important || it.Kind == Summary }
	f.claim((budget-f.spent)*3/4, flagged)
	f.claim((budget-f.spent)/4, func(_ *item, p *passage) bool { return int(p.item) == plan })
	f.claim((budget-f.spent)/2, func(it *item, p *passage) bool {
		return it.InUse || it.Role == toolcall.Instructs && int(p.item) > live
	})
	f.claim((budget-f.spent)*2/3, func(it *item, p *passage) bool { return (it.Kind == User || it.Role == toolcall.AsksUser) && opens(p) })
	f.claim(budget-f.spent, flagged)
	f.claim((budget-f.spent)/4, func(it *item, _ *passage) bool { return it.Task })

	f.enqueue(func(it *item, p *passage) bool {
		return !p.repeated && (it.Role != toolcall.Plans || int(p.item) == plan)
	})
	const extraPercent = 10
	f.takeBest(budget+budget*extraPercent/100, false)
}

// userTokens returns the size of what the user said, less that still in view.
func (f *fitter) userTokens() int {
	tokens := 0
	for i := range f.items {
		if it := &f.items[i]; it.Kind == User && !it.inView {
			tokens += f.tokensOf(it.first, it.end)
		}
	}
	return tokens
}

// claim chooses all the passages that have a claim or, if those take more than
// so many tokens, the best of them.
func (f *fitter) claim(tokens int, has func(*item, *passage) bool) {
	f.enqueue(has)
	all := 0
	for _, b := range f.queue.bids {
		p := &f.passages[b.passage]
		all += int(p.tokens)
		if it := &f.items[p.item]; b.passage == it.first {
			all += int(it.label)
		}
	}
	f.takeBest(f.spent+tokens, all <= tokens)
}

func (f *fitter) enqueue(wanted func(*item, *passage) bool) {
	f.queue.reset()
	for i := range f.passages {
		p := &f.passages[i]
		p.wanted = !p.chosen && wanted(&f.items[p.item], p)
		if p.wanted {
			f.queue.push(int32(i), f.rank(int32(i)))
		}
	}
}

// takeBest chooses from the queue until so many tokens are spent. A passage
// that adds nothing is left out, unless all are wanted.
func (f *fitter) takeBest(limit int, all bool) {
	const mostMisfits = 8
	for misfits := 0; misfits < mostMisfits; {
		i, was := f.queue.pop()
		if i == none {
			return
		}
		p := &f.passages[i]
		if p.chosen {
			continue
		}
		// What was chosen since may have made it worth less.
		rank := f.rank(i)
		if rank < was-1 {
			f.queue.push(i, rank)
			continue
		}
		if rank == 0 && !all && p.to > p.from {
			continue
		}
		mark, spent := len(f.choices), f.spent
		f.take(i)
		if f.spent > limit {
			f.undo(mark, spent)
			misfits++
			continue
		}
		f.choices[len(f.choices)-1].spent = int32(f.spent)
		for _, c := range f.choices[mark:] {
			f.show(&f.passages[c.passage])
		}
		for _, c := range f.choices[mark:] {
			f.rebid(c)
		}
	}
}

// rank returns the rank of a passage's gain for each token. It pays half for what
// it needs, which others may need too.
func (f *fitter) rank(i int32) int {
	const gapTokens, precision = 3, 16
	p := &f.passages[i]
	it := &f.items[p.item]
	gain, tokens := f.gain(p), int64(p.tokens)
	for up := p.parent; up != none && !f.passages[up].chosen; up = f.passages[up].parent {
		tokens += int64(f.passages[up].tokens) / 2
	}
	if !it.shown {
		tokens += int64(it.opening) / 2
	}
	// A gap is harder to read than its one token says.
	for _, next := range [2]int32{i - 1, i + 1} {
		if next >= it.first && next < it.end && !f.passages[next].chosen {
			tokens += gapTokens
		}
	}
	return rankOf(gain * precision / max(tokens, 1))
}

// rebid queues again the passages that a choice has made cheaper.
func (f *fitter) rebid(c choice) {
	it := &f.items[f.passages[c.passage].item]
	from, to := max(c.passage-1, it.first), min(c.passage+2, it.end)
	if c.opens {
		from, to = it.first, it.end
	}
	for i := from; i < to; i++ {
		if p := &f.passages[i]; p.wanted && !p.chosen {
			f.queue.push(i, f.rank(i))
		}
	}
}

// take chooses a passage with all that it needs.
func (f *fitter) take(i int32) {
	f.stack = append(f.stack[:0], i)
	for len(f.stack) > 0 {
		i, f.stack = f.stack[len(f.stack)-1], f.stack[:len(f.stack)-1]
		if i == none || f.passages[i].chosen {
			continue
		}
		p := &f.passages[i]
		it := &f.items[p.item]
		f.choices = append(f.choices, choice{passage: i, opens: !it.shown})
		if !it.shown {
			f.spent += int(it.label)
			f.stack = append(f.stack, f.needs[it.needsFrom:it.needsTo]...)
		}
		p.chosen, it.shown = true, true
		f.spent += int(p.tokens)
		f.stack = append(f.stack, p.parent)
		// Closing brackets and rules go with the line above them.
		if i+1 < it.end && i+1 != it.output && f.passages[i+1].from == f.passages[i+1].to {
			f.stack = append(f.stack, i+1)
		}
	}
}

// undo takes back the choices from mark on.
func (f *fitter) undo(mark, spent int) {
	for _, c := range f.choices[mark:] {
		p := &f.passages[c.passage]
		p.chosen = false
		if c.opens {
			f.items[p.item].shown = false
		}
	}
	f.choices, f.spent = f.choices[:mark], spent
}
