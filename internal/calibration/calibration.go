// Package calibration corrects estimates of tokens by what was billed.
package calibration

import "math"

// A Bill is a running sum of what requests were billed and estimated at. Each new
// request halves the weight of those before it. Its JSON is part of a stored State.
type Bill struct {
	Billed    float64 `json:"billed"`
	Estimated float64 `json:"estimated"`
}

// The bills that are believed, as multiples of the estimate.
const minScale, maxScale = 0.75, 1.75

func (b Bill) credible() bool {
	return b.Estimated > 0 && b.Billed >= minScale*b.Estimated && b.Billed <= maxScale*b.Estimated
}

// maxModels is how many models are remembered before all are forgotten.
const maxModels = 256

// Bills has the bill of each model.
type Bills map[string]Bill

// Add notes a request, and reports whether its bill was believed.
func (b *Bills) Add(model string, billed, estimated int) bool {
	seen := Bill{float64(billed), float64(estimated)}
	if !seen.credible() {
		return false
	}
	old, known := (*b)[model]
	if *b == nil || !known && len(*b) >= maxModels {
		*b = Bills{}
	}
	(*b)[model] = Bill{old.Billed/2 + seen.Billed, old.Estimated/2 + seen.Estimated}
	return true
}

// Scale returns what the model's estimates are to be multiplied by.
func (b Bills) Scale(model string) Scale {
	if bill := b[model]; bill.credible() {
		return Scale(bill.Billed / bill.Estimated)
	}
	return 1
}

// A Scale turns estimated tokens into billed ones.
type Scale float64

// Billed rounds up, but not for the last bit of a float.
func (s Scale) Billed(estimated int) int {
	const noise = 1e-6
	return int(math.Ceil(float64(estimated)*float64(s) - noise))
}

// Estimated returns the largest estimate that is billed at most so many tokens.
func (s Scale) Estimated(billed int) int {
	n := int(float64(billed) / float64(s))
	if s.Billed(n) > billed {
		n--
	}
	return n
}
