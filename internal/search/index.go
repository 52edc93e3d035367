package search

// This file is an index in memory over the texts of one conversation.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/winnow/winnow/internal/clip"
)

// passageBytes bounds a passage: about a paragraph, or ten lines of code.
const passageBytes = 450

const (
	// searchDepth is how many passages a search ranks for each that it returns.
	searchDepth = 50

	// maxLongerWords bounds the words that a part of a word stands for.
	maxLongerWords = 32
)

// An Index finds passages in texts that are added in the order in which they
// were said. The zero value works; it is not safe for concurrent use.
type Index struct {
	Analyzer

	texts    []string
	passages []Span
	lengths  []int
	postings Postings
	totals   Totals

	matches []match // for each passage; all zero between searches
	view    view
	labels  map[int]string // of the texts that were worth quoting, as lines
}

// A Span is a stretch of a text, which is known by the order of adding, from 0.
type Span struct {
	Text, Start, End int
}

// Add indexes a text.
func (x *Index) Add(text string) {
	if x.postings == nil {
		x.postings = Postings{}
	}
	isJSON := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	for start := 0; start < len(text); {
		end := start + PassageEnd(text[start:], passageBytes)
		passage := text[start:end]
		if isJSON {
			passage = unescape(passage)
		}
		length := x.postings.Add(len(x.passages), x.Terms(passage))
		x.passages, x.lengths = append(x.passages, Span{len(x.texts), start, end}), append(x.lengths, length)
		x.totals.Passages++
		x.totals.Words += length
		start = end
	}
	x.texts = append(x.texts, text)
}

// Text returns what a span holds.
func (x *Index) Text(s Span) string { return x.texts[s.Text][s.Start:s.End] }

// seams are the places to end a passage at, best first.
var seams = [][]string{{"\n#"}, {"\n\n", "\r\n\r\n"}, {"\n"}, {"},", `\n`}, {". ", "? ", "! ", "。"}, {" ", "\t", "、", "，", ","}}

// PassageEnd returns the length of the first passage of text, which has at most
// limit bytes. It ends with a section, paragraph, line, record, sentence or word.
func PassageEnd(text string, limit int) int {
	if len(text) <= limit {
		return len(text)
	}
	for _, kind := range seams {
		end := 0
		for _, seam := range kind {
			if i := strings.LastIndex(text[limit/3:limit], seam); i >= 0 {
				end = max(end, limit/3+i+len(strings.TrimSuffix(seam, "#"))) // a heading opens the next
			}
		}
		if end > 0 {
			return end
		}
	}
	return len(clip.Head(text, limit))
}

// unescape reads the escapes in a piece of JSON, which would run words together.
func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var s strings.Builder
	for {
		before, _, found := strings.Cut(text, `\`)
		s.WriteString(before)
		if !found {
			return s.String()
		}
		r, _, rest, err := strconv.UnquoteChar(text[len(before):], '"')
		if err != nil {
			r, rest = ' ', text[len(before)+1:]
		}
		s.WriteRune(r)
		text = rest
	}
}

// Search returns the passages that best match a query, best first. Each begins at
// its best line. A word that no passage has matches the longer words that hold it.
func (x *Index) Search(query string, limit int) []Span {
	q := x.Query(query)
	for i, key := range q {
		if len(key.Occurrences(x.all)) == 0 {
			q[i].Forms = slices.Concat(key.Forms, x.termsHolding(key.Forms[0]))
		}
	}
	var spans []Span
	seen := map[string]bool{}
	// Most of a match's neighbours rank too, and passages repeat.
	for _, m := range x.rank(q, limit*searchDepth, len(x.passages)) {
		s := x.passages[m.position]
		if m.words == 0 || seen[x.Text(s)] || len(spans) == limit {
			continue
		}
		seen[x.Text(s)] = true
		s.Start += x.bestLine(x.Text(s), q)
		spans = append(spans, s)
	}
	return spans
}

// termsHolding returns the shortest of the terms that part is a part of.
func (x *Index) termsHolding(part string) []string {
	var terms []string
	for term := range x.postings {
		if len(part) > shortLetters && strings.Contains(term, part) {
			terms = append(terms, term)
		}
	}
	slices.SortFunc(terms, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return terms[:min(len(terms), maxLongerWords)]
}

// bestLine returns the offset of the first line with the most of a query's words.
func (x *Index) bestLine(passage string, q Query) int {
	best, most, offset := 0, 0, 0
	for line := range strings.Lines(passage) {
		terms, n := x.Terms(line), 0
		for _, key := range q {
			if slices.ContainsFunc(terms, func(t Term) bool { return slices.Contains(key.Forms, t.Text) }) {
				n++
			}
		}
		if n > most {
			best, most = offset, n
		}
		offset += len(line)
	}
	return best
}

// A match is a passage with what a query found in it and around it.
type match struct {
	position int
	score    float64

	// words counts the query's words in the passage itself, and rarity sums theirs.
	words  int
	rarity float64
}

// rank returns the best passages that hold or are near the query's words. Newer
// ones win ties. For each term it reads only its newest holders.
func (x *Index) rank(q Query, limit, holders int) []match {
	x.matches = append(x.matches, make([]match, len(x.passages)-len(x.matches))...)
	newest := func(term string) []Occurrence {
		list := x.all(term)
		return list[max(len(list)-holders, 0):]
	}
	var touched []int
	for _, key := range q {
		list := key.Occurrences(newest)
		n := len(list)
		if n >= holders {
			n = max(n, len(x.all(key.Forms[0])))
		}
		if x.totals.TooCommon(key, n) {
			continue
		}
		rarity := key.Weight * x.totals.Rarity(float64(n))
		x.totals.Spread(list, x.lengths, func(position int, worth float64) {
			if x.matches[position].score == 0 {
				touched = append(touched, position)
			}
			x.matches[position].score += rarity * worth
		})
		for _, o := range list {
			x.matches[o.Position].words++
			x.matches[o.Position].rarity += rarity
		}
	}
	better := func(a, b match) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.position, a.position))
	}
	var best []match
	for _, position := range touched {
		m := x.matches[position]
		m.position, x.matches[position] = position, match{}
		if len(best) < limit || better(m, best[limit-1]) < 0 {
			at, _ := slices.BinarySearchFunc(best, m, better)
			best = slices.Insert(best[:min(len(best), limit-1)], at, m)
		}
	}
	return best
}

func (x *Index) all(term string) []Occurrence {
	if list := x.postings[term]; list != nil {
		return *list
	}
	return nil
}
