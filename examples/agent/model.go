package main

import (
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
	lockWait = regexp.MustCompile(`billing waits (.*) for a lock`)
	pointer  = regexp.MustCompile(`^\[Evicted, ref (\w+)`)
)

func (m *scriptedModel) respond(messages []winnow.Message) winnow.Message {
	m.calls++
	id := fmt.Sprint("call_", m.calls)
	if m.calls <= len(services) {
		return winnow.ToolCall(id, "read_log", fmt.Sprintf(`{"service":%q}`, services[m.calls-1]))
	}
	for _, msg := range messages {
		if found := lockWait.FindStringSubmatch(msg.Text()); found != nil {
			return winnow.Assistant("The billing service waits " + found[1] + ".")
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

// readLog is the agent's own tool.
func readLog(arguments string) string {
	service := strings.Split(arguments, `"`)[3]
	var log strings.Builder
	for i := range 45 {
		if i == 20 {
			fmt.Fprintf(&log, "config: %s waits %d ms for a lock\n", service, 250*len(service))
		}
		fmt.Fprintf(&log, "%s answered request %d in %d ms\n", service, i, 10+i*7%90)
	}
	return log.String()
}
