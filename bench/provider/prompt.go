package provider

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"image/png"
	"strings"
	"unicode"
)

type kind string

const (
	kindTools    kind = "tools"
	kindText     kind = "text"
	kindThinking kind = "thinking"
	kindCall     kind = "call"
	kindResult   kind = "result"
	kindImage    kind = "image"
)

// A part is one block of a prompt, in any API.
type part struct {
	role      string
	kind      kind
	id        string // of a call, or of the call that a result answers
	text      string
	signature string
	images    []string // PNGs in base64
	marked    bool     // carries cache_control
}

// A prompt is a request in the order that a model reads it.
type prompt struct {
	parts         []part
	hasTools      bool
	stream        bool
	streamUsage   bool
	explicitCache bool // only marked prefixes are cached

	threaded bool   // the server is to keep the prompt and its reply
	previous string // the id of the kept reply that it continues
	replyID  string
}

func (p *prompt) add(x part) { p.parts = append(p.parts, x) }

func (p *prompt) addTools(tools []any) {
	p.hasTools = len(tools) > 0
	if p.hasTools {
		p.add(part{kind: kindTools, text: canonical(tools)})
	}
}

type digest = [sha256.Size]byte

// then extends the digest of a prefix by one part.
func (x part) then(d digest) digest {
	h := sha256.New()
	for _, field := range append([]string{string(d[:]), x.role, string(x.kind), x.id, x.text, x.signature}, x.images...) {
		_, _ = fmt.Fprintf(h, "%d:%s", len(field), field)
	}
	return digest(h.Sum(nil))
}

// A prefix is a prompt up to and including one of its parts.
type prefix struct {
	digest digest
	tokens int
	marked bool
}

// prefixes returns every prefix, from the empty one to the whole prompt.
func (p *prompt) prefixes(scale float64) []prefix {
	const framing = 4
	all, count := []prefix{{}}, 0
	for i, x := range p.parts {
		count += framing + tokens(x.text)
		for _, image := range x.images {
			count += imageTokens(image)
		}
		all = append(all, prefix{x.then(all[i].digest), int(float64(count) * cmp.Or(scale, 1)), x.marked})
	}
	return all
}

// imageTokens counts one for each square of 28 pixels of a PNG.
func imageTokens(encoded string) int {
	const side = 28
	size, _ := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))) // A broken one is free.
	return ((size.Width + side - 1) / side) * ((size.Height + side - 1) / side)
}

// tokens counts one for every eight letters, three digits or two marks of
// punctuation in a row.
func tokens(text string) int {
	n, run, previous := 0, 0, 0
	for _, r := range text {
		var per int
		switch {
		case unicode.IsLetter(r):
			per = 8
		case unicode.IsDigit(r):
			per = 3
		case !unicode.IsSpace(r):
			per = 2
		}
		if per != previous {
			run, previous = 0, per
		}
		if per > 0 && run%per == 0 {
			n++
		}
		run++
	}
	return n
}

// checkPairs requires each run of calls to be followed at once by one result
// for each, and every result to have its call in that run.
func (p *prompt) checkPairs() error {
	open := map[string]bool{}
	answering := false
	for i, x := range p.parts {
		if x.kind == kindResult {
			if !open[x.id] {
				return fmt.Errorf("part %d: the result for %q answers no call just before it", i, x.id)
			}
			delete(open, x.id)
			answering = true
			continue
		}
		if len(open) > 0 && (answering || x.role != "assistant") {
			return fmt.Errorf("part %d: calls without results before it: %v", i, open)
		}
		answering = false
		if x.kind == kindCall {
			open[x.id] = true
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the last calls have no results: %v", open)
	}
	return nil
}

func (p *prompt) says(text string) bool {
	for _, x := range p.parts {
		if x.role == "user" && x.kind == kindText && strings.Contains(x.text, text) {
			return true
		}
	}
	return false
}
