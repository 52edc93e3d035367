// Package setting works out which of the settings made in a history still hold.
// A setting has a name, and holds until another of that name replaces it.
package setting

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Loaded opens the name of a setting that only makes something available, such
// as a tool that a search found. The rest of the name is that of the tool or file.
const Loaded = "loaded:"

// maxLoaded is how many of those hold: the ones loaded or called last. A model can
// search again for the others, and a long task may load hundreds.
const maxLoaded = 8

// A Tracker is told of a history's settings and calls in order. The zero value
// is ready for use.
type Tracker struct {
	made   map[string]int  // the place of the newest setting of each name
	loaded map[string]load // by the name of the tool or file
	clock  int
}

type load struct{ place, lastUse int }

// Set records that the settings with these names, a space apart, are made at a place.
func (t *Tracker) Set(names string, place int) {
	if t.made == nil {
		t.made, t.loaded = map[string]int{}, map[string]load{}
	}
	// A search lists its best match first, so that counts as the last used.
	for _, name := range slices.Backward(strings.Fields(names)) {
		if thing, ok := strings.CutPrefix(name, Loaded); ok {
			t.clock++
			t.loaded[thing] = load{place, t.clock}
		} else {
			t.made[name] = place
		}
	}
}

// Call records a call of a tool.
func (t *Tracker) Call(tool string) {
	if l, ok := t.loaded[tool]; ok {
		t.clock++
		t.loaded[tool] = load{l.place, t.clock}
	}
}

// Holding returns the places of the settings that still hold, in order.
func (t *Tracker) Holding() []int {
	if t.made == nil {
		return nil
	}
	places := slices.Collect(maps.Values(t.made))
	newestFirst := slices.SortedFunc(maps.Values(t.loaded), func(a, b load) int { return cmp.Compare(b.lastUse, a.lastUse) })
	for _, l := range newestFirst[:min(len(newestFirst), maxLoaded)] {
		places = append(places, l.place)
	}
	slices.Sort(places)
	return slices.Compact(places)
}
