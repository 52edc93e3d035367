package winnow_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
)

// parse builds messages from a notation such as "U A:c1,c2 T:r1 U:r2,text". A
// message is a role's initial and its blocks: a call, a result, text, "th" for
// thinking, or "-" for empty text. With no blocks it is plain text. A call or a
// result that ends in "+" is open, and "=x" is a setting of x.
func parse(notation string) []winnow.Message {
	roles := map[string]winnow.Role{"S": winnow.RoleSystem, "U": winnow.RoleUser, "A": winnow.RoleAssistant, "T": winnow.RoleTool}
	var messages []winnow.Message
	for word := range strings.FieldsSeq(notation) {
		role, blocks, ok := strings.Cut(word, ":")
		if !ok {
			blocks = "text"
		}
		m := winnow.Message{Role: roles[role]}
		for name := range strings.SplitSeq(blocks, ",") {
			b := winnow.Block{Kind: winnow.BlockText, Text: strings.Trim(name, "-")}
			name, open := strings.CutSuffix(name, "+")
			switch {
			case name[0] == '=':
				b = winnow.Block{Kind: winnow.BlockOpaque, Setting: name[1:], Data: "{}"}
			case name == "th":
				b = winnow.Block{Kind: winnow.BlockThinking, Signature: "signed"}
			case name[0] == 'c':
				b = winnow.Block{Kind: winnow.BlockToolCall, CallID: name[1:], Name: "tool", Arguments: "{}"}
			case name[0] == 'r':
				b = winnow.Block{Kind: winnow.BlockToolResult, CallID: name[1:], Text: "ok"}
			}
			b.Open = open
			m.Blocks = append(m.Blocks, b)
		}
		messages = append(messages, m)
	}
	return messages
}

// notate is the reverse of parse. Text that winnow wrote shows as "made".
func notate(messages []winnow.Message) string {
	var words []string
	for _, m := range messages {
		var blocks []string
		for _, b := range m.Blocks {
			name := map[winnow.BlockKind]string{winnow.BlockThinking: "th", winnow.BlockToolCall: "c", winnow.BlockToolResult: "r"}[b.Kind] + b.CallID
			if b.Kind == winnow.BlockText {
				name = map[bool]string{true: "text", false: "made"}[b.Text == "text"]
			}
			if b.Setting != "" {
				name = "=" + b.Setting
			}
			if b.Open {
				name += "+"
			}
			blocks = append(blocks, name)
		}
		words = append(words, strings.TrimSuffix(strings.ToUpper(string(m.Role[0]))+":"+strings.Join(blocks, ","), ":text"))
	}
	return strings.Join(words, " ")
}

func TestRounds(t *testing.T) {
	for notation, want := range map[string]string{
		"":                              "",
		"S U A U U":                     "S | U | A | U | U",
		"U A:c1,c2 T:r2 T:r1 A":         "U | A:c1,c2 T:r2 T:r1 | A",
		"U A:th A:c1 A:c2 T:r1,r2 U":    "U | A:th A:c1 A:c2 T:r1,r2 | U",
		"A:c0 T:r0 A:c0 U:r0,text A:c0": "A:c0 T:r0 | A:c0 U:r0,text | A:c0",
		"A:c1 U T:r1 T:r9":              "A:c1 U T:r1 | T:r9",
		"A:c1 T:r1+ A U A T:r1":         "A:c1 T:r1+ | A | U | A | T:r1",
		"A:c1+ U A:c2 T:r2 T:r1 A":      "A:c1+ | U | A:c2 T:r2 T:r1 | A",
	} {
		var got []string
		for _, round := range winnow.Rounds(parse(notation)) {
			got = append(got, notate(round))
		}
		assert.Equal(t, want, strings.Join(got, " | "))
	}
}

func TestPartner(t *testing.T) {
	messages := parse("U A:c0 T:r0 A:c0,c1 T:r0 T:r1 A:c5")
	for i, want := range []int{-1, 2, 1, 4, 3, 3, -1, -1} {
		got, ok := winnow.Partner(messages, i)
		assert.Equal(t, want, got, "message %d", i)
		assert.Equal(t, want >= 0, ok)
	}
}

