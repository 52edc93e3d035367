package memory

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/search"
	"github.com/winnow/winnow/store"
)

// chunkBytes is the most text in one passage: about 300 tokens of English.
const chunkBytes = 1200

// A draft is a source before its text is analysed.
type draft struct {
	kind            store.Kind
	user, id, title string
	time            time.Time
	texts           []utterance
	turn            string // for a turn, what tells it from the others of its conversation
	languages       []string
}

// An utterance is a message's text, or with no role a fact's or a document's.
type utterance struct {
	role winnow.Role
	text string
}

// source returns what the index stores, and the text of each passage.
func (d draft) source(namespace string) (store.Source, []string, error) {
	s := store.Source{Key: store.Key{Namespace: namespace, User: d.user, ID: d.id}, Kind: d.kind, Time: d.time}
	size := 0
	for _, u := range d.texts {
		size += len(u.text)
	}
	if size > maxSourceBytes {
		return s, nil, fmt.Errorf("it has %d bytes of text, and the limit is %d", size, maxSourceBytes)
	}
	if err := s.Key.Validate(); err != nil {
		return s, nil, err
	}
	analyzer := search.Analyzer{Languages: d.languages}
	var texts []string
	postings := search.Postings{}
	o := outline{day: dayOf(d.time), names: speakerNames(d.texts)}
	for _, u := range d.texts {
		chunks := chunk(u.text)
		for i, text := range chunks {
			p := passage{Kind: d.kind, ID: []byte(d.id), Title: d.title, Shared: d.user == "", Time: d.time, Role: u.role, text: text}
			if d.kind != store.KindDocument && len(chunks) > 1 {
				p.Part, p.Parts = i, len(chunks)
			}
			data, err := p.encode()
			if err != nil {
				return s, nil, err
			}
			searchable := text
			if d.kind == store.KindDocument && i == 0 {
				searchable = d.id + "\n" + d.title + "\n" + text
			}
			o.lengths = append(o.lengths, postings.Add(len(texts), analyzer.Terms(searchable)))
			o.passages = append(o.passages, shape{speaker: speakerOf(u.role), telling: telling(u.role, text), continues: p.Part > 0})
			s.Passages, texts = append(s.Passages, store.Passage{Data: data}), append(texts, text)
		}
	}
	s.Postings = map[string][]byte{outlineTerm: o.encode()}
	if d.turn != "" {
		s.Kind += store.Kind("/" + d.turn)
		s.Postings[turnTerm] = turnMark{d.id, d.time.UnixMicro()}.encode()
	}
	for term, list := range postings {
		s.Postings[term] = encodeOccurrences(*list)
	}
	return s, texts, nil
}

var (
	firstPerson = regexp.MustCompile(`(?i)\b(?:i|me|my|we|our)\b`)
	timeWords   = regexp.MustCompile(`(?i)\b(?:yesterday|today|tonight|tomorrow|ago|last|next|since|recently|weekend|(?:week|month|year)s?|(?:mon|tues|wednes|thurs|fri|satur|sun)day|20\d\d)\b`)
)

// telling counts the signs that a message tells something worth remembering, and
// is not just a reaction: it is no question, it is about its speaker, and it
// says when. Facts and documents stand above most messages.
func telling(role winnow.Role, text string) int {
	if role == "" {
		return 2
	}
	return bit(!strings.HasSuffix(strings.TrimSpace(text), "?")) + bit(firstPerson.MatchString(text)) + bit(timeWords.MatchString(text))
}

// chunk splits text into pieces that join to it again.
func chunk(text string) []string {
	var chunks []string
	for len(text) > chunkBytes {
		end := search.PassageEnd(text, chunkBytes)
		chunks, text = append(chunks, text[:end]), text[end:]
	}
	if text != "" {
		chunks = append(chunks, text)
	}
	return chunks
}
