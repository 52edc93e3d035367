package winnowotel_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"go.opentelemetry.io/otel/attribute"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/winnowhttp"
	"github.com/winnow/winnow/winnowotel"
)

func ExampleRecorder_Apply() {
	recorder, err := winnowotel.New(nil)
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	history := []winnow.Message{{Role: winnow.RoleUser, Blocks: []winnow.Block{{Kind: winnow.BlockText, Text: "Hello."}}}}
	result, err := recorder.Apply(ctx, winnow.Auto{}, history, winnow.Options{Model: "gpt-5"})
	if err != nil {
		log.Fatal(err)
	}
	// Send result.Messages, and take these from the reply.
	result.Report.Billed, result.Report.Cached = 8, 0
	recorder.Billed(ctx, result.Report)
	fmt.Println(len(result.Messages), result.Report.Cut)
	// Output: 1 false
}

func ExampleRecorder_Done() {
	recorder, err := winnowotel.New(&winnowotel.Options{
		Attributes: []attribute.KeyValue{attribute.String("gen_ai.provider.name", "anthropic")},
	})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: &winnowhttp.Transport{OnDone: recorder.Done}}
	_ = client // Give it to the provider's SDK.
}