func TestCallsWithoutIDsPairByNameAndPosition(t *testing.T) {
	messages := parse("U A:c,c,c T:r T:r T:r")
	messages[1].Blocks[1].Name = "other"
	for i, name := range []string{"other", "tool", "tool"} {
		messages[2+i].Blocks[0].Name = name
	}
	assert.Empty(t, winnow.Validate(messages, winnow.Rules{}))
	messages[4].Blocks[0].Name = "other"
	assert.Len(t, winnow.Validate(messages, winnow.Rules{}), 2)
}

func TestRepairs(t *testing.T) {
	for _, c := range []struct {
		rules               winnow.Rules
		broken, want, cause string
	}{
		{winnow.Rules{}, "U A:c1,c2 T:r1 U", "U A:c1,c2 T:r1 T:r2 U", `message 1: call "2" has no result`},
		{winnow.Rules{}, "U A:c1,c2 U:r1,text", "U A:c1,c2 U:r1,r2,text", `message 1: call "2" has no result`},
		{winnow.Rules{}, "U A:c1 T:r1 T:r1", "U A:c1 T:r1", `message 3: result "1" has no call`},
		{winnow.Rules{}, "U A T:r1 A U", "U A U:made A U", `message 2: result "1" has no call`},
		{winnow.Rules{}, "U A:c1 U T:r1", "U A:c1 T:r1 U", "message 3: something stands between"},
		{winnow.Rules{}, "U A:c1 U A T:r1 U", "U A:c1 T:r1 U A U", `message 1: call "1" has no result`},
		{winnow.Rules{ResultsFirst: true}, "U A:c1 U:text,r1", "U A:c1 U:r1,text", "message 2: something stands between"},
		{winnow.Rules{ResultsLast: true}, "U A:c1 U:r1,text", "U A:c1 U:text,r1", "message 2: content follows"},
		{winnow.Rules{NoSplitResponse: true}, "U A:c1 A T:r1", "U A:c1,text T:r1", "message 3: something stands between"},
		{winnow.Rules{NoEmptyText: true}, "U A:-,c1 T:r1 A:- U", "U A:c1 T:r1 A:made U", "message 1: it has an empty text block"},
		{winnow.Rules{NoPrefill: true}, "U A", "U A U:made", "message 1: the history ends on"},
		{winnow.Rules{NoOpeningCall: true}, "S A:c1 T:r1", "S U:made A:c1 T:r1", "message 1: the history opens on"},
		{winnow.Rules{NoOpeningResponse: true}, "S A U", "S U:made A U", "message 1: the history opens on"},
		{winnow.Rules{}, "U A:c1 T:r1+ A T:r1 A U:r1,text", "U A:c1 T:r1+ A T:r1 A U", `message 6: result "1" has no call`},
		{winnow.Rules{}, "U A:c1+,c2 U", "U A:c1+,c2 T:r2 U", `message 1: call "2" has no result`},
		{winnow.Rules{NoLoneThinking: true}, "U A:th U", "U A:made U", "message 1: its reasoning lacks"},
		{winnow.Rules{SystemAfterUser: true}, "U S A S U", "U S A U U", "message 3: a system message must"},
		{winnow.Rules{Strict: true}, "S S A A U U S", "S:text,text U:made A:text,text U A:made U A:made U", "message 1: there is more than one"},
		{winnow.Rules{Strict: true}, "U A:c1 T:r1 U", "U A:c1 T:r1 A:made U", "message 3: two messages on the user's side"},
		{winnow.Rules{Strict: true}, "U A:c1 T:r1 A:c1 T:r1", "U A:c1 T:r1 A:c253d950f1 T:r253d950f1", "message 3: it uses the id"},
	} {
		history := parse(c.broken)
		problems := winnow.Validate(history, c.rules)
		require.NotEmpty(t, problems, c.broken)
		assert.Contains(t, problems[0].String(), c.cause)

		res, err := winnow.ApplyStrategy(t.Context(), winnow.Auto{}, history, winnow.Options{Rules: &c.rules})
		require.NoError(t, err)
		assert.Equal(t, c.want, notate(res.Messages), c.broken)
		assert.Equal(t, problems, res.Report.Repairs)
		assert.Empty(t, winnow.Validate(res.Messages, c.rules), c.broken)
		assert.Equal(t, parse(c.broken), history)
	}
}

