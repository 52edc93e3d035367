package winnow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/winnow/winnow"
)

// providers are the rule sets that the properties hold under.
var providers = []winnow.Options{
	{},
	{Model: "claude-haiku-4-5"},
	{Model: "claude-opus-4-6"},
	{Model: "claude-opus-5-5"},
	{Model: "gpt-4o"},
	{Model: "gpt-5", Format: winnow.FormatOpenAIResponses},
	{Model: "gemini-2.5-pro"},
	{Model: "gemini-3.8-flash"},
	{Format: winnow.FormatOpenAIChat, Strict: true},
}

func drawOptions(t *rapid.T) winnow.Options {
	opts := rapid.SampledFrom(providers).Draw(t, "provider")
	opts.Budget = rapid.OneOf(rapid.IntRange(600, 4000), rapid.IntRange(1000, 8000), rapid.IntRange(1, 600)).Draw(t, "budget")
	if rapid.Bool().Draw(t, "tools") {
		opts.Tools = winnow.Tools()[:1]
		opts.Budget += 600
	}
	return opts
}

// A script writes a conversation from a seed, as the provider of opts has them.
type script struct {
	*rand.Rand
	opts    winnow.Options
	history []winnow.Message
	calls   int

	broken, repeatIDs, oneLoop, huge bool
}

func drawHistory(t *rapid.T, opts winnow.Options) []winnow.Message {
	s := script{
		Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), opts: opts,
		broken: rapid.IntRange(0, 3).Draw(t, "broken") == 3, repeatIDs: rapid.Bool().Draw(t, "repeat ids"),
		oneLoop: rapid.Bool().Draw(t, "one loop"), huge: rapid.Bool().Draw(t, "huge"),
	}
	if rapid.Bool().Draw(t, "system") {
		s.add(winnow.System(s.text(20)))
	}
	s.add(winnow.User(s.text(60)))
	for range rapid.IntRange(0, 30).Draw(t, "steps") {
		if s.oneLoop || s.IntN(4) > 0 {
			s.toolRound()
		} else {
			s.respond(winnow.Block{Kind: winnow.BlockText, Text: s.text(80)})
			s.speak()
		}
	}
	return s.history
}

func (s *script) add(m winnow.Message) {
	m.ID, m.Important = fmt.Sprint("m", len(s.history)), s.IntN(25) == 0
	s.history = append(s.history, m)
}

var vocabulary = strings.Fields("the build must pass in pkg/store.go and userID_7 héllo 世界 🙂 \n \n error: ## ] | <|endoftext|> \" run")

