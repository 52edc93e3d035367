package main

// This file stands in for a provider. In a real service, complete posts the body
// to its API, and summarize is llm.Client.Summarize.

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/winnow/winnow"
)

var parcel = regexp.MustCompile(`parcel has the number (\d+)`)

// complete answers a Chat Completions request. Like a model, it knows only what
// the request holds.
func complete(body []byte) []byte {
	const bytesPerToken = 4
	text := "Thank you, I have noted that."
	if request := string(body); strings.Contains(request[strings.LastIndex(request, `"role"`):], "Where is my parcel") {
		text = "Which parcel do you mean?"
		if number := parcel.FindStringSubmatch(request); number != nil {
			text = "Parcel " + number[1] + " is on its way."
		}
	}
	return fmt.Appendf(nil, `{"choices":[{"message":{"role":"assistant","content":%q},"finish_reason":"stop"}],"usage":{"prompt_tokens":%d}}`,
		text, len(body)/bytesPerToken)
}

// summarize, like a model, loses details.
func summarize(context.Context, winnow.SummaryRequest) (winnow.Summary, error) {
	return winnow.Summary{Text: "Goal: the customer has told us about an order."}, nil
}
