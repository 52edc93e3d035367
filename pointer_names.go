package winnow

import (
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/names"
)

// listRoom returns what messages leave of the tenth of the room that lists of
// names may take.
func listRoom(in Input, messages []Message) int {
	var listed []string
	for i := range messages {
		if l, ok := parseLedger(&messages[i]); ok {
			listed = slices.Concat(listed, l.files, l.names)
		}
		for j := range messages[i].Blocks {
			if _, note, ok := messages[i].Blocks[j].pointer(); ok {
				listed = append(listed, mentioned(note)...)
			}
		}
	}
	room := in.Limit / 10
	for _, name := range listed {
		room -= in.Count(name) + 1
	}
	return room
}

// listTokens returns the most that the names of one block may take.
func listTokens(in Input, blockTokens int) int {
	return min(blockTokens/10, in.Limit/120, 400)
}

// listNames returns the names to list in the pointer of each block that is
// leaving: the best of those that would otherwise be nowhere in the window.
func listNames(in Input, leaving []candidate) [][]string {
	going := map[place]bool{}
	for _, c := range leaving {
		going[c.place] = true
	}
	room, shown := listRoom(in, in.Messages), nameSet{}
	for i := range in.Messages {
		for j := range in.Messages[i].Blocks {
			b := &in.Messages[i].Blocks[j]
			text := b.readable()
			if going[place{i, j}] {
				text = ""
				if b.Kind == BlockToolCall {
					kept, _ := splitArguments(b)
					for _, f := range kept {
						text += f.Text + "\n"
					}
				}
			}
			shown.add(text)
		}
	}
	// Those that were nearest to staying choose first.
	lists := make([][]string, len(leaving))
	for k, c := range slices.Backward(leaving) {
		if c.worth == 0 {
			continue
		}
		own := min(listTokens(in, c.tokens), room) - 4
		var ranking names.Ranking
		ranking.Add(c.block.readable(), 1)
		for _, name := range ranking.Best() {
			if shown.has(name) {
				continue
			}
			if tokens := in.Count(name) + 1; tokens <= own {
				lists[k] = append(lists[k], name)
				shown.add(name)
				own, room = own-tokens, room-tokens
			} else {
				break
			}
		}
	}
	return lists
}

// A nameSet holds the names that are in view, and the parts of each.
type nameSet map[string]bool

func (s nameSet) add(text string) {
	for name := range names.In(text) {
		if s[name] {
			continue
		}
		s[name] = true
		for i := range len(name) {
			if name[i] == '/' || name[i] == '.' {
				s[name[:i]], s[name[i+1:]] = true, true
			}
		}
	}
}

func (s nameSet) has(name string) bool { return s[strings.TrimLeft(name, "./")] || s[name] }
