package strategytest_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/strategytest"
)

// shortResults clips each result to about a hundred tokens.
type shortResults struct{}

func (shortResults) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	for _, m := range in.Messages {
		for i, b := range m.Blocks {
			if b.Kind == winnow.BlockToolResult {
				m.Blocks[i] = in.ClipBlock(b, 100)
			}
		}
	}
	return winnow.Output{Messages: in.Messages}, nil
}

func ExampleTestStrategy() {
	// In a test, pass t.Context() and give the error to t.Fatal.
	fmt.Println(strategytest.TestStrategy(context.Background(), shortResults{}))
	// Output: <nil>
}

// stamped says how often it has run, so it never makes the same cut twice.
type stamped struct{ runs atomic.Int64 }

func (s *stamped) Reduce(context.Context, winnow.Input) (winnow.Output, error) {
	return winnow.Output{Messages: []winnow.Message{winnow.User(fmt.Sprint("Cut number ", s.runs.Add(1)))}}, nil
}

func ExampleTestHistory() {
	history := []winnow.Message{winnow.User("Watch the build.")}
	for i := range 10 {
		id := fmt.Sprint("call_", i)
		history = append(history, winnow.ToolCall(id, "status", "{}"), winnow.ToolResult(id, strings.Repeat("running ", 50)))
	}
	err := strategytest.TestHistory(context.Background(), new(stamped), history, winnow.Options{Budget: 300})
	summary, _, _ := strings.Cut(err.Error(), ": Reduce")
	fmt.Println(summary)
	// Output: Stable: the same history gave different requests
}