func (s *script) text(most int) string {
	if s.huge && s.IntN(15) == 0 {
		most *= 40
	}
	words := []string{fmt.Sprint("w", s.Uint32())}
	for range s.IntN(most) {
		word := vocabulary[s.IntN(len(vocabulary))]
		if s.IntN(8) == 0 {
			word = fmt.Sprintf("name_%d\n", s.IntN(300))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (s *script) speak() {
	m := winnow.User(s.text(40))
	switch s.IntN(12) {
	case 0:
		m.Blocks = append(m.Blocks, winnow.Block{Kind: winnow.BlockMedia, Media: &winnow.Media{MIME: "image/png", URL: s.text(1), Detail: "low"}})
	case 1:
		s.add(winnow.User(s.text(10)))
	case 2:
		s.add(m)
		m = winnow.System(s.text(10))
	case 3:
		if s.broken {
			m = winnow.User("")
		}
	}
	s.add(m)
}

// respond adds a response. In the Responses format each block is a message.
func (s *script) respond(blocks ...winnow.Block) {
	if s.IntN(3) == 0 {
		blocks = slices.Insert(blocks, 0, winnow.Block{Kind: winnow.BlockThinking, Text: s.text(40), Signature: s.text(2)})
	}
	if s.IntN(20) == 0 {
		blocks = slices.Insert(blocks, len(blocks)-1, winnow.Block{Kind: winnow.BlockOpaque, Data: s.text(10)})
	}
	size := len(blocks)
	if s.opts.Format == winnow.FormatOpenAIResponses || s.broken && s.IntN(8) == 0 {
		size = 1
	}
	for part := range slices.Chunk(blocks, size) {
		s.add(winnow.Message{Role: winnow.RoleAssistant, Blocks: part})
	}
}

func (s *script) toolRound() {
	var calls, results []winnow.Block
	if s.repeatIDs {
		s.calls = 0
	}
	for range 1 + s.IntN(3)*s.IntN(2) {
		s.calls++
		call := winnow.Block{Kind: winnow.BlockToolCall, CallID: fmt.Sprint("c", s.calls), Name: []string{"read_file", "edit_file", "bash"}[s.IntN(3)]}
		arguments := map[string]string{"path": fmt.Sprintf("pkg/f%d.go", s.IntN(6))}
		if call.Name != "read_file" {
			arguments["text"] = s.text(100)
		}
		encoded, _ := json.Marshal(arguments)
		if call.Arguments = string(encoded); strings.HasPrefix(s.opts.Model, "gemini") {
			call.CallID, call.Signature = "", []string{"", "signed"}[s.IntN(2)]
		}
		calls = append(calls, call)
		results = append(results, winnow.Block{Kind: winnow.BlockToolResult, CallID: call.CallID, Name: call.Name, Text: s.text(300), IsError: s.IntN(10) == 0})
	}
	s.respond(calls...)
	if s.broken {
		switch s.IntN(10) {
		case 0:
			results = results[1:]
		case 1:
			results = append(results, winnow.Block{Kind: winnow.BlockToolResult, CallID: "stray", Name: "stray", Text: s.text(20)})
		case 2:
			s.add(winnow.User(s.text(10)))
		}
	}
	switch {
	case len(results) == 0:
		s.add(winnow.User(s.text(10)))
	case !strings.HasPrefix(s.opts.Model, "claude"):
		for result := range slices.Chunk(results, 1) {
			s.add(winnow.Message{Role: winnow.RoleTool, Blocks: result})
		}
	case !s.oneLoop && s.IntN(6) == 0:
		s.add(winnow.Message{Role: winnow.RoleUser, Blocks: append(results, winnow.Block{Kind: winnow.BlockText, Text: s.text(10)})})
	default:
		s.add(winnow.Message{Role: winnow.RoleTool, Blocks: results})
	}
}

// requests returns the lengths at which history was sent to the model.
func requests(history []winnow.Message) []int {
	var lengths []int
	for i := 1; i < len(history); i++ {
		if history[i].Role == winnow.RoleAssistant && history[i-1].Role != winnow.RoleAssistant {
			lengths = append(lengths, i)
		}
	}
	return append(lengths, len(history))
}

// careless breaks every rule that a strategy can, but always in the same way.
type careless struct{}

func (careless) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	var out []winnow.Message
	for i, m := range in.Messages {
		h := fnv.New32()
		h.Write([]byte(m.Ref()))
		switch h.Sum32() % 16 {
		case 0:
			out = append(out, m, m)
		case 1:
			out = slices.Insert(out, 0, m)
		case 2:
			for j := range m.Blocks {
				b := &in.Messages[i].Blocks[j]
				b.Text, b.Arguments = b.Text[:min(len(b.Text), 5)], b.Arguments[:min(len(b.Arguments), 5)]
			}
			out = append(out, m)
		case 3:
			m.Blocks = m.Blocks[1:]
			out = append(out, m)
		case 4:
			m.Blocks = slices.Insert(m.Blocks, 0, winnow.Block{Kind: winnow.BlockText, Text: "note"})
			out = append(out, m)
		case 5:
			out = append(out, winnow.System("a note"), winnow.ToolResult("c1", "made up"), winnow.ToolCall("x", "y", "{"), winnow.Message{})
		case 6, 7, 8:
			out = append(out, winnow.Message{Role: m.Role, Blocks: m.Blocks})
		}
	}
	return winnow.Output{Messages: out}, nil
}

// brief is a summariser whose answer depends on its prompt.
func brief(_ context.Context, req winnow.SummaryRequest) (winnow.Summary, error) {
	return winnow.Summary{Text: "Goal: " + winnow.User(req.Prompt).Ref()}, nil
}

// The strategies whose cuts are replayed, those that run once, and those that
// call a model.
var (
	replayed = map[string]func() winnow.Strategy{
		"token-window": func() winnow.Strategy { return winnow.TokenWindow{} },
		"selective":    func() winnow.Strategy { return winnow.Selective{Keep: 4} },
		"chain":        func() winnow.Strategy { return winnow.Chain{winnow.Selective{}, winnow.TokenWindow{}} },
		"evict":        func() winnow.Strategy { return winnow.Evict{} },
		"fold":         func() winnow.Strategy { return winnow.Fold{} },
		"auto":         func() winnow.Strategy { return winnow.Auto{} },
		"careless":     func() winnow.Strategy { return careless{} },
	}
	runOnce = map[string]func() winnow.Strategy{
		"truncate":       func() winnow.Strategy { return winnow.Truncate{} },
		"sliding-window": func() winnow.Strategy { return winnow.SlidingWindow{Keep: 5, First: 1} },
	}
	recorded = map[string]func() winnow.Strategy{
		"compact":      func() winnow.Strategy { return &winnow.Compaction{Summarizer: brief} },
		"auto-summary": func() winnow.Strategy { return winnow.Auto{Compaction: &winnow.Compaction{Summarizer: brief}} },
	}
)

// show prints messages for a failing test.
func show(messages []winnow.Message) string {
	var s strings.Builder
	for i, m := range messages {
		fmt.Fprintf(&s, "\n%3d %-4s %-9s", i, m.ID, m.Role)
		for _, b := range m.Blocks {
			fmt.Fprintf(&s, " %s(%s %d %.28q)", b.Kind, b.CallID, len(b.Text+b.Arguments), b.Text+b.Arguments)
		}
	}
	return s.String()
}
