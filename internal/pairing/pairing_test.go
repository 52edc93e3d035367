package pairing_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/winnow/winnow/internal/pairing"
)

// match runs events such as "ca | ra+ ra": a call, a new response, or a result,
// with its id, and a plus if it is open. It returns each result's call, by its
// place among the events.
func match(events string) string {
	var p pairing.Pairer
	var out []string
	for i, event := range strings.Fields(events) {
		id, open := strings.CutSuffix(event[1:], "+")
		switch event[0] {
		case '|':
			p.NewResponse()
		case 'c':
			p.Call(i, id, "tool", open)
		case 'r':
			n, m := p.Result(id, "tool", open)
			out = append(out, map[pairing.Match]string{pairing.None: "none", pairing.Due: fmt.Sprint(n), pairing.Late: fmt.Sprint("late", n)}[m])
		}
	}
	return strings.Join(out, " ")
}

func TestResultsFindTheirCalls(t *testing.T) {
	for events, want := range map[string]string{
		"ca cb rb ra ra":         "1 0 none",
		"c c r r r":              "0 1 none",
		"ca ra | ca ra":          "0 3",
		"ca | ra ra":             "0 none",
		"c | r":                  "none",
		"ca+ ra":                 "0",
		"ca+ | cb ra rb ra":      "late0 2 none",
		"ca ra+ | ra+ | ra | ra": "0 late0 late0 none",
		"ca ra+ | ca ra | ra":    "0 3 late0",
		"ca | ra+ | ra":          "0 none", // it was not left open in its own turn
	} {
		assert.Equal(t, want, match(events), events)
	}
}

func TestEachIDIsGivenOutOnce(t *testing.T) {
	ids := pairing.IDs{}
	assert.Equal(t, "1", ids.Claim("1"))
	assert.Equal(t, "253d950f1", ids.Claim("1"))
	assert.NotContains(t, []string{"1", "253d950f1"}, ids.Claim("1"))
	assert.Empty(t, ids.Claim("")+ids.Claim(""))
}
