package toolbox_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/toolbox"
)

func Example() {
	box, err := toolbox.New([]winnow.Tool{
		{Name: "bash", Description: "Run a command."},
		{Name: "shop__refund", Description: "Pay an order back.", Schema: json.RawMessage(`{"type":"object","required":["order"]}`)},
	}, &toolbox.Options{Pinned: []string{"bash"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, tool := range box.Tools() {
		fmt.Println("declare", tool.Name)
	}

	// These stand for the model's calls.
	for _, call := range []winnow.Block{
		{Kind: winnow.BlockToolCall, Name: "load_tools", Arguments: `{"names":["shop__refund"]}`},
		{Kind: winnow.BlockToolCall, Name: "call_tool", Arguments: `{"name":"shop__refund","arguments":{"order":"A-17"}}`},
	} {
		if result, ok := box.Handle(call); ok {
			fmt.Println("answer", result.Blocks[0].Text)
			continue
		}
		inner := box.Unwrap(call)
		fmt.Println("run", inner.Name, inner.Arguments)
	}
	// Output:
	// declare bash
	// declare load_tools
	// declare call_tool
	// answer {"name":"shop__refund","description":"Pay an order back.","input_schema":{"type":"object","required":["order"]}}
	// run shop__refund {"order":"A-17"}
}
