package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/winnow/winnow"
)

// An author makes up a conversation. No two authors write the same text, so no
// cache of counts has seen it before.
type author struct {
	// shape chooses the sizes, which are the same for all authors, and words
	// the content.
	shape, words *rand.Rand
	calls        int

	// terse leaves out tools and keeps messages short: nothing can be evicted.
	terse bool
}

var authors atomic.Uint64

func newAuthor(terse bool) *author {
	return &author{shape: rand.New(rand.NewPCG(1, 1)), words: rand.New(rand.NewPCG(2, authors.Add(1))), terse: terse}
}

// history returns n messages, which end on the user's side. n must be even.
func (a *author) history(n int) []chatMessage {
	history := []chatMessage{{role: winnow.RoleSystem, text: a.prose(2000)}, {role: winnow.RoleUser, text: a.prose(400)}}
	for len(history) < n {
		history = append(history, a.round()...)
	}
	return history
}

// round returns a response and what answers it. As in recorded coding agents,
// the user speaks about one round in ten, a message averages about a kilobyte,
// and results are two thirds of the text, most of that in a few large ones.
func (a *author) round() []chatMessage {
	if a.terse {
		return []chatMessage{{role: winnow.RoleAssistant, text: a.prose(250)}, {role: winnow.RoleUser, text: a.prose(250)}}
	}
	if a.shape.IntN(10) == 0 {
		return []chatMessage{{role: winnow.RoleAssistant, text: a.prose(a.size(700))}, {role: winnow.RoleUser, text: a.prose(a.size(120))}}
	}
	a.calls++
	call := chatCall{id: "call_" + strconv.Itoa(a.calls), name: "edit_file"}
	call.arguments = fmt.Sprintf(`{"path":"internal/%s/%s.go","text":%q}`, a.word(), a.word(), a.code(a.size(170)))
	return []chatMessage{
		{role: winnow.RoleAssistant, text: a.prose(a.size(60)), calls: []chatCall{call}},
		{role: winnow.RoleTool, text: a.code(a.size(650)), answers: call},
	}
}

// size returns a log-normal number of bytes, whose mean is 2.3 times the median.
func (a *author) size(median float64) int {
	return int(min(median*math.Exp(1.3*a.shape.NormFloat64()), 40_000)) + 1
}

var vocabulary = strings.Fields(`account batch buffer cache client config cursor delivery entry error
	event field filter handler header index item key limit listener message node offset order page
	parser queue reader record request result retry route schema server session status stream token value`)

func (a *author) word() string { return vocabulary[a.words.IntN(len(vocabulary))] }

func (a *author) name() string {
	second := a.word()
	return a.word() + strings.ToUpper(second[:1]) + second[1:]
}

func (a *author) prose(size int) string {
	var s strings.Builder
	for s.Len() < size {
		fmt.Fprintf(&s, "The %s of each %s goes to the %s %s. ", a.word(), a.word(), a.word(), a.word())
	}
	return s.String()
}

func (a *author) code(size int) string {
	var s strings.Builder
	for s.Len() < size {
		fmt.Fprintf(&s, "\t%s, err := %s.%s(ctx, %d)\n", a.word(), a.word(), a.name(), a.words.IntN(1000))
	}
	return s.String()
}
