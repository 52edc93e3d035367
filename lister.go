package winnow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/winnow/winnow/internal/names"
)

// Lists of names take a tenth of the room at most. This is the pointers' part
// of it, and the ledger has the rest.
func pointerListRoom(in Input) int { return int(float64(in.Limit) * tunePtr) }

// listTokens returns the most that the names of one block may take.
func listTokens(in Input, blockTokens int) int {
	return min(blockTokens/tuneListDiv, in.Limit/tuneListMax)
}

// A lister chooses the names that pointers list: those that would otherwise be
// nowhere in the window.
type lister struct{ in Input }

func newLister(in Input) lister { return lister{in} }

// share returns the names to list for each block that is leaving.
func (l lister) share(leaving []candidate) [][]string {
	in := l.in
	going := map[place]bool{}
	for _, c := range leaving {
		going[c.place] = true
	}
	room, shown := pointerListRoom(in), map[string]bool{}
	for i := range in.Messages {
		for j := range in.Messages[i].Blocks {
			b := &in.Messages[i].Blocks[j]
			text := b.readable()
			if _, note, ok := b.pointer(); ok {
				room -= in.Count(strings.Join(mentioned(note), ", "))
			}
			if going[place{i, j}] {
				text = ""
				if b.Kind == BlockToolCall {
					kept, _ := splitArguments(b)
					for _, f := range kept {
						text += f.Text + "\n"
					}
				}
			}
			for name := range names.In(text) {
				shown[name] = true
			}
		}
	}
	// Those that were nearest to staying choose first.
	lists := make([][]string, len(leaving))
	for k, c := range slices.Backward(leaving) {
		if c.worth == 0 {
			continue
		}
		own := min(listTokens(in, c.tokens), room) - 4
		for _, name := range rankNames(c.block.readable(), shown) {
			if tokens := in.Count(name) + 1; tokens <= own {
				lists[k], shown[name] = append(lists[k], name), true
				own, room = own-tokens, room-tokens
			} else {
				break
			}
		}
	}
	return lists
}

// rankNames returns the names in text that are not among those shown, the
// likeliest to be needed first: what recurs, and files.
func rankNames(text string, shown map[string]bool) []string {
	var found []string
	weight := map[string]float64{}
	for name := range names.In(text) {
		if shown[name] || !names.Notable(name) {
			continue
		}
		if weight[name] == 0 {
			found = append(found, name)
			if _, ok := names.File(name); ok {
				weight[name] = tuneFile
			}
		}
		weight[name]++
	}
	slices.SortStableFunc(found, func(a, b string) int { return cmp.Compare(weight[b], weight[a]) })
	return found
}
