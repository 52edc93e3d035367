package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/winnow/winnow"
)

var services = strings.Fields("billing search mail auth cart stock ship tax review image video chat feed audit backup export")

// scriptedModel stands in for an LLM. Like one, it can answer only from the
// messages that it is sent.
type scriptedModel struct{ calls int }

var (
	took    = regexp.MustCompile(`billing answered request 23 in (\d+ ms)`)
	pointer = regexp.MustCompile(`^\[(?:Evicted|Clipped), ref (\w+)`)
)

func (m *scriptedModel) respond(messages []winnow.Message) winnow.Message {
	m.calls++
	id := fmt.Sprint("call_", m.calls)
	switch {
	case m.calls <= len(services):
		return winnow.ToolCall(id, "read_log", fmt.Sprintf(`{"service":%q}`, services[m.calls-1]))
	case m.calls == len(services)+1:
		return winnow.Assistant("I have read them all.")
	}
	for _, msg := range messages {
		if found := took.FindStringSubmatch(msg.Text()); found != nil {
			return winnow.Assistant("It took " + found[1] + ".")
		}
	}
	for i, msg := range messages[1:] {
		ref := pointer.FindStringSubmatch(msg.Text())
		if ref != nil && strings.Contains(messages[i].Blocks[0].Arguments, "billing") {
			return winnow.ToolCall(id, "recall", fmt.Sprintf(`{"ref":%q}`, ref[1]))
		}
	}
	return winnow.Assistant("I no longer know.")
}

// summarize stands in for a call to an LLM: see package llm.
func summarize(context.Context, winnow.SummaryRequest) (winnow.Summary, error) {
	return winnow.Summary{Text: "All logs were read. Billing answers in 10 to 100 ms."}, nil
}

// readLog is the agent's own tool.
func readLog(arguments string) string {
	service := strings.Split(arguments, `"`)[3]
	var log strings.Builder
	for i := range 45 {
		fmt.Fprintf(&log, "%s answered request %d in %d ms\n", service, i, 10+i*7%90)
	}
	return log.String()
}
