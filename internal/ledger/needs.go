package ledger

// This file finds what an entry cannot be shown without, lest it mislead.

import (
	"math/bits"
	"slices"
	"strings"
	"unicode"
)

const (
	// An output of up to shortOutputBytes stays whole with its call. Of one up to
	// verdictBytes the first line stays, as that is where a refusal stands.
	shortOutputBytes, verdictBytes = 200, 600

	// A message of up to shortMessageBytes is not split, and one of up to
	// shortAnswerWords says little without what it answers.
	shortMessageBytes, shortAnswerWords = 300, 8
)

// link sets the needs of each item.
func (f *fitter) link() {
	sequels := f.sequels()
	newest := f.calls // the last call that opens with these words
	for i := len(f.items) - 1; i >= 0; i-- {
		it := &f.items[i]
		it.needsFrom = int32(len(f.needs))
		switch it.Kind {
		case Call:
			f.needRange(it.first, min(it.first+1, it.output))
			f.needOutcome(it)
		case User, Request:
			if len(it.Said.body) <= min(shortMessageBytes, f.passageBytes) {
				f.needRange(it.first, it.end)
			} else {
				f.needRange(it.first, min(it.first+1, it.end))
			}
		}
		it.opening = it.label
		for _, need := range f.needs[it.needsFrom:] {
			it.opening += f.passages[need].tokens
		}
		if it.Kind == User || it.Kind == Request {
			f.needQuestion(i)
			f.needs = append(f.needs, sequels[int32(i)]...)
		}
		// What a call once gave is not shown without a sign that it was made again.
		if it.Kind == Call && it.first < it.output {
			call := [2]string{it.Name, strings.TrimSuffix(f.text(it.first), " "+gap)}
			if again, ok := newest[call]; ok {
				f.needs = append(f.needs, again)
			} else {
				newest[call] = it.first
			}
		}
		it.needsTo = int32(len(f.needs))
	}
}

func (f *fitter) needRange(from, to int32) {
	for i := from; i < to; i++ {
		f.needs = append(f.needs, i)
	}
}

// needOutcome keeps a call from being taken for done when its output says otherwise.
func (f *fitter) needOutcome(it *item) {
	switch size := len(it.Output.body); {
	case strings.HasPrefix(it.Output.body, gap):
	case size <= shortOutputBytes && !strings.Contains(it.Output.body, gap):
		f.needRange(it.output, it.end)
	case size <= verdictBytes || it.Failed:
		f.needRange(it.output, min(it.output+1, it.end))
	}
}

// needQuestion keeps a short answer with what it answers: the last question of
// the reply before it or else its end, and any option that it names by its label.
func (f *fitter) needQuestion(i int) {
	answer := &f.items[i]
	if i == 0 || answer.Gap || answer.first == answer.end || f.passages[answer.end-1].to-f.passages[answer.first].from > shortAnswerWords {
		return
	}
	reply := &f.items[i-1]
	if reply.Kind != Assistant || reply.first == reply.end {
		return
	}
	labels := strings.FieldsFunc(strings.ToLower(answer.Said.body), func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	labels = slices.DeleteFunc(labels, func(word string) bool { return len(word) > 1 })
	question := int32(none)
	for k := reply.end - 1; k >= reply.first; k-- {
		text := f.text(k)
		if question == none && strings.ContainsAny(text, "?？؟") {
			question = k
		}
		if at := slices.IndexFunc(labels, func(label string) bool { return hasLabel(text, label) }); at >= 0 {
			f.needs, labels = append(f.needs, k), slices.Delete(labels, at, at+1)
		}
	}
	if question == none {
		question = reply.end - 1
	}
	f.needs = append(f.needs, question)
}

// hasLabel reports whether text has a letter or digit as the label of an option,
// as in "(b)", "2." and "Option B:".
func hasLabel(text, label string) bool {
	for word := range strings.FieldsSeq(text) {
		word = strings.TrimLeft(word, "*_#([")
		if len(word) > 1 && strings.EqualFold(word[:1], label) && strings.Trim(word[1:], ".):]*") == "" ||
			strings.HasPrefix(word, label+"、") {
			return true
		}
	}
	return false
}

// A mention is what is known of a word in the user's messages.
type mention struct {
	messages      int32
	item, passage int32 // where it was last seen
}

// sequels returns, for each of the user's messages, the passages in which the
// user next came back to its subject, perhaps to withdraw it. A subject is two
// words that few of the user's messages have.
func (f *fitter) sequels() map[int32][]int32 {
	const fewMessages, subjectWords = 4, 2
	said, words := f.stack[:0], int32(0) // newest first
	for k := int32(len(f.passages)) - 1; k >= 0; k-- {
		if p := &f.passages[k]; p.start < userBytes && !p.repeated && f.items[p.item].Kind == User {
			said, words = append(said, k), words+p.to-p.from
		}
	}
	f.stack, f.mentions = said, cleared(f.mentions, 4<<bits.Len32(uint32(words)))
	mentionOf := func(u use) *mention { return &f.mentions[int(u.word)&(len(f.mentions)-1)] }
	for _, k := range said {
		p := &f.passages[k]
		for _, u := range f.uses[p.from:p.to] {
			if m := mentionOf(u); m.messages == 0 || m.item != p.item {
				*m = mention{m.messages + 1, p.item, none}
			}
		}
	}
	shared, sequels := map[[2]int32]int{}, map[int32][]int32{}
	for _, k := range said {
		p := &f.passages[k]
		for _, u := range f.uses[p.from:p.to] {
			m := mentionOf(u)
			if m.messages < 2 || m.messages > fewMessages || m.passage != none && m.item == p.item {
				continue
			}
			if m.passage != none {
				pair := [2]int32{p.item, m.passage}
				shared[pair]++
				if shared[pair] == subjectWords {
					sequels[p.item] = append(sequels[p.item], m.passage)
				}
			}
			m.item, m.passage = p.item, k
		}
	}
	return sequels
}
