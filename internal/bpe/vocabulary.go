package bpe

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/maphash"
	"math"

	"github.com/pkoukk/tiktoken-go-loader/assets"
)

const (
	slotBits = 19 // o200k_base fills 38% of the slots
	slots    = 1 << slotBits

	// maxInline is the longest token that is its own key.
	maxInline = 7

	noRank = math.MaxUint32
)

// A vocabulary is an open-addressed table from tokens to ranks.
//
// The key of a short token is its bytes with its length on top, so that most
// look-ups read one word. The key of a long token is a hash, and a match is
// confirmed against the token itself.
type vocabulary struct {
	keys  [slots]uint64 // 0 is a free slot
	ranks [slots]uint32
	pairs [1 << 16]uint32 // the ranks of two-byte tokens, with which each merge starts
	seed  maphash.Seed

	// A long token of rank r is long[starts[r]:starts[r+1]].
	long   []byte
	starts []uint32
}

// loadVocabulary reads a file that has a line for each token, in order of rank.
func loadVocabulary(name string) *vocabulary {
	file, err := assets.Assets.Open(name + ".tiktoken")
	must(err)
	defer file.Close()

	// These are about the sizes that o200k_base, the larger, needs.
	const tokens, longBytes = 200_000, 800_000
	v := &vocabulary{seed: maphash.MakeSeed(), long: make([]byte, 0, longBytes), starts: make([]uint32, 1, tokens)}
	for i := range v.pairs {
		v.pairs[i] = noRank
	}
	var token []byte
	keys := make([]uint64, 0, tokens)
	lines := bufio.NewScanner(file)
	for rank := uint32(0); lines.Scan(); rank++ {
		encoded, _, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		token, err = base64.StdEncoding.AppendDecode(token[:0], encoded)
		must(err)
		keys = append(keys, v.key(string(token), 0, len(token)))
		switch {
		case len(token) == 2:
			v.pairs[binary.LittleEndian.Uint16(token)] = rank
		case len(token) > maxInline:
			v.long = append(v.long, token...)
		}
		v.starts = append(v.starts, uint32(len(v.long)))
	}
	must(lines.Err())

	// A loop of its own lets the processor overlap the cache misses.
	for rank, key := range keys {
		slot := spread(key, slotBits)
		for v.keys[slot] != 0 {
			slot = (slot + 1) % slots
		}
		v.keys[slot], v.ranks[slot] = key, uint32(rank)
	}
	return v
}

// key returns the key of text[start:end]. It takes the whole text in order to
// read eight bytes at once.
func (v *vocabulary) key(text string, start, end int) uint64 {
	size := end - start
	if size > maxInline {
		return maphash.String(v.seed, text[start:end]) | 1<<63
	}
	var word uint64
	if rest := text[start:]; len(rest) >= 8 {
		word = binary.LittleEndian.Uint64([]byte(rest[:8])) & (1<<(8*size&63) - 1)
	} else {
		for i := range size {
			word |= uint64(rest[i]) << (8 * i)
		}
	}
	return word | uint64(size)<<56
}

// spread hashes a key to a number of that many bits.
func spread(key uint64, bits int) uint64 { return key * 0x9E3779B97F4A7C15 >> (64 - bits) }

// find returns the slot of text[start:end], if that is a token.
func (v *vocabulary) find(text string, start, end int) (slot uint64, ok bool) {
	key := v.key(text, start, end)
	for slot = spread(key, slotBits); v.keys[slot] != 0; slot = (slot + 1) % slots {
		if v.keys[slot] != key {
			continue
		}
		if end-start <= maxInline {
			return slot, true
		}
		if rank := v.ranks[slot]; string(v.long[v.starts[rank]:v.starts[rank+1]]) == text[start:end] {
			return slot, true
		}
	}
	return 0, false
}

func (v *vocabulary) has(text string, start, end int) bool {
	_, ok := v.find(text, start, end)
	return ok
}

func (v *vocabulary) rank(text string, start, end int) uint32 {
	if slot, ok := v.find(text, start, end); ok {
		return v.ranks[slot]
	}
	return noRank
}

func (v *vocabulary) pairRank(text string, start int) uint32 {
	return v.pairs[uint16(text[start])|uint16(text[start+1])<<8]
}
