package pairing

// This file gives out call ids for servers that take each only once.

import (
	"crypto/sha256"
	"fmt"
)

// substituteLength is the one length of id that every server takes.
const substituteLength = 9

// IDs holds the call ids in use, each with the number of substitutes that have
// been tried for it.
type IDs map[string]int

// Claim returns id or, if that is in use, the first free substitute for it.
func (s IDs) Claim(id string) string {
	free := id
	for id != "" {
		if _, used := s[free]; !used {
			break
		}
		s[id]++
		free = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s/%d", id, s[id])))[:substituteLength]
	}
	s[free] = 0
	return free
}
