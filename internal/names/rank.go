package names

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A Ranking orders names by how likely a model is to need them again. The zero
// value is empty.
type Ranking struct {
	names []weighted
	index map[string]int
	texts int // added so far
}

type weighted struct {
	name   string
	weight float64
	order  int

	// Of the text that is being added:
	text, count int
	boost       float64
}

func (r *Ranking) entry(name string) *weighted {
	i, ok := r.index[name]
	if !ok {
		if r.index == nil {
			r.index = map[string]int{}
		}
		i = len(r.names)
		r.index[name], r.names = i, append(r.names, weighted{name: name, order: i})
	}
	return &r.names[i]
}

// Add credits each name in text, by weight. A name counts for more if the text
// repeats it, defines it, or it is that of a file.
func (r *Ranking) Add(text string, weight float64) {
	r.texts++
	var found []int
	for end, name := range find(text) {
		boost := 1.0
		switch _, file := File(name); {
		case !notable(name):
			continue
		case strings.Trim(name, "0123456789abcdef") == "":
			boost = 0.2 // as likely a count or a checksum as an id
		case file:
			boost = 2
		case defines(text[:end-len(name)]):
			boost = 3
		case strings.Contains(name, ".") && !strings.Contains(name, "/"):
			// In "this.items.push" the receiver and the method are not the news.
			if name, boost = member(name), 0.7; name == "" {
				continue
			}
		}
		w := r.entry(name)
		if w.text != r.texts {
			w.text, w.count, w.boost = r.texts, 0, 0
			found = append(found, w.order)
		}
		w.count, w.boost = w.count+1, max(w.boost, boost)
	}
	for _, i := range found {
		w := &r.names[i]
		w.credit(weight * w.boost * (1 + math.Log(float64(w.count))))
	}
}

// Credit adds weight to one name.
func (r *Ranking) Credit(name string, weight float64) { r.entry(name).credit(weight) }

func (w *weighted) credit(weight float64) { w.weight += weight / math.Sqrt(float64(len(w.name)+4)) }

// Best returns the names, those with most weight for their length first. Of a
// series that differs only in digits, each name counts for less than the last.
func (r *Ranking) Best() []string {
	ranked := slices.Clone(r.names)
	byWeight := func(a, b weighted) int { return cmp.Or(cmp.Compare(b.weight, a.weight), a.order-b.order) }
	slices.SortFunc(ranked, byWeight)
	series := map[string]int{}
	for i := range ranked {
		if stem := strings.TrimRight(ranked[i].name, "0123456789"); len(stem) < len(ranked[i].name) {
			ranked[i].weight /= 1 + float64(series[stem])/4
			series[stem]++
		}
	}
	slices.SortFunc(ranked, byWeight)
	best := make([]string, len(ranked))
	for i, w := range ranked {
		best[i] = w.name
	}
	return best
}

// member returns the longest part of a dotted name that is a name by itself.
func member(dotted string) string {
	longest := ""
	for part := range strings.SplitSeq(dotted, ".") {
		if len(part) > len(longest) && isName(part) {
			longest = part
		}
	}
	return longest
}

var definers = strings.Fields("func function def class type interface struct enum trait fn async private public protected static")

// defines reports whether what follows text is being defined, going by the
// words that most languages use for that.
func defines(text string) bool {
	text, spaced := strings.CutSuffix(text, " ")
	if strings.HasSuffix(text, ")") { // a receiver
		line := text[max(len(text)-80, 0):]
		return spaced && strings.Contains(line[strings.LastIndexByte(line, '\n')+1:], "func (")
	}
	start := len(text)
	for start > 0 && len(text)-start < 10 && isLower(text[start-1]) {
		start--
	}
	return spaced && slices.Contains(definers, text[start:])
}

// notable reports whether a name is worth listing: not a measurement, a date or
// a stretch of encoded data.
func notable(name string) bool {
	letters := 0
	for i := range len(name) {
		if isLower(name[i]) || isUpper(name[i]) {
			letters++
		}
	}
	return (letters > 2 || !strings.ContainsAny(name, "./-")) && (len(name) <= 96 || strings.ContainsAny(name, "./_"))
}
