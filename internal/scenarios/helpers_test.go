// Package scenarios_test tests the root package from outside, one topic a file.
package scenarios_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow"
)

func fit(t testing.TB, s winnow.Strategy, history []winnow.Message, opts winnow.Options) winnow.Result {
	t.Helper()
	res, err := winnow.ApplyStrategy(context.Background(), s, history, opts)
	require.NoError(t, err)
	return res
}

// words returns about n tokens of text that opens with tag.
func words(tag string, n int) string { return tag + strings.Repeat(" word", n) }

// toolLoop returns a task and n rounds whose results have about size tokens.
func toolLoop(n, size int) []winnow.Message {
	history := []winnow.Message{winnow.System("You are careful."), winnow.User("Count the stock.")}
	for i := range n {
		id := fmt.Sprint("c", i)
		history = append(history, winnow.ToolCall(id, "read", fmt.Sprintf(`{"shelf":%d}`, i)), winnow.ToolResult(id, words(id, size+i*37%size)))
	}
	return history
}

func shown(messages []winnow.Message) string {
	var s strings.Builder
	for _, m := range messages {
		s.WriteString(m.Text() + "\n")
	}
	return s.String()
}

// blocksIn returns the blocks of messages, each as a message of its own.
func blocksIn(messages []winnow.Message) []winnow.Message {
	var blocks []winnow.Message
	for _, m := range messages {
		for block := range slices.Chunk(m.Blocks, 1) {
			blocks = append(blocks, winnow.Message{Blocks: block})
		}
	}
	return blocks
}

// reduce is a strategy of one function.
type reduce func(winnow.Input) ([]winnow.Message, error)

func (r reduce) Reduce(_ context.Context, in winnow.Input) (winnow.Output, error) {
	messages, err := r(in)
	return winnow.Output{Messages: messages}, err
}
