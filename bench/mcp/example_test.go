// Package mcp_test runs package toolbox against real MCP servers.
package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/toolbox"
)

type refund struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

type place struct {
	City string `json:"city"`
}

// serve starts a server of the go-sdk with one tool, in this process.
func serve[In any](ctx context.Context, tool *mcp.Tool, run func(In) string) *mcp.ClientSession {
	server := mcp.NewServer(&mcp.Implementation{Name: tool.Name, Version: "1"}, nil)
	mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(in)}}}, nil, nil
	})
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	must(server.Connect(ctx, serverEnd, nil))
	return must(mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, clientEnd, nil))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	sessions := map[string]*mcp.ClientSession{
		"shop": serve(ctx, &mcp.Tool{Name: "refund", Description: "Pay an order back."}, func(r refund) string {
			return fmt.Sprintf("Paid back %d cents of %s.", r.Cents, r.Order)
		}),
		"weather": serve(ctx, &mcp.Tool{Name: "today", Description: "Say whether it will rain."}, func(p place) string {
			return "Dry in " + p.City + "."
		}),
	}
	var tools []winnow.Tool
	for server, session := range sessions {
		defer session.Close()
		var listed []*mcp.Tool
		for tool, err := range session.Tools(ctx, nil) {
			listed = append(listed, must(tool, err))
		}
		tools = append(tools, must(toolbox.FromMCP(server, listed))...)
	}
	box := must(toolbox.New(tools, nil))
	_, list, _ := strings.Cut(box.Tools()[0].Description, "\n\n")
	fmt.Println(list)

	// These stand for the model's calls.
	for _, call := range []winnow.Block{
		{Kind: winnow.BlockToolCall, Name: "load_tools", Arguments: `{"query":"rain"}`},
		{Kind: winnow.BlockToolCall, Name: "call_tool", Arguments: `{"name":"weather__today","arguments":{"city":"Porto"}}`},
		{Kind: winnow.BlockToolCall, Name: "call_tool", Arguments: `{"name":"shop__refund","arguments":{"order":"A-17","cents":"450"}}`},
		{Kind: winnow.BlockToolCall, Name: "call_tool", Arguments: `{"name":"shop__refund","arguments":{"order":"A-17","cents":450}}`},
	} {
		if result, ok := box.Handle(call); ok {
			fmt.Println(result.Blocks[0].Text)
			continue
		}
		inner := box.Unwrap(call)
		server, name, _ := strings.Cut(inner.Name, "__")
		result := must(sessions[server].CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(inner.Arguments)}))
		fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	}
	// Output:
	// shop: refund (Pay an order back)
	// weather: today (Say whether it will rain)
	// {"name":"weather__today","description":"Say whether it will rain.","input_schema":{"additionalProperties":false,"properties":{"city":{"type":"string"}},"required":["city"],"type":"object"}}
	// Dry in Porto.
	// Error: the tool was not run, because of its arguments:
	// - at '/cents': got string, want integer
	// Its definition is:
	// {"name":"shop__refund","description":"Pay an order back.","input_schema":{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"order":{"type":"string"}},"required":["order","cents"],"type":"object"}}
	// Paid back 450 cents of A-17.
}
