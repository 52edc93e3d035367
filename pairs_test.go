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
// thinking, or "-" for empty text. With no blocks it is plain text.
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
			switch {
			case name == "th":
				b = winnow.Block{Kind: winnow.BlockThinking, Signature: "signed"}
			case name[0] == 'c':
				b = winnow.Block{Kind: winnow.BlockToolCall, CallID: name[1:], Name: "tool", Arguments: "{}"}
			case name[0] == 'r':
				b = winnow.Block{Kind: winnow.BlockToolResult, CallID: name[1:], Text: "ok"}
			}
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
