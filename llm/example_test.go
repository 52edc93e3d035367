package llm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/llm"
)

func ExampleClient_Summarize() {
	server := answering(`{"choices":[{"finish_reason":"stop","message":{"content":"The user wants the tests fixed."}}],
		"usage":{"prompt_tokens":812,"completion_tokens":8}}`)
	defer server.Close()

	// This is the value to give to winnow.Compaction.
	summarize := llm.Client{BaseURL: server.URL + "/v1", Model: "qwen3"}.Summarize

	summary, err := summarize(context.Background(), winnow.SummaryRequest{System: "Summarise.", Prompt: "…", MaxTokens: 500})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(summary.Text, summary.Usage.InputTokens)
	// Output: The user wants the tests fixed. 812
}

func ExampleClient_Embed() {
	server := answering(`{"data":[{"index":0,"embedding":[1,0]},{"index":1,"embedding":[0.6,0.8]}]}`)
	defer server.Close()

	client := llm.Client{BaseURL: server.URL + "/v1", Model: "nomic-embed-text"}
	fmt.Println(client.Embed(context.Background(), []string{"tea", "coffee"}))
	// Output: [[1 0] [0.6 0.8]] <nil>
}
