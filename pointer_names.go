package winnow

import (
	"slices"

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
	if len(leaving) == 0 {
		return nil
	}
	going := map[place]bool{}
	for _, c := range leaving {
		going[c.place] = true
	}
	room, shown := listRoom(in, in.Messages), names.NewSet()
	defer shown.Release()
	for i := range in.Messages {
		for j := range in.Messages[i].Blocks {
			if b := &in.Messages[i].Blocks[j]; !going[place{i, j}] {
				b.showNames(shown)
			} else if b.Kind == BlockToolCall {
				kept, _ := splitArguments(b)
				for _, f := range kept {
					shown.Show(f.Text)
				}
			}
		}
	}
	// Those that were nearest to staying choose first.
	lists := make([][]string, len(leaving))
	for k, c := range slices.Backward(leaving) {
		if c.worth == 0 || room < 8 {
			continue
		}
		own := min(listTokens(in, c.tokens), room) - 4
		var ranking names.Ranking
		ranking.Add(c.text, 1)
		for _, name := range ranking.Best() {
			if shown.Shows(name) {
				continue
			}
			if tokens := in.Count(name) + 1; tokens <= own {
				lists[k] = append(lists[k], name)
				shown.Show(name)
				own, room = own-tokens, room-tokens
			} else {
				break
			}
		}
	}
	return lists
}

func (b *Block) showNames(shown *names.Set) {
	shown.Show(b.Text)
	shown.Show(b.Arguments)
}
