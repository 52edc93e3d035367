package load

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShedKeepsBetweenHalfAndAllOfALimit(t *testing.T) {
	image := Item{Load: Load{Images: 1}, Saving: Load{Images: 1}}
	var kept []int
	for n := 1; n <= 14; n++ {
		leaves := Shed(slices.Repeat([]Item{image}, n), Load{Images: 6})
		kept = append(kept, n-slices.Index(leaves, false))
	}
	assert.Equal(t, []int{1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 3, 4, 5, 6}, kept)
}

func TestWhatIsNeededLeavesOnlyForTheLimit(t *testing.T) {
	needed := Item{Load: Load{Bytes: 40}, Saving: Load{Bytes: 39}, Needed: true}
	old := Item{Load: Load{Bytes: 10}, Saving: Load{Bytes: 9}}
	text := Item{Load: Load{Bytes: 5}}
	assert.Equal(t, []bool{true, false, true, false, false}, Shed([]Item{old, text, needed, needed, needed}, Load{Bytes: 100}))
}

func TestJSONBytes(t *testing.T) {
	text := "a \"quoted\" <tag> & 世界\n\x00\\"
	encoded, err := json.Marshal(text)
	require.NoError(t, err)
	assert.Equal(t, len(encoded)-len(`""`), JSONBytes(text))
}
