package memory

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/winnow/winnow/memory/internal/words"
	"github.com/winnow/winnow/store"
)

// Ranking is BM25, in which a passage also counts the terms of its neighbours at
// a lower weight.
const (
	saturation   = 1.2 // BM25's k1
	lengthWeight = 0.6 // BM25's b

	// What a term counts for, where it is 1 in its own passage.
	beside   = 0.25 // in the passages next to it
	nextBut1 = 0.2  // in those one further
	inAnswer = 0.6  // in the passage that follows a question with it
	firstUse = 1.5  // where a source first has it, and so brings the subject up

	sourceWeight = 0.1  // of the whole source's score, in each passage's
	dateWeight   = 2.0  // of a date in the query, as against a term that is as rare
	letterWeight = 0.3  // of a single letter of Chinese or Japanese
	nameWeight   = 0.02 // of a speaker's name as a term of a conversation
	tellingBonus = 0.15 // for each sign that a passage tells something
	otherSpeaker = 0.6  // of the side that the query is not about
)

// A queryTerm is a distinct term of a query.
type queryTerm struct {
	text   string
	weight float64
}

func queryTerms(query string) []queryTerm {
	var telling, stops []queryTerm
	seen := map[string]bool{}
	for _, t := range new(words.Analyzer).Terms(query) {
		switch {
		case seen[t.Text]:
		case t.Class == words.Stop:
			stops = append(stops, queryTerm{t.Text, 1})
		case t.Class == words.Letter:
			telling = append(telling, queryTerm{t.Text, letterWeight})
		default:
			telling = append(telling, queryTerm{t.Text, 1})
		}
		seen[t.Text] = true
	}
	if len(telling) == 0 {
		return stops
	}
	return telling
}

// A candidate is a source in scope.
type candidate struct {
	serial int64
	outline

	score  float64   // of the source as a whole
	date   float64   // for being of the time that the query gives
	scores []float64 // of each passage; nil while all are zero
	direct []bool    // which passages hold a term themselves
}

func (c *candidate) touch() {
	if c.scores == nil {
		c.scores, c.direct = make([]float64, len(c.passages)), make([]bool, len(c.passages))
	}
}

// messageAt returns the place of the first passage of a passage's message.
func (c *candidate) messageAt(position int) store.Place {
	for position > 0 && position < len(c.passages) && c.passages[position].continues {
		position--
	}
	return store.Place{Serial: c.serial, Position: position}
}

// A ranker scores the passages in scope by their own statistics alone.
type ranker struct {
	sources  []*candidate // newest first, which settles ties
	bySerial map[int64]*candidate
	postings map[string][]store.Posting

	passages, meanLength float64
}

func newRanker(postings []store.Posting) (*ranker, error) {
	r := &ranker{bySerial: map[int64]*candidate{}, postings: map[string][]store.Posting{}}
	total := 0
	for _, p := range postings {
		if p.Term != outlineTerm {
			r.postings[p.Term] = append(r.postings[p.Term], p)
			continue
		}
		o, err := decodeOutline(p.Data)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", p.Serial, err)
		}
		c := &candidate{serial: p.Serial, outline: o}
		r.sources, r.bySerial[p.Serial] = append(r.sources, c), c
		r.passages += float64(len(o.passages))
		for _, s := range o.passages {
			total += s.length
		}
	}
	r.meanLength = float64(total+1) / (r.passages + 1)
	slices.SortFunc(r.sources, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(b.day, a.day), cmp.Compare(b.serial, a.serial))
	})
	return r, nil
}

// rarity is BM25's inverse document frequency, for what n passages have.
func (r *ranker) rarity(n float64) float64 { return math.Log(1 + (r.passages-n+0.5)/(n+0.5)) }

func saturated(count float64) float64 { return count * (saturation + 1) / (count + saturation) }

// A scored is a passage with its score, and the message that it is part of.
type scored struct {
	at, message store.Place
	score       float64
}

// rank returns the best passages for a query, one for each message.
func (r *ranker) rank(query string, terms []queryTerm, limit int) ([]scored, error) {
	about := subjects(query, r.sources)
	names := map[string]bool{}
	for _, s := range about {
		for _, t := range queryTerms(s.text) {
			names[t.text] = true
		}
	}
	for _, t := range terms {
		if err := r.addTerm(t, names[t.text]); err != nil {
			return nil, err
		}
	}
	r.addDates(periods(query))
	return r.best(about, limit), nil
}

