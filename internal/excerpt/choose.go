package excerpt

// This file chooses the pieces to show.

import "container/heap"

const (
	// Every piece is worth this much, so that room is not left unused.
	leastWorth = 0.05
	// Added to a piece's bytes when it is ranked. Without it scraps would win,
	// and an excerpt would be mostly gaps.
	scrapBytes = 24
	// A piece next to a shown one reads better than one that stands alone.
	besideShown = 1.5
	// A piece is taken if it ranks this near the best. So each return to the
	// queue lowers its rank by a fixed share, which bounds the work.
	nearBest = 0.9
)

// choose shows the pieces that add the most for each byte, within maxBytes. It
// returns a bound on the excerpt's size, and whether any piece is shown.
func (t *tree) choose(maxBytes int) (size int, found bool) {
	t.weigh()
	t.pieces[root].shown, t.size, t.queue = true, len(Gap), t.queue[:0]
	for n := root + 1; n < t.end(); n++ {
		if t.eligible(n) {
			t.queue = append(t.queue, ranked{n, t.hope(n)})
		}
	}
	heap.Init(&t.queue)
	for len(t.queue) > 0 && t.size < maxBytes {
		n, before := t.queue.pop(), t.size
		if t.pieces[n].shown || before+t.growth(n) > maxBytes {
			continue
		}
		if p := &t.pieces[n]; p.from == p.to && p.extra == 0 && t.hidden(p.prev) {
			continue // A bracket or a rule says nothing without what it follows.
		}
		rank := t.try(n)
		switch {
		case t.size > maxBytes:
			t.undo(before)
		case len(t.queue) > 0 && rank < t.queue[0].rank*nearBest:
			t.undo(before)
			t.queue.push(ranked{n, rank})
		default:
			t.keep()
			found = true
		}
	}
	return t.size, found
}

func (t *tree) eligible(n id) bool {
	p := &t.pieces[n]
	return p.form == leaf && p.weight > 0 && !p.shown
}

// worth returns what n would add to the pieces that are shown.
func (t *tree) worth(n id) float32 {
	p := &t.pieces[n]
	sum := p.extra + leastWorth
	for _, w := range t.uses[p.from:p.to] {
		sum += t.words[w].worth
	}
	// The conversion rounds, so no processor fuses this with a later addition
	// and makes another choice.
	return float32(sum * p.weight)
}

// hope returns the rank of n if it needed nothing else.
func (t *tree) hope(n id) float32 {
	p := &t.pieces[n]
	return t.worth(n) * t.nearness(n) / float32(len(p.key)+len(p.text)+p.overhead())
}

func (t *tree) nearness(n id) float32 {
	if p := &t.pieces[n]; t.pieces[p.prev].shown || t.pieces[p.next].shown {
		return besideShown
	}
	return 1
}

// try shows n with all that it needs, and returns their rank together. What is
// needed counts for half its bytes, since other pieces will share it.
func (t *tree) try(n id) float32 {
	before, worth := t.size, t.worth(n)*t.nearness(n)
	t.trial = t.trial[:0]
	t.show(n)
	p := &t.pieces[n]
	return worth / float32((t.size-before+len(p.key)+len(p.text))/2+p.overhead())
}

func (p *piece) overhead() int {
	if p.key != "" {
		return len(Gap) // A field is no scrap, since it has its key and its record.
	}
	return scrapBytes
}

func (t *tree) show(n id) {
	if !t.hidden(n) {
		return
	}
	p := &t.pieces[n]
	t.show(p.parent)
	if p.shown { // Its parent brought it along.
		return
	}
	t.size += t.growth(n)
	p.shown = true
	t.trial = append(t.trial, n)
	t.show(p.needs)
	t.show(p.with)
}

func (t *tree) undo(size int) {
	for _, n := range t.trial {
		t.pieces[n].shown = false
	}
	t.size = size
}

// keep makes the last trial final. Its words are now said, and the pieces in
// and around it have become cheaper.
func (t *tree) keep() {
	for _, n := range t.trial {
		p := &t.pieces[n]
		t.said(p.from, p.to)
		t.offer(p.prev)
		t.offer(p.next)
		for c := p.first; c != none; c = t.pieces[c].next {
			t.offer(c)
		}
	}
}

func (t *tree) offer(n id) {
	if t.eligible(n) {
		t.queue.push(ranked{n, t.hope(n)})
	}
}

type ranked struct {
	piece id
	rank  float32
}

// A queue is a heap with the best piece first, and of equals the earliest.
type queue []ranked

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	return q[i].rank > q[j].rank || q[i].rank == q[j].rank && q[i].piece < q[j].piece
}

// Push and Pop pass no value, since one in an interface would be allocated.
func (q *queue) Push(any) {}
func (q *queue) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *queue) push(r ranked) {
	*q = append(*q, r)
	heap.Push(q, nil)
}

func (q *queue) pop() id {
	best := (*q)[0].piece
	heap.Pop(q)
	return best
}
