// Package pairing finds the call that each tool result answers. It is told of
// a history's calls and results in order, and knows each call by a number.
package pairing

// A Match says how a result belongs to its call.
type Match int

const (
	// None is for a result that answers no call.
	None Match = iota
	// Due is for the first result of a call, which is due in the call's turn.
	Due
	// Late is for a result of a call that was left open for it.
	Late
)

// A Pairer matches results to calls: by id, or by name and position where either
// has no id. Ids may repeat from one response to the next. The zero value is
// ready for use.
type Pairer struct {
	calls   []call        // of the newest response
	next    int           // every call before this one is answered
	index   map[key][]int // into calls; results that come in order need none
	indexed int           // how many of calls the index covers

	earlier map[string]call // by id, the calls before those that await a result
	served  map[string]int  // by id, the provider's own calls that do
}

type call struct {
	number         int
	id, name       string
	open, answered bool
}

type key struct{ id, name string }

// NewResponse says that the calls which follow are of another response.
func (p *Pairer) NewResponse() {
	for _, c := range p.calls[p.next:] {
		if !c.answered {
			p.await(c)
		}
	}
	p.calls, p.next, p.index, p.indexed = p.calls[:0], 0, nil, 0
}

func (p *Pairer) await(c call) {
	if c.id == "" {
		return
	}
	if p.earlier == nil {
		p.earlier = map[string]call{}
	}
	p.earlier[c.id] = c
}

// Call adds a call. One that is open may be answered in a later turn.
func (p *Pairer) Call(number int, id, name string, open bool) {
	p.calls = append(p.calls, call{number: number, id: id, name: name, open: open})
}

// Result returns the number of the call that a result answers. A result that is
// open leaves its call open for more.
func (p *Pairer) Result(id, name string, open bool) (number int, match Match) {
	if c := p.find(id, name); c != nil {
		c.answered = true
		if open {
			p.await(call{number: c.number, id: c.id, open: true})
		}
		return c.number, Due
	}
	c, ok := p.earlier[id]
	if !ok {
		return 0, None
	}
	if !open || !c.open {
		delete(p.earlier, id)
	}
	if c.open {
		return c.number, Late
	}
	return c.number, Due
}

// find returns the unanswered call of the newest response that a result suits.
func (p *Pairer) find(id, name string) *call {
	for p.next < len(p.calls) && p.calls[p.next].answered {
		p.next++
	}
	if p.next == len(p.calls) {
		return nil
	}
	if c := &p.calls[p.next]; c.id == id && (id != "" || c.name == name) {
		return c
	}
	p.extendIndex()
	if id != "" {
		if c := p.first(key{id: id}); c != nil {
			return c
		}
	}
	if c := p.first(key{name: name}); c != nil && (id == "" || c.id == "") {
		return c
	}
	return nil
}

func (p *Pairer) extendIndex() {
	if p.index == nil {
		p.index = map[key][]int{}
	}
	for ; p.indexed < len(p.calls); p.indexed++ {
		c := &p.calls[p.indexed]
		for _, k := range []key{{id: c.id}, {name: c.name}} {
			p.index[k] = append(p.index[k], p.indexed)
		}
	}
}

func (p *Pairer) first(k key) *call {
	queue := p.index[k]
	for len(queue) > 0 && p.calls[queue[0]].answered {
		queue = queue[1:]
	}
	p.index[k] = queue
	if len(queue) == 0 {
		return nil
	}
	return &p.calls[queue[0]]
}

// ServerCall adds a call that the provider runs itself.
func (p *Pairer) ServerCall(number int, id string) {
	if p.served == nil {
		p.served = map[string]int{}
	}
	p.served[id] = number
}

// ServerResult returns the number of the provider's own call that has that id.
func (p *Pairer) ServerResult(id string) (number int, ok bool) {
	number, ok = p.served[id]
	delete(p.served, id)
	return number, ok
}
