package winnow

// Partner returns the index of the message that holds the result of the first
// call in messages[i], or the call that its first result answers. Calls pair
// with results inside their round, since ids repeat across rounds. For all the
// partners of parallel calls, use [Rounds].
func Partner(messages []Message, i int) (partner int, ok bool) {
	for _, p := range pairUp(messages) {
		switch {
		case !p.whole() || p.call.msg == p.result.msg:
		case p.call.msg == i:
			return p.result.msg, true
		case p.result.msg == i:
			return p.call.msg, true
		}
	}
	return -1, false
}

// Rounds splits messages into the runs that must stay or go whole: one model
// response with all its results, or any other single message. The rounds are
// slices of messages, and together they are all of it.
func Rounds(messages []Message) [][]Message {
	bounds := roundBounds(messages, pairUp(messages))
	rounds := make([][]Message, len(bounds)-1)
	for r := range rounds {
		rounds[r] = messages[bounds[r]:bounds[r+1]:bounds[r+1]]
	}
	return rounds
}

// RepairPairs returns messages in which every call has its result. A call with
// none gets an error result that says so, a result that came after the user's
// next words moves up, and one with no call goes. It does not change messages.
func RepairPairs(messages []Message) ([]Message, []Problem) {
	d := draft{msgs: messages}
	d.repairPairs(Rules{})
	return d.msgs, d.problems
}

// place is where a block is.
type place struct{ msg, block int }

var nowhere = place{-1, -1}

// pair is a call and its result, either of which may be nowhere.
type pair struct {
	call, result place
	server       bool // the provider ran the call
}

func (p pair) whole() bool { return p.call != nowhere && p.result != nowhere }

// pairUp returns the pairs in messages, in the order of their first block.
func pairUp(messages []Message) []pair {
	p := pairer{messages: messages, pairs: make([]pair, 0, len(messages)/2)}
	for i := range messages {
		m := &messages[i]
		if opensResponse(messages, i) {
			p.closeResponse()
		}
		for j := range m.Blocks {
			b, here := &m.Blocks[j], place{i, j}
			switch {
			case b.Kind == BlockToolCall && m.Role == RoleAssistant:
				p.pairs = append(p.pairs, pair{call: here, result: nowhere})
			case b.Kind == BlockToolResult && m.userSide():
				p.answer(b, here)
			case b.Kind == BlockOpaque && b.CallID != "":
				p.serve(b, here)
			}
		}
	}
	return p.pairs
}

// opensResponse reports whether messages[i] is the first of a model's turn.
func opensResponse(messages []Message, i int) bool {
	return messages[i].Role == RoleAssistant && (i == 0 || messages[i-1].Role != RoleAssistant)
}

// callKey is what a result finds its call by: the id, or else the name.
type callKey struct {
	id, name string
	server   bool
}

// A pairer matches results to calls. Results that come in the order of their
// calls, as nearly all do, need no index.
type pairer struct {
	messages []Message
	pairs    []pair
	next     int               // the newest response has no open call before this pair
	indexed  int               // nor any that open lacks before this one
	open     map[callKey][]int // open calls of the newest response
	older    map[callKey]int   // open calls of earlier ones, and the provider's own
}

func (p *pairer) block(at place) *Block { return &p.messages[at.msg].Blocks[at.block] }

func (p *pairer) isOpen(k int) bool { return p.pairs[k].result == nowhere && !p.pairs[k].server }

func (p *pairer) remember(key callKey, k int) {
	if p.older == nil {
		p.older = map[callKey]int{}
	}
	p.older[key] = k
}

func (p *pairer) closeResponse() {
	for k := p.next; k < len(p.pairs); k++ {
		if p.isOpen(k) {
			p.remember(callKey{id: p.block(p.pairs[k].call).CallID}, k)
		}
	}
	p.next, p.open = len(p.pairs), nil
}

func (p *pairer) answer(result *Block, at place) {
	if k, ok := p.find(result); ok {
		p.pairs[k].result = at
	} else {
		p.pairs = append(p.pairs, pair{call: nowhere, result: at})
	}
}

func (p *pairer) find(result *Block) (int, bool) {
	for p.next < len(p.pairs) && !p.isOpen(p.next) {
		p.next++
	}
	if p.next < len(p.pairs) {
		call := p.block(p.pairs[p.next].call)
		if call.CallID == result.CallID && (call.CallID != "" || call.Name == result.Name) {
			return p.next, true
		}
		if k, ok := p.findOpen(result); ok {
			return k, true
		}
	}
	k, ok := p.older[callKey{id: result.CallID}]
	return k, ok && result.CallID != "" && p.isOpen(k)
}

// findOpen matches by id, or by name where either block lacks an id.
func (p *pairer) findOpen(result *Block) (int, bool) {
	if p.open == nil {
		p.open = map[callKey][]int{}
	}
	for p.indexed = max(p.indexed, p.next); p.indexed < len(p.pairs); p.indexed++ {
		if p.isOpen(p.indexed) {
			call := p.block(p.pairs[p.indexed].call)
			for _, key := range []callKey{{id: call.CallID}, {name: call.Name}} {
				p.open[key] = append(p.open[key], p.indexed)
			}
		}
	}
	if result.CallID != "" {
		if k, ok := p.firstOpen(callKey{id: result.CallID}); ok {
			return k, true
		}
	}
	k, ok := p.firstOpen(callKey{name: result.Name})
	return k, ok && (result.CallID == "" || p.block(p.pairs[k].call).CallID == "")
}

func (p *pairer) firstOpen(key callKey) (int, bool) {
	queue := p.open[key]
	for len(queue) > 0 && !p.isOpen(queue[0]) {
		queue = queue[1:]
	}
	p.open[key] = queue
	if len(queue) == 0 {
		return 0, false
	}
	return queue[0], true
}

// serve pairs the blocks of a call that the provider runs. Its result can come
// a response later, which makes one round of the two.
func (p *pairer) serve(b *Block, at place) {
	key := callKey{id: b.CallID, server: true}
	if b.Name != "" {
		p.remember(key, len(p.pairs))
		p.pairs = append(p.pairs, pair{call: at, result: nowhere, server: true})
	} else if k, ok := p.older[key]; ok {
		p.pairs[k].result = at
		delete(p.older, key)
	}
}

// roundBounds returns the index at which each round starts, then len(messages).
func roundBounds(messages []Message, pairs []pair) []int {
	bounds := make([]int, 0, len(messages)+1)
	reach := -1 // the last result of any call so far
	for i := range messages {
		if i > reach && (messages[i].Role != RoleAssistant || opensResponse(messages, i)) {
			bounds = append(bounds, i)
		}
		for ; len(pairs) > 0 && pairs[0].call.msg <= i; pairs = pairs[1:] {
			if pairs[0].whole() {
				reach = max(reach, pairs[0].result.msg)
			}
		}
	}
	return append(bounds, len(messages))
}

// callsOf returns the call of each result.
func callsOf(messages []Message, pairs []pair) map[place]*Block {
	calls := make(map[place]*Block, len(pairs))
	for _, p := range pairs {
		if p.whole() {
			calls[p.result] = &messages[p.call.msg].Blocks[p.call.block]
		}
	}
	return calls
}
