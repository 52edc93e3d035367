package ledger

// This file says what a passage is worth: the words in it that nothing shown says
// already, weighted by who said them, how long ago, and among how many others.
//
// Weights become whole numbers before any are added, so that every machine makes
// the same choices.

import (
	"math"
	"strings"

	"github.com/winnow/winnow/internal/toolcall"
)

// A voice is how much the words of some sort of text count.
type voice struct {
	weight float64

	// The weight is divided by √2 after so many steps, which are calls and messages
	// of the user's, and again in a text of so many bytes.
	steps, bytes float64
}

var (
	userVoice      = voice{weight: 8, steps: 40, bytes: 4000}
	replyVoice     = voice{weight: 6, steps: 40, bytes: 4000} // the model's last words before the user's next
	proseVoice     = voice{weight: 4, steps: 40, bytes: 4000} // its words between calls
	callVoice      = voice{weight: 2, steps: 10, bytes: math.Inf(1)}
	pathVoice      = voice{weight: 3, steps: 40, bytes: math.Inf(1)}
	argumentsVoice = voice{weight: 2, steps: 10, bytes: 4000} // those after a call's first line
	thoughtVoice   = voice{weight: 1.5, steps: 10, bytes: 4000}
	outputVoice    = voice{weight: 1, steps: 10, bytes: 1000}
	noticeVoice    = voice{weight: 0.5, steps: 10, bytes: 1000}
)

const (
	// The first exchanges frame a whole conversation, so they count double for good.
	openingExchanges, openingFactor = 3, 2

	// The last sentence before a call mostly announces it.
	announcementFactor = 0.3

	// A line that ends in a colon says little without those that it leads to.
	leadInFactor = 0.5

	// A path that no call shows yet is worth so many new words.
	pathWords = 16

	// A line of output is worth half once so many of its shape are shown.
	halvingLikes = 2

	// A word counts double if it is shaped like a name or a figure, and double again
	// if the dialogue uses it.
	nameFactor, topicFactor = 2, 2

	weightUnit = 256
)

func (v voice) of(t Text, age int) float64 {
	return v.weight / math.Sqrt((1+float64(age)/v.steps)*(1+float64(len(t.body))/v.bytes))
}

// weigh sets the weight of each passage.
func (f *fitter) weigh() {
	opening, age := f.openingEnd(), 0
	for i := len(f.items) - 1; i >= 0; i-- {
		it := &f.items[i]
		said := f.passages[it.first:it.output]
		v := f.voiceOf(i)
		weight := v.of(it.Said, age)
		if i < opening && (v == userVoice || v == replyVoice) {
			weight = openingFactor * v.of(it.Said, 0)
		}
		setWeight(said, weight)
		for k := it.first; k < it.output && it.Kind != User; k++ {
			if text := f.text(k); strings.HasSuffix(text, ":") || strings.HasSuffix(text, ": "+gap) {
				setWeight(f.passages[k:k+1], weight*leadInFactor)
			}
		}
		switch {
		case it.Kind == Call:
			f.weighCall(it, age)
			setWeight(f.passages[it.output:it.end], it.outputWeight(age))
			age++
		case it.Kind == User:
			age++
		case (it.Kind == Thought || it.Kind == Assistant && v == proseVoice) && !strings.HasSuffix(it.Said.body, gap):
			setWeight(said[max(len(said)-1, 0):], weight*announcementFactor)
		}
	}
}

// weighCall sets the weight of a call's first passage, and of the path in it. The
// words of a path are seldom new, but the whole is needed to go back to it.
func (f *fitter) weighCall(it *item, age int) {
	if it.first == it.output {
		return
	}
	p := &f.passages[it.first]
	setWeight(f.passages[it.first:it.first+1], callVoice.of(it.Said, age))
	p.path, p.pathWeight = pathHash(f.text(it.first)), uint16(pathVoice.of(it.Said, age)*weightUnit)
}

// openingEnd returns the first entry after the opening exchanges.
func (f *fitter) openingEnd() int {
	exchanges := 0
	for i := range f.items {
		if f.items[i].Kind == User {
			exchanges++
		}
		if exchanges > openingExchanges {
			return i
		}
	}
	return len(f.items)
}

func (f *fitter) voiceOf(i int) voice {
	switch f.items[i].Kind {
	case User, Request, Summary:
		return userVoice
	case Call:
		return argumentsVoice
	case Thought:
		return thoughtVoice
	case Notice:
		return noticeVoice
	case Assistant:
		if next := f.items[min(i+1, len(f.items)-1)]; !next.Gap && (next.Kind == User || next.Kind == Request) {
			return replyVoice
		}
	}
	return proseVoice
}

// outputWeight returns the weight of a call's output. Instructions do not fade,
// and nor does a short answer to a question, whatever the tool.
func (it *item) outputWeight(age int) float64 {
	question, answer := it.Said.body, it.Output.body
	answers := len(answer) <= verdictBytes && !strings.Contains(answer, gap) &&
		(strings.HasSuffix(question, "?") || strings.HasSuffix(question, "？") || strings.Contains(question, "?, "))
	if answers || it.Role == toolcall.AsksUser || it.Role == toolcall.Instructs {
		return proseVoice.of(it.Output, 0)
	}
	return outputVoice.of(it.Output, age)
}

func setWeight(passages []passage, weight float64) {
	for i := range passages {
		passages[i].weight = uint16(max(weight*weightUnit, 1))
	}
}

// markRepeats marks the lines that a later message of the user's has too, where
// there are too many of them for chance. A message's first line is its own.
func (f *fitter) markRepeats() {
	const leastBytes = 200
	later := f.lines
	for i := len(f.items) - 1; i >= 0; i-- {
		it := &f.items[i]
		if it.Kind != User || len(it.Said.body) < leastBytes {
			continue
		}
		bytes := 0
		for k := it.first + 1; k < it.end; k++ {
			if later[f.text(k)] {
				bytes += len(f.text(k))
			}
		}
		for k := it.first + 1; k < it.end && bytes >= leastBytes; k++ {
			f.passages[k].repeated = later[f.text(k)]
		}
		for k := it.first; k < it.end; k++ {
			later[f.text(k)] = true
		}
	}
}
