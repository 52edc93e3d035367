package names

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIn(t *testing.T) {
	assert.Equal(t, []string{"./cmd/main.go", "parseArgs", "QX7R2M", "max_size"},
		slices.Collect(In("Certainly. See ./cmd/main.go, where parseArgs(QX7R2M) reads --max_size... Well-known.")))
}

func TestLines(t *testing.T) {
	assert.Equal(t, []string{"return fmt.Errorf(\"no\")  // why"}, slices.Collect(Lines("  12→\treturn fmt.Errorf(\"no\")  // why\n}\n")))
}

func TestFileAndID(t *testing.T) {
	for name, want := range map[string]bool{"main.go": true, "a/b.tf": true, "this.id": false, "a/b": false, "v1.2.3": false} {
		_, ok := File(name)
		assert.Equal(t, want, ok, name)
	}
	for word, want := range map[string]bool{"QX7R2M": true, "4417123": true, "ORD-1234": true, "2026-01-02": false, "a/b1234": false, "QX7R2M x": false} {
		assert.Equal(t, want, IsID(word), word)
	}
}

func TestRankingPrefersWhatIsDefinedOrRepeated(t *testing.T) {
	var r Ranking
	r.Add("onceOnly(); this.usedTwice.push(); usedTwice(); 9f3a21 12.345\nfunc (s *S) isDefined() {}", 1)
	assert.Equal(t, []string{"isDefined", "usedTwice", "onceOnly", "9f3a21"}, r.Best())
}

func TestOnlyLooks(t *testing.T) {
	for command, want := range map[string]bool{
		`cd src && grep -n "a|b > c" *.go 2>&1 | head`: true, "git status": true, "sed -n 1,5p a": true,
		"cat a > b": false, "git push": false, "sed -i s/a/b/ c": false, "find . -delete": false, "ls; rm a": false,
	} {
		assert.Equal(t, want, OnlyLooks(command), command)
	}
}

func FuzzNames(f *testing.F) {
	f.Add("func (s *S) a.bCdefg --x_y_z.. 12→ \xff")
	f.Fuzz(func(t *testing.T, text string) {
		var r Ranking
		r.Add(text, 1)
		for _, found := range slices.Concat(r.Best(), slices.Collect(Lines(text))) {
			require.Contains(t, text, found)
		}
	})
}
