// Package bpe counts the tokens of OpenAI's public encodings.
package bpe

import (
	"fmt"
	"sync"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
)

const (
	o200kPattern = `[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|` +
		`[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|` +
		`\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	cl100kPattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// The counters, each loaded on first use.
var (
	O200k  = viaTiktoken("o200k_base", o200kPattern)
	Cl100k = viaTiktoken("cl100k_base", cl100kPattern)
)

// Lookup returns the counter of the named encoding.
func Lookup(name string) (func(string) int, error) {
	switch name {
	case "o200k_base":
		return O200k, nil
	case "cl100k_base":
		return Cl100k, nil
	}
	return nil, fmt.Errorf("unknown encoding %q", name)
}

func viaTiktoken(vocabulary, pattern string) func(string) int {
	load := sync.OnceValue(func() *tiktoken.Tiktoken {
		ranks, err := loader.NewOfflineLoader().LoadTiktokenBpe(vocabulary + ".tiktoken")
		if err != nil {
			panic(err)
		}
		core, err := tiktoken.NewCoreBPE(ranks, nil, pattern)
		if err != nil {
			panic(err)
		}
		return tiktoken.NewTiktoken(core, nil, nil)
	})
	return func(text string) int { return len(load().EncodeOrdinary(text)) }
}
