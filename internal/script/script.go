// Package script makes up conversations for property tests. They are nonsense
// to read, but have the shapes that each provider's have, and some are broken
// as real ones are.
package script

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/winnow/winnow"
)

// A dialect is a provider, with the shape of its conversations.
type dialect struct {
	opts winnow.Options

	items           bool // each block of a response is a message
	resultsTogether bool // the results of parallel calls share a message
	noIDs           bool // calls pair by name and position
	signedCalls     bool
	openCalls       bool // a call may be left open with no result
	openResults     bool // or by a first result
	settings        bool
}

var dialects = []dialect{
	{},
	{opts: winnow.Options{Model: "claude-haiku-4-5"}, resultsTogether: true},
	{opts: winnow.Options{Model: "claude-opus-4-6"}, resultsTogether: true, openResults: true, settings: true},
	{opts: winnow.Options{Model: "claude-opus-5-5"}, resultsTogether: true, openResults: true, settings: true},
	{opts: winnow.Options{Model: "gpt-4o"}},
	{opts: winnow.Options{Model: "gpt-5", Format: winnow.FormatOpenAIResponses}, items: true, openCalls: true, settings: true},
	{opts: winnow.Options{Model: "gemini-2.5-pro"}, noIDs: true, signedCalls: true},
	{opts: winnow.Options{Model: "gemini-3.8-flash"}, noIDs: true, signedCalls: true},
	{opts: winnow.Options{Format: winnow.FormatOpenAIChat, Strict: true}},
	{opts: winnow.Options{Model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0", Format: winnow.FormatBedrockConverse}, resultsTogether: true},
	{opts: winnow.Options{Model: "qwen3:8b", Format: winnow.FormatOllama}, noIDs: true},
}

// The sizes of a conversation. A text has up to so many words.
const (
	maxSteps      = 30
	noteWords     = 10
	messageWords  = 60
	argumentWords = 100
	resultWords   = 300
	hugeFactor    = 20 // how much longer a huge text may be

	toolTokens = 600 // more than the recall tool takes
)

// budgets are the ranges that a budget is drawn from, in tokens. In the last,
// little or nothing fits.
var budgets = [][2]int{{600, 4000}, {600, 4000}, {1000, 8000}, {1000, 8000}, {1, 600}}

// A script is a conversation being written.
type script struct {
	*rand.Rand
	dialect
	history []winnow.Message
	calls   int // for the next call's id

	running []winnow.Block // the last result of each call that is open

	broken    bool // it breaks rules now and then
	repeatIDs bool // each round numbers its calls from one
	oneLoop   bool // the user speaks only at the start
	huge      bool // some texts are larger than the budget
	notices   bool // the host adds notices in the user's role
}

// Conversation returns the history that belongs to a seed, and the options to
// fit it with. Seeds in a row go through the providers in turn.
func Conversation(seed uint64) ([]winnow.Message, winnow.Options) {
	s := script{Rand: rand.New(rand.NewPCG(seed, 0)), dialect: dialects[seed%uint64(len(dialects))]}
	s.broken, s.repeatIDs, s.oneLoop, s.huge, s.notices = s.oneIn(4), s.oneIn(2), s.oneIn(2), s.oneIn(2), s.oneIn(4)

	budget := budgets[s.IntN(len(budgets))]
	s.opts.Budget = budget[0] + s.IntN(budget[1]-budget[0])
	if s.oneIn(2) {
		s.opts.Tools = winnow.Tools()[:1]
		s.opts.Budget += toolTokens
	}

	if s.oneIn(2) {
		s.add(winnow.System(s.text(messageWords)))
	}
	s.add(winnow.User(s.text(messageWords)))
	for range s.IntN(maxSteps + 1) {
		if s.oneLoop || !s.oneIn(4) {
			s.toolRound()
		} else {
			s.respond(s.textBlock(messageWords))
			s.speak()
		}
	}
	return s.history, s.opts
}

func (s *script) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *script) add(m winnow.Message) {
	m.ID, m.Important = fmt.Sprint("m", len(s.history)), s.oneIn(25)
	s.history = append(s.history, m)
}

var vocabulary = strings.Split("the build must pass in pkg/store.go and userID_7 héllo 世界 🙂 \n \n error: ## ] | <|endoftext|> \" run", " ")

// text returns up to most words. The first makes it unlike any other text.
func (s *script) text(most int) string {
	if s.huge && s.oneIn(15) {
		most *= hugeFactor
	}
	words := []string{fmt.Sprint("w", s.Uint32())}
	for range s.IntN(most) {
		word := vocabulary[s.IntN(len(vocabulary))]
		if s.oneIn(8) {
			word = fmt.Sprintf("name_%d\n", s.IntN(300))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (s *script) textBlock(most int) winnow.Block {
	return winnow.Block{Kind: winnow.BlockText, Text: s.text(most)}
}

func (s *script) image() winnow.Block {
	return winnow.Block{Kind: winnow.BlockMedia, Media: &winnow.Media{MIME: "image/png", URL: s.text(1), Detail: "low"}}
}

// speak adds the user's turn.
func (s *script) speak() {
	if len(s.running) > 0 && s.oneIn(3) {
		s.answer(s.lateResults(1))
		return
	}
	if s.settings && s.oneIn(3) {
		s.set()
	}
	m := winnow.User(s.text(messageWords))
	switch s.IntN(12) {
	case 0:
		m.Blocks = append(m.Blocks, s.image())
	case 1:
		s.add(winnow.User(s.text(noteWords)))
	case 2:
		s.add(m)
		m = winnow.System(s.text(noteWords))
	case 3:
		if s.broken {
			m = winnow.User("")
		}
	}
	s.add(m)
}

// set adds a message that changes a setting.
func (s *script) set() {
	names := []string{"effort", "format", "effort format"}[s.IntN(3)]
	s.add(winnow.Message{Role: winnow.RoleSystem, Blocks: []winnow.Block{{Kind: winnow.BlockOpaque, Setting: names, Data: s.text(1)}}})
}

// respond adds a response that ends with blocks.
func (s *script) respond(blocks ...winnow.Block) {
	if s.oneIn(3) {
		blocks = slices.Insert(blocks, 0, winnow.Block{Kind: winnow.BlockThinking, Text: s.text(messageWords), Signature: s.text(2)})
	}
	if s.oneIn(20) {
		blocks = slices.Insert(blocks, len(blocks)-1, winnow.Block{Kind: winnow.BlockOpaque, Data: s.text(noteWords)})
	}
	size := len(blocks)
	if s.items || s.broken && s.oneIn(8) {
		size = 1
	}
	for part := range slices.Chunk(blocks, size) {
		s.add(winnow.Message{Role: winnow.RoleAssistant, Blocks: part})
	}
}

var toolNames = []string{"read_file", "edit_file", "bash"}

// call returns a call and its result.
func (s *script) call() (call, result winnow.Block) {
	s.calls++
	call = winnow.Block{Kind: winnow.BlockToolCall, CallID: fmt.Sprint("c", s.calls), Name: toolNames[s.IntN(len(toolNames))]}
	arguments := map[string]string{"path": fmt.Sprintf("pkg/f%d.go", s.IntN(6))}
	if call.Name != "read_file" {
		arguments["text"] = s.text(argumentWords)
	}
	encoded, _ := json.Marshal(arguments) // strings always encode
	call.Arguments = string(encoded)
	if s.noIDs {
		call.CallID = ""
	}
	if s.signedCalls && s.oneIn(2) {
		call.Signature = "signed"
	}
	result = winnow.Block{Kind: winnow.BlockToolResult, CallID: call.CallID, Name: call.Name, Text: s.text(resultWords), IsError: s.oneIn(10)}
	if s.oneIn(25) {
		result.Content = []winnow.Block{s.image()}
	}
	return call, result
}

// leaveOpen makes a call one whose last result comes in a later turn.
func (s *script) leaveOpen(call, first *winnow.Block) {
	call.CallID = fmt.Sprint("job", len(s.history), call.CallID)
	first.CallID = call.CallID
	s.running = append(s.running, *first)
	if s.openCalls {
		call.Open = true
	} else {
		first.Open, first.Text, first.Content = true, s.text(noteWords), nil
	}
}

// lateResults returns the next result of up to n open calls.
func (s *script) lateResults(n int) []winnow.Block {
	var results []winnow.Block
	for range min(n, len(s.running)) {
		i := s.IntN(len(s.running))
		result := s.running[i]
		if s.openResults && s.oneIn(3) {
			result.Open, result.Text = true, s.text(noteWords)
		} else {
			s.running = slices.Delete(s.running, i, i+1)
		}
		results = append(results, result)
	}
	return results
}

// toolRound adds a response of one call or several, and their results.
func (s *script) toolRound() {
	var calls, results []winnow.Block
	if s.repeatIDs {
		s.calls = 0
	}
	late := s.lateResults(s.IntN(2))
	for range 1 + s.IntN(3)*s.IntN(2) {
		call, result := s.call()
		if (s.openCalls || s.openResults) && s.oneIn(5) {
			s.leaveOpen(&call, &result)
		}
		calls = append(calls, call)
		if !call.Open {
			results = append(results, result)
		}
	}
	s.respond(calls...)
	if s.broken {
		switch s.IntN(10) {
		case 0:
			results = results[min(1, len(results)):]
		case 1:
			results = append(results, winnow.Block{Kind: winnow.BlockToolResult, CallID: "stray", Name: "stray", Text: s.text(noteWords)})
		case 2:
			s.add(winnow.User(s.text(noteWords)))
		}
	}
	results = slices.Insert(results, s.IntN(len(results)+1), late...)
	s.answer(results)
	if s.notices && s.oneIn(3) {
		s.add(winnow.User(noticeTag + s.text(noteWords) + "</system-reminder>"))
	}
}

const noticeTag = "<system-reminder>"

// IsNotice reports whether a message is a notice of the host's, and so not the
// user's own word.
func IsNotice(m winnow.Message) bool { return strings.HasPrefix(m.Text(), noticeTag) }

// answer adds the user's side of a tool round.
func (s *script) answer(results []winnow.Block) {
	switch {
	case len(results) == 0:
		s.add(winnow.User(s.text(noteWords)))
	case !s.resultsTogether:
		for result := range slices.Chunk(results, 1) {
			s.add(winnow.Message{Role: winnow.RoleTool, Blocks: result})
		}
	case !s.oneLoop && s.oneIn(6):
		s.add(winnow.Message{Role: winnow.RoleUser, Blocks: append(results, s.textBlock(noteWords))})
	default:
		s.add(winnow.Message{Role: winnow.RoleTool, Blocks: results})
	}
}
