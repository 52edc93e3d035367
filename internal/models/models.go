// Package models says what is known of a model from its name.
package models

import (
	"regexp"
	"strconv"
	"strings"
)

// Family is a line of models that share a maker's ways.
type Family int

// The families.
const (
	Unknown Family = iota
	Claude
	GPT
	Gemini
)

// Model is what is known of a model.
type Model struct {
	Family                  Family
	Version                 int // 100 × major + minor
	Window, InputCap, Reply int
}

var version = regexp.MustCompile(`(\d)(?:[.-](\d)\b)?`)

// Lookup returns what is known of the named model.
func Lookup(name string) Model {
	var m Model
	switch {
	case strings.Contains(name, "claude"):
		m = Model{Family: Claude, Window: 200_000, Reply: 64_000}
	case strings.Contains(name, "gemini"):
		m = Model{Family: Gemini, Window: 1_048_576, Reply: 65_536}
	case strings.Contains(name, "gpt-5"):
		m = Model{Family: GPT, Window: 400_000, InputCap: 272_000, Reply: 128_000}
	case strings.Contains(name, "gpt-4"):
		m = Model{Family: GPT, Window: 128_000, Reply: 16_384}
	}
	if v := version.FindStringSubmatch(name); v != nil {
		major, _ := strconv.Atoi(v[1])
		minor, _ := strconv.Atoi(v[2])
		m.Version = 100*major + minor
	}
	return m
}
