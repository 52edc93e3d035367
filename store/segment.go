package store

// This file finds the parts of a long log that may bear on a message, so that
// recall reads those alone.

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/search"
)

const (
	// segmentSlots opens the name of each segment's slot; its first entry follows.
	segmentSlots = "words:"

	// segmentBytes is the text at which a segment is complete, and segmentsRead
	// how many are searched for one message.
	segmentBytes = 64 << 10
	segmentsRead = 8

	// With these, a filter claims about one word in 300 that it was never given.
	// filterProbes is part of the stored format.
	filterBitsPerTerm = 12
	filterProbes      = 8
)

// A stretch is a run of a log's entries, and of the messages that they added.
type stretch struct {
	From   int `json:"from"`   // the first entry
	To     int `json:"to"`     // the entry after the last
	Stored int `json:"stored"` // the number of the first message
}

// A segment is a stretch with the terms that occur in it.
type segment struct {
	stretch
	Messages  int      `json:"messages"`
	Languages []string `json:"languages,omitzero"`
	Terms     filter   `json:"terms"`
}

func (g segment) next() stretch { return stretch{From: g.To, To: g.To, Stored: g.Stored + g.Messages} }

func segmentSlot(from int) string { return fmt.Sprint(segmentSlots, from) }

// relevant returns, by number, messages of the log's first entries: those of the
// segments that best match query, and those that are in no segment yet. It adds
// to changes the segments that it had to make.
func (s *Session) relevant(ctx context.Context, entries int, a *search.Analyzer, query search.Query, changes map[string][]byte) (map[int]winnow.Message, error) {
	segments, rest, err := s.readSegments(ctx, entries, a.Languages)
	if err != nil {
		return nil, err
	}
	added, err := s.readStretch(ctx, rest)
	if err != nil {
		return nil, err
	}
	made, rest := cutSegments(a, rest, added)
	for _, g := range made {
		changes[segmentSlot(g.From)], err = encode(g)
		if err != nil {
			return nil, err
		}
	}
	found := map[int]winnow.Message{}
	take := func(part stretch, added [][]winnow.Message) {
		for i, m := range slices.Concat(added...) {
			found[part.Stored+i] = m
		}
	}
	take(rest, added[len(added)-(rest.To-rest.From):])
	for _, g := range bestSegments(append(segments, made...), query) {
		added, err := s.readStretch(ctx, g.stretch)
		if err != nil {
			return nil, err
		}
		take(g.stretch, added)
	}
	return found, nil
}

// readSegments returns the stored segments of the log's first entries, and what
// they leave. One that is damaged or has other languages is left to be made again.
func (s *Session) readSegments(ctx context.Context, entries int, languages []string) ([]segment, stretch, error) {
	log, err := s.readAtHead(ctx, Read{From: noEntries, Slots: true})
	var segments []segment
	var rest stretch
	for {
		var g segment
		sound := decode(log.Slots[segmentSlot(rest.From)], &g) == nil && g.From == rest.From && g.From < g.To && g.To <= entries
		if !sound || !slices.Equal(g.Languages, languages) {
			rest.To = entries
			return segments, rest, err
		}
		segments, rest = append(segments, g), g.next()
	}
}

// readStretch returns the messages that each entry of a stretch added.
func (s *Session) readStretch(ctx context.Context, part stretch) ([][]winnow.Message, error) {
	added := make([][]winnow.Message, part.To-part.From)
	if len(added) == 0 {
		return nil, nil
	}
	log, err := s.readAtHead(ctx, Read{From: part.From, Limit: len(added)})
	if err != nil {
		return nil, err
	}
	for i := range min(len(added), len(log.Entries)) {
		var e entry
		if err := decode(log.Entries[i], &e); err != nil {
			return nil, fmt.Errorf("entry %d: %w", part.From+i, err)
		}
		added[i] = e.Add
	}
	return added, nil
}

// cutSegments returns the complete segments that a stretch makes, and the rest.
func cutSegments(a *search.Analyzer, whole stretch, added [][]winnow.Message) ([]segment, stretch) {
	var segments []segment
	open, texts, bytes := segment{stretch: whole}, []string(nil), 0
	for i, messages := range added {
		open.Messages += len(messages)
		for _, m := range messages {
			for _, b := range m.Blocks {
				texts, bytes = append(texts, b.Text, b.Name, b.Arguments), bytes+len(b.Text)+len(b.Arguments)
			}
		}
		if bytes >= segmentBytes {
			open.To, open.Languages, open.Terms = whole.From+i+1, a.Languages, newFilter(a, texts)
			segments = append(segments, open)
			open, texts, bytes = segment{stretch: open.next()}, nil, 0
		}
	}
	open.To = whole.To
	return segments, open.stretch
}

// bestSegments returns those that have the most of the query's rarest words.
// Among equals the newer ones win.
func bestSegments(segments []segment, query search.Query) []segment {
	scores := map[int]float64{} // by first entry
	for _, word := range query {
		var having []int
		for _, g := range segments {
			lacks := func(term string) bool { return !g.Terms.has(term) }
			if slices.ContainsFunc(word.Forms, g.Terms.has) && !slices.ContainsFunc(word.With, lacks) {
				having = append(having, g.From)
			}
		}
		for _, from := range having {
			scores[from] += word.Weight * search.Totals{Passages: len(segments)}.Rarity(float64(len(having)))
		}
	}
	slices.SortFunc(segments, func(a, b segment) int {
		return cmp.Or(cmp.Compare(scores[b.From], scores[a.From]), cmp.Compare(b.From, a.From))
	})
	return segments[:min(len(segments), segmentsRead)]
}

// A filter is a Bloom filter of terms.
type filter []byte

const bitsPerByte = 8

func newFilter(a *search.Analyzer, texts []string) filter {
	terms := map[string]bool{}
	for _, text := range texts {
		for _, term := range a.Terms(text) {
			terms[term.Text] = true
		}
	}
	f := make(filter, len(terms)*filterBitsPerTerm/bitsPerByte+1)
	for term := range terms {
		for _, bit := range f.bits(term) {
			f[bit/bitsPerByte] |= 1 << (bit % bitsPerByte)
		}
	}
	return f
}

func (f filter) has(term string) bool {
	if len(f) == 0 {
		return false
	}
	for _, bit := range f.bits(term) {
		if f[bit/bitsPerByte]&(1<<(bit%bitsPerByte)) == 0 {
			return false
		}
	}
	return true
}

// bits returns the places that stand for a term.
func (f filter) bits(term string) (places [filterProbes]uint64) {
	h := fnv.New64a()
	for i := range places {
		_, _ = h.Write([]byte(term))                             // it never fails
		places[i] = h.Sum64() >> 16 % uint64(len(f)*bitsPerByte) // the low bits are poorly mixed
	}
	return places
}