func TestOpenCallsAndSettingsAreValid(t *testing.T) {
	for _, rules := range []winnow.Rules{{}, {Strict: true}, winnow.Options{Model: "claude-opus-5-5"}.ProviderRules()} {
		for _, history := range []string{"U A:c1+ U A U", "U A:c1+ U A T:r1", "U A:c1 T:r1+ A T:r1+ A:c2 T:r1,r2", "U A S:=effort U"} {
			assert.Empty(t, winnow.Validate(parse(history), rules), history)
		}
	}
}

func TestWhatOutlastsACut(t *testing.T) {
	for _, c := range []struct {
		name, history string
		window        winnow.SlidingWindow
		want          string
	}{
		{"an open call", "U A:c1+ U A U", winnow.SlidingWindow{Keep: 1}, "U:made A:c1+ U"},
		{"a running call and its latest news", "U A:c1 T:r1+ A T:r1+ A T:r1+ A U", winnow.SlidingWindow{Keep: 1}, "U:made A:c1 T:r1+ A:made T:r1+ A:made U"},
		{"no call that is done", "U A:c1 T:r1+ A T:r1 A U", winnow.SlidingWindow{Keep: 1}, "U"},
		{"the call of a late result, without its round", "U A:text,c1,c2 T:r1+,r2 A U A T:r1", winnow.SlidingWindow{Keep: 1}, "U:made A:c1 T:r1+ A:made U A:made T:r1"},
		{"the last result of a call that stays", "U A:c1 T:r1+ A:c2 T:r1,r2 A U", winnow.SlidingWindow{First: 3, Keep: 1}, "U A:c1 T:r1+ A:made T:r1 A:made U"},
		{"no chain of calls", "U A:c1 T:r1+ A:c2 T:r1,r2+ A:c3 T:r2,r3+ A:c4 T:r3,r4", winnow.SlidingWindow{Keep: 1}, "U A:c3 T:r3+ A:c4 T:r3,r4"},
		{"the newest of each setting", "U A S:=a U A S:=b U A S:=a U A U", winnow.SlidingWindow{Keep: 1}, "U:made S:=b S:=a A:made U"},
		{"a system message beside a setting", "U A S:=a U S A U", winnow.SlidingWindow{Keep: 3}, "U:made S:=a A:made U:made S A U"},
	} {
		opts := winnow.Options{Model: "claude-opus-5"}
		res, err := winnow.ApplyStrategy(t.Context(), c.window, parse(c.history), opts)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, notate(res.Messages), c.name)
		assert.Empty(t, winnow.Validate(res.Messages, opts.ProviderRules()), c.name)
	}
}

func TestAPausedProgramKeepsTheCallsThatItMade(t *testing.T) {
	history := parse("U A:c0 T:r0 A:th,c1 T:r1 A:c2 T:r2 A:c3 T:r3")
	history[3].Blocks = slices.Insert(history[3].Blocks, 1, winnow.Block{Kind: winnow.BlockOpaque, CallID: "p", Name: "program"})
	opts := winnow.Options{Format: winnow.FormatOpenAIResponses}
	res, err := winnow.ApplyStrategy(t.Context(), winnow.SlidingWindow{Keep: 1}, history, opts)
	require.NoError(t, err)
	assert.Equal(t, "U A:th,p,c1 T:r1 A:c2 T:r2 A:c3 T:r3", notate(res.Messages))

	// One that was never finished does not stay for ever.
	res, err = winnow.ApplyStrategy(t.Context(), winnow.SlidingWindow{Keep: 1}, append(history, parse("A U")...), opts)
	require.NoError(t, err)
	assert.Equal(t, "U", notate(res.Messages))
}

