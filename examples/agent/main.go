// Agent runs a tool loop over a scripted model. It shows the window filling and
// being cut by Auto, and the model recalling a detail that was evicted.
//
//	go run ./examples/agent
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/winnow/winnow"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	opts := winnow.Options{Model: "claude-sonnet-4-5", Budget: 8000, Tools: winnow.Tools()}
	history := []winnow.Message{
		winnow.System("You are an operations agent."),
		winnow.User("Read the logs of all our services, then tell me how long the billing service waits for a lock."),
	}
	var model scriptedModel
	fmt.Fprintln(out, "step  history   sent  window")
	for step := 1; ; step++ {
		// This is the one call that winnow asks of the loop.
		res, err := winnow.ApplyStrategy(ctx, winnow.Auto{}, history, opts)
		if err != nil {
			return err
		}
		printStep(out, step, res.Report)

		reply := model.respond(res.Messages)
		history = append(history, reply)
		call := reply.Blocks[0]
		if call.Kind != winnow.BlockToolCall {
			fmt.Fprintln(out, "model:", reply.Text())
			return nil
		}
		// The archive answers winnow's own tools, and leaves the others to us.
		result, handled := winnow.Archive{History: history}.Handle(call)
		if handled {
			fmt.Fprintf(out, "model: %s(%s)\n", call.Name, call.Arguments)
		} else {
			result = winnow.ToolResult(call.CallID, readLog(call.Arguments))
		}
		history = append(history, result)
	}
}

func printStep(out io.Writer, step int, r winnow.Report) {
	const width = 40
	filled := r.After * width / r.Budget
	fmt.Fprintf(out, "%4d  %7d  %5d  [%s%s]", step, r.Before, r.After, strings.Repeat("#", filled), strings.Repeat(" ", width-filled))
	if r.Cut {
		fmt.Fprint(out, " cut")
	}
	fmt.Fprintln(out)
}
