package winnow

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/winnow/winnow/internal/clip"
)

const maxHits, maxTerms, excerptBytes = 10, 16, 240

// A hit is the stretch of a block that has most of a query's terms.
type hit struct {
	m      *Message
	b      *Block
	offset int
	terms  uint // a bit for each term in the stretch
}

// Search returns what the search_history tool answers: the lines that best
// match the query's words, each with the reference to what holds it. Any query
// is just words, in any case.
func (a Archive) Search(query string) string {
	terms := searchTerms(query)
	hits, holders := a.find(terms)
	if len(hits) == 0 {
		return "Nothing in the conversation matches."
	}
	// Rare terms count for more, and newer hits win ties.
	score := func(h hit) (sum float64) {
		for t := range terms {
			if h.terms&(1<<t) != 0 {
				sum += math.Log(1 + float64(len(a.History))/float64(holders[t]))
			}
		}
		return sum
	}
	slices.Reverse(hits)
	slices.SortStableFunc(hits, func(x, y hit) int { return cmp.Compare(score(y), score(x)) })

	var s strings.Builder
	room, listed := a.pageTokens(), map[string]bool{}
	for _, h := range hits {
		excerpt := clip.Line(h.b.original()[h.offset:], excerptBytes)
		if listed[excerpt] {
			continue
		}
		entry := transcriptEntry(fmt.Sprintf("%s; ref %s, offset %d", speaker(h.m, h.b), h.b.ref(), h.offset), excerpt)
		if room -= (Input{}).Count(entry); len(listed) == maxHits || room < 0 && len(listed) > 0 {
			break
		}
		listed[excerpt] = true
		s.WriteString(entry)
	}
	return s.String()
}

func searchTerms(query string) []string {
	var terms []string
	for word := range strings.FieldsSeq(strings.ToLower(query)) {
		word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		if word != "" && len(terms) < maxTerms && !slices.Contains(terms, word) {
			terms = append(terms, word)
		}
	}
	return terms
}

// find returns a hit for each block with any of the terms, and the number of
// blocks that hold each term. It skips the model's own recalls and searches.
func (a Archive) find(terms []string) (hits []hit, holders []int) {
	_, history := SplitSystem(a.History)
	own := map[place]bool{}
	for _, p := range pairUp(history) {
		if p.call != nowhere {
			if name := history[p.call.msg].Blocks[p.call.block].Name; name == recallTool || name == searchTool {
				own[p.call], own[p.result] = true, true
			}
		}
	}
	holders = make([]int, len(terms))
	for i := range history {
		for j := range history[i].Blocks {
			b := &history[i].Blocks[j]
			if own[place{i, j}] || b.Kind == BlockOpaque && b.Text == "" {
				continue
			}
			best, all := bestStretch(b.original(), terms)
			for t := range terms {
				holders[t] += int(all >> t & 1)
			}
			if best.m, best.b = &history[i], b; all != 0 {
				hits = append(hits, best)
			}
		}
	}
	return hits, holders
}

// bestStretch looks at each line of text, and at a long one in overlapping
// parts. It also returns the terms that are anywhere in text.
func bestStretch(text string, terms []string) (best hit, all uint) {
	most := 0
	for offset := 0; offset < len(text); {
		stretch := clip.Head(text[offset:], excerptBytes)
		step := max(len(clip.Head(stretch, excerptBytes/2)), 1)
		if end := strings.IndexByte(stretch, '\n'); end >= 0 {
			stretch, step = stretch[:end], end+1
		}
		var found uint
		n, lower := 0, strings.ToLower(stretch)
		for t, term := range terms {
			if strings.Contains(lower, term) {
				found, n = found|1<<t, n+1
			}
		}
		if all |= found; n > most {
			best, most = hit{offset: offset, terms: found}, n
		}
		offset += step
	}
	return best, all
}