func (r *ranker) addTerm(t queryTerm, isName bool) error {
	postings := r.postings[t.text]
	var all []occurrence
	ends := make([]int, len(postings))
	for i, p := range postings {
		c, ok := r.bySerial[p.Serial]
		err := errDamaged
		if ok {
			all, err = decodeOccurrences(all, p.Data, len(c.passages))
		}
		if err != nil {
			return fmt.Errorf("item %d: %w", p.Serial, err)
		}
		ends[i] = len(all)
	}
	rarity := t.weight * r.rarity(float64(len(all)))
	var counts []float64
	start := 0
	for i, p := range postings {
		c, weight := r.bySerial[p.Serial], rarity
		if isName && len(c.passages) > 0 && c.passages[0].speaker != nobody {
			weight *= nameWeight
		}
		counts = append(counts[:0], make([]float64, len(c.passages))...)
		r.spread(c, all[start:ends[i]], weight, counts)
		start = ends[i]
	}
	return nil
}

// spread scores one term in one source. counts is zero for each passage.
func (r *ranker) spread(c *candidate, list []occurrence, weight float64, counts []float64) {
	c.touch()
	total := 0
	for i, o := range list {
		total += o.count
		c.direct[o.position] = true
		unit := 1 / (1 - lengthWeight + lengthWeight*float64(c.passages[o.position].length)/r.meanLength)
		if i == 0 {
			unit *= firstUse
		}
		shares := [...]float64{nextBut1, beside, float64(o.count), beside, nextBut1}
		if o.asked {
			shares[3] = inAnswer
		}
		for k, share := range shares {
			if at := o.position + k - 2; at >= 0 && at < len(counts) {
				counts[at] += unit * share
			}
		}
	}
	for i, count := range counts {
		if count > 0 {
			c.scores[i] += weight * saturated(count)
		}
	}
	c.score += weight * saturated(float64(total))
}

func (r *ranker) addDates(periods []period) {
	if len(periods) == 0 {
		return
	}
	near := 0.0
	for _, c := range r.sources {
		for _, p := range periods {
			c.date = max(c.date, p.nearness(c.day))
		}
		near += c.date * float64(len(c.passages))
	}
	for _, c := range r.sources {
		if c.date *= dateWeight * r.rarity(near); c.date > 0 {
			c.touch()
		}
	}
}

func (r *ranker) best(about []subject, limit int) []scored {
	bestDirect := 0.0
	for _, c := range r.sources {
		if c.scores == nil {
			continue
		}
		side := sideAskedAbout(about, c.names)
		for i, p := range c.passages {
			if c.scores[i] == 0 && c.date == 0 {
				continue
			}
			c.scores[i] = (c.scores[i] + sourceWeight*c.score + c.date) * (1 + tellingBonus*float64(p.telling))
			if side != nobody && p.speaker == side.other() {
				c.scores[i] *= otherSpeaker
			}
			if c.direct[i] {
				bestDirect = max(bestDirect, c.scores[i])
			}
		}
	}
	top := leaders{limit: limit}
	for _, c := range r.sources {
		var message store.Place
		for i, score := range c.scores {
			if !c.passages[i].continues {
				message = store.Place{Serial: c.serial, Position: i}
			}
			// The first hit always holds a term itself, if any passage does.
			if !c.direct[i] && bestDirect > 0 {
				score = min(score, math.Nextafter(bestDirect, 0))
			}
			top.offer(scored{store.Place{Serial: c.serial, Position: i}, message, score})
		}
	}
	return top.trim()
}

// leaders keeps the best passages, of which those of one message must be
// offered in a row. Ties go to the one offered first.
type leaders struct {
	limit int
	floor float64 // a score that enough others are known to reach
	list  []scored
}

func (l *leaders) offer(s scored) {
	switch last := len(l.list) - 1; {
	case s.score <= l.floor:
	case last >= 0 && l.list[last].message == s.message:
		if s.score > l.list[last].score {
			l.list[last] = s
		}
	default:
		if len(l.list) > 4*l.limit {
			l.floor = l.trim()[l.limit-1].score
		}
		l.list = append(l.list, s)
	}
}

func (l *leaders) trim() []scored {
	slices.SortStableFunc(l.list, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	l.list = l.list[:min(len(l.list), l.limit)]
	return l.list
}

// fusionOffset is the usual constant of reciprocal rank fusion.
const fusionOffset = 60

// fuse merges the ranking by words with that by vectors, by rank alone, since
// their scores have nothing in common.
func (r *ranker) fuse(byWords []scored, nearest []store.Place, limit int) []scored {
	var byVector []scored
	for _, at := range nearest {
		if c, ok := r.bySerial[at.Serial]; ok {
			byVector = append(byVector, scored{at: at, message: c.messageAt(at.Position)})
		}
	}
	fused := leaders{limit: limit}
	index := map[store.Place]int{}
	for _, ranking := range [][]scored{byWords, byVector} {
		counted := map[store.Place]bool{}
		for _, s := range ranking {
			if counted[s.message] {
				continue
			}
			counted[s.message] = true
			if _, ok := index[s.message]; !ok {
				index[s.message] = len(fused.list)
				fused.list = append(fused.list, scored{at: s.at, message: s.message})
			}
			fused.list[index[s.message]].score += 1 / float64(fusionOffset+len(counted))
		}
	}
	return fused.trim()
}
