// Package probes holds Auto to its scores on the corpus's probes: questions that
// an agent had to be able to answer at some point of a recorded conversation, each
// with the quotations that answer it. The probes are model-labelled.
package probes

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/args"
	"github.com/winnow/winnow/internal/testkit"
	"github.com/winnow/winnow/wire"
)

type probe struct {
	Messages int        // how many of the body's messages had been sent
	Evidence [][]string // any one of these lists of quotations answers it
	Question string
}

// answerable reports whether shown, which holds only words, has an answer.
func (p probe) answerable(shown string) bool {
	return slices.ContainsFunc(p.Evidence, func(quotes []string) bool {
		return !slices.ContainsFunc(quotes, func(quote string) bool { return !strings.Contains(shown, words(quote)) })
	})
}

func words(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' }), " ")
}

// A conversation is a request at the point that its probes ask about.
type conversation struct {
	name    string
	request *wire.Request
	probes  []probe
}

// load reads the probed conversations under a directory of the corpus.
func load(t *testing.T, dir string) []conversation {
	t.Helper()
	dir = filepath.Join(testkit.Corpus(t), dir)
	files, err := filepath.Glob(filepath.Join(dir, "probes", "*.jsonl"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	var all []conversation
	for _, file := range files {
		name, format, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".jsonl"), ".")
		c := conversation{name: name}
		lines, err := os.ReadFile(file)
		require.NoError(t, err)
		for line := range bytes.Lines(lines) {
			var p probe
			require.NoError(t, json.Unmarshal(line, &p))
			c.probes = append(c.probes, p)
			require.Equal(t, c.probes[0].Messages, p.Messages)
		}
		body, err := os.ReadFile(filepath.Join(dir, "sessions", name+"."+format+".json"))
		require.NoError(t, err)
		c.request, err = wire.Decode(winnow.Format(format), body)
		require.NoError(t, err)
		// A system prompt outside the body's list is a message here, but not there.
		listed := 0
		for _, key := range []string{"messages", "input", "contents"} {
			listed += int(gjson.GetBytes(body, key+".#").Int())
		}
		c.request.Messages = c.request.Messages[:len(c.request.Messages)-listed+c.probes[0].Messages]
		all = append(all, c)
	}
	return all
}

// shown returns the text that the model is given within a budget.
func (c conversation) shown(t *testing.T, s winnow.Strategy, budget int) string {
	t.Helper()
	res, err := winnow.ApplyStrategy(t.Context(), s, c.request.Messages, c.request.Options(winnow.Options{Budget: budget}))
	if errors.As(err, new(*winnow.FitError)) {
		return ""
	}
	require.NoError(t, err)
	var text strings.Builder
	for _, m := range res.Messages {
		for _, b := range m.Blocks {
			text.WriteString("\n<<" + string(b.Kind) + ">> " + b.Text + args.Text(args.Fields(b.Arguments)))
		}
	}
	return text.String()
}
