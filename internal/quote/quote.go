// Package quote writes others' text into a prompt so that it stays text.
package quote

import "strings"

// Lines returns text with a bar before each line, so that no line of it can pass
// for one of ours.
func Lines(text string) string { return "| " + lineBreaks.Replace(text) }

var lineBreaks = strings.NewReplacer(
	"\r\n", "\n| ", "\n", "\n| ", "\r", "\n| ", "\v", "\n| ", "\f", "\n| ", "\u0085", "\n| ", "\u2028", "\n| ", "\u2029", "\n| ",
)

// Entry returns the lines of text under a label, which says where they are from.
func Entry(label, text string) string { return "[" + label + "]\n" + Lines(text) + "\n" }
