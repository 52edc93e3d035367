package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
)

// embed returns a vector for each text, or nil where the embedder gave zeros,
// which have no direction.
func (m Memory) embed(ctx context.Context, texts []string) ([][]float32, error) {
	given, err := m.Embedder(ctx, texts)
	if err != nil {
		return nil, fmt.Errorf("embedding: %w", err)
	}
	if len(given) != len(texts) {
		return nil, fmt.Errorf("the embedder gave %d vectors for %d texts", len(given), len(texts))
	}
	vectors := make([][]float32, len(given))
	for i, v := range given {
		if len(v) == 0 || len(v) != len(given[0]) {
			return nil, fmt.Errorf("the embedder gave %d numbers for text %d, and %d for the first", len(v), i, len(given[0]))
		}
		if slices.ContainsFunc(v, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }) {
			return nil, fmt.Errorf("the embedder gave a number that is not finite for text %d", i)
		}
		if slices.ContainsFunc(v, func(x float32) bool { return x != 0 }) {
			vectors[i] = v
		}
	}
	return vectors, nil
}

// embedSource gives each passage its vector. If the source may replace another,
// a text that the other had keeps the vector that was paid for.
func (m Memory) embedSource(ctx context.Context, s store.Source, texts []string, replaces bool) error {
	known := map[string][]float32{}
	if replaces {
		if err := m.readVectors(ctx, s, known); err != nil {
			return err
		}
	}
	var missing []string
	for _, text := range texts {
		if _, ok := known[text]; !ok {
			known[text], missing = nil, append(missing, text)
		}
	}
	if len(missing) > 0 {
		vectors, err := m.embed(ctx, missing)
		if err != nil {
			return err
		}
		for i, text := range missing {
			known[text] = vectors[i]
		}
	}
	for i, text := range texts {
		s.Passages[i].Vector = known[text]
	}
	return nil
}

// readVectors adds to known those of the source that s replaces, by their text.
func (m Memory) readVectors(ctx context.Context, s store.Source, known map[string][]float32) error {
	items, err := m.Index.List(ctx, store.Filter{Namespace: s.Key.Namespace, User: s.Key.User, Kind: s.Kind, ID: s.Key.ID})
	items = slices.DeleteFunc(items, func(item store.Item) bool { return item.Kind != s.Kind })
	if err != nil || len(items) == 0 {
		return err
	}
	passages, vectors, err := m.get(ctx, m.scope(s.Key.User), places(items[0].Serial, 0, items[0].Len))
	if err != nil && !errors.Is(err, winnow.ErrNotFound) {
		return err
	}
	for i, p := range passages {
		if len(vectors[i]) > 0 {
			known[p.text] = vectors[i]
		}
	}
	return nil
}