func TestRulesOfModels(t *testing.T) {
	claude := winnow.Rules{NoEmptyText: true, ResultsFirst: true, SystemAfterUser: true, MaxCacheMarks: 4, UserFirst: true}
	older, newer, converse := claude, claude, claude
	older.ThinkingOptional = true
	newer.NoPrefill, newer.BindsThinking = true, true
	converse.ThinkingOptional, converse.NoOpeningResponse = true, true
	for _, c := range []struct {
		opts winnow.Options
		want winnow.Rules
	}{
		{winnow.Options{}, winnow.Rules{}},
		{winnow.Options{Model: "qwen3", Strict: true}, winnow.Rules{Strict: true}},
		{winnow.Options{Model: "claude-sonnet-4-5"}, older},
		{winnow.Options{Model: "claude-opus-5-5"}, newer},
		{winnow.Options{Model: "claude-sonnet-4-5", Format: winnow.FormatBedrockConverse}, converse},
		{winnow.Options{Model: "anthropic/claude-opus-5.5", Format: winnow.FormatOpenAIChat}, winnow.Rules{NoSplitResponse: true, UserFirst: true, NoPrefill: true, BindsThinking: true}},
		{winnow.Options{Model: "gpt-5", Format: winnow.FormatOpenAIResponses}, winnow.Rules{LateResults: true, NoLoneThinking: true, UserFirst: true}},
		{winnow.Options{Model: "gemini-2.5-pro"}, winnow.Rules{NoEmpty: true, NoOpeningCall: true, UserFirst: true}},
		{winnow.Options{Model: "gemini-3.6-flash"}, winnow.Rules{NoEmpty: true, NoOpeningCall: true, UserFirst: true, NoPrefill: true, ResultsLast: true}},
	} {
		got := c.opts.ProviderRules()
		got.Limits = winnow.Limits{}
		assert.Equal(t, c.want, got, "%s %s", c.opts.Model, c.opts.Format)
	}
}

func TestProvidersLimits(t *testing.T) {
	limits := func(model string, format winnow.Format) winnow.Limits {
		return winnow.Options{Model: model, Format: format}.ProviderRules().Limits
	}
	assert.Equal(t, winnow.Limits{Bytes: 32_000_000, Images: 100, Pages: 100}, limits("claude-haiku-4-5", winnow.FormatOpenAIChat))
	assert.Equal(t, 600, limits("claude-opus-5-5", "").Images)
	assert.Equal(t, 1500, limits("gpt-5", "").Images)
	assert.Equal(t, 20<<20, limits("", winnow.FormatGemini).Bytes)
	assert.Zero(t, limits("qwen3:8b", winnow.FormatOpenAIChat))
}

func TestRepairPairs(t *testing.T) {
	repaired, problems := winnow.RepairPairs(parse("T:r0 U A:c1"))
	assert.Equal(t, "U A:c1 T:r1", notate(repaired))
	assert.True(t, repaired[2].Blocks[0].IsError)
	assert.Len(t, problems, 2)
}

func TestManyParallelResultsInReverse(t *testing.T) {
	calls, results := winnow.Message{Role: winnow.RoleAssistant}, winnow.Message{Role: winnow.RoleTool}
	for i := range 50_000 {
		calls.Blocks = append(calls.Blocks, winnow.ToolCall(fmt.Sprint(i), "tool", "{}").Blocks...)
		results.Blocks = append(results.Blocks, winnow.ToolResult(fmt.Sprint(i), "ok").Blocks...)
	}
	slices.Reverse(results.Blocks)
	assert.Empty(t, winnow.Validate([]winnow.Message{calls, results}, winnow.Rules{}))
}

func TestEnsureAlternating(t *testing.T) {
	assert.Equal(t, "S U A:made U A:c1,c2 T:r1 T:r2 A:made U A U:made A",
		notate(winnow.EnsureAlternating(parse("S U U A:c1,c2 T:r1 T:r2 U A A"))))
}

func TestSplitSystem(t *testing.T) {
	system, rest := winnow.SplitSystem(parse("S S U S"))
	assert.Equal(t, []string{"S S", "U S"}, []string{notate(system), notate(rest)})
}
