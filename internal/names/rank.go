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
	order  []string
	weight map[string]float64
}

// Add credits each name in text, by weight. A name counts for more if the text
// repeats it, defines it, or it is that of a file.
func (r *Ranking) Add(text string, weight float64) {
	var found []string
	type tally struct {
		count int
		boost float64
	}
	tallies := map[string]tally{}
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
		t := tallies[name]
		if t.count == 0 {
			found = append(found, name)
		}
		tallies[name] = tally{t.count + 1, max(t.boost, boost)}
	}
	for _, name := range found {
		t := tallies[name]
		r.Credit(name, weight*t.boost*(1+math.Log(float64(t.count))))
	}
}

// Credit adds weight to one name.
func (r *Ranking) Credit(name string, weight float64) {
	if r.weight == nil {
		r.weight = map[string]float64{}
	}
	if _, ok := r.weight[name]; !ok {
		r.order = append(r.order, name)
	}
	r.weight[name] += weight / math.Sqrt(float64(len(name)+4))
}

// Best returns the names, those with most weight for their length first.
func (r *Ranking) Best() []string {
	best := slices.Clone(r.order)
	slices.SortStableFunc(best, func(a, b string) int { return cmp.Compare(r.weight[b], r.weight[a]) })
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
