// Package breakdown adds up the tokens of a prompt by part and by tool.
package breakdown

// A Part is a kind of content.
type Part int

// The parts, in the order in which they are shown.
const (
	System Part = iota
	Tools
	User
	Assistant
	Thinking
	Calls
	Results
	Media
	Winnow
	Overhead
)

// Names has the name of each part.
var Names = [...]string{"system", "tools", "user", "assistant", "thinking", "calls", "results", "media", "winnow", "overhead"}

// A Sum is the tokens that were added so far.
type Sum struct {
	parts  [len(Names)]int
	byTool map[string]int
}

// New returns an empty sum.
func New() *Sum { return &Sum{byTool: map[string]int{}} }

// Add counts tokens for a part and, if it is named, for a tool.
func (s *Sum) Add(part Part, tool string, tokens int) {
	s.parts[part] += tokens
	if tool != "" {
		s.byTool[tool] += tokens
	}
}

// Total returns the tokens of all parts.
func (s *Sum) Total() int {
	total := 0
	for _, tokens := range s.parts {
		total += tokens
	}
	return total
}

// ScaledTo returns the figures by name, in proportion, so that the parts add up
// to total exactly.
func (s *Sum) ScaledTo(total int) (parts, byTool map[string]int) {
	parts, byTool = map[string]int{}, map[string]int{}
	unscaled := int64(max(s.Total(), 1))
	scale := func(tokens int) int { return int(int64(tokens) * int64(total) / unscaled) }
	// Rounding the running sum, and not each part, leaves no remainder.
	before := 0
	for part, tokens := range s.parts {
		parts[Names[part]] = scale(before+tokens) - scale(before)
		before += tokens
	}
	for tool, tokens := range s.byTool {
		byTool[tool] = scale(tokens)
	}
	return parts, byTool
}
