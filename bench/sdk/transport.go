package sdk

import (
	"context"
	"log/slog"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/store"
	"github.com/winnow/winnow/winnowhttp"
)

func newSummarizingTransport(log *slog.Logger) *winnowhttp.Transport {
	return &winnowhttp.Transport{
		Strategy: winnow.Auto{Compaction: &winnow.Compaction{Summarizer: winnowhttp.Summarizer("")}},
		OnReport: func(ctx context.Context, r winnow.Report) {
			if r.Cut || len(r.Warnings) > 0 {
				log.InfoContext(ctx, r.String())
			}
		},
	}
}

func resume(ctx context.Context, record store.Record, key store.Key) (context.Context, *winnowhttp.Conversation, error) {
	session, err := store.Open(ctx, record, key)
	if err != nil {
		return nil, nil, err
	}
	c := &winnowhttp.Conversation{Session: session}
	return winnowhttp.NewContext(ctx, c), c, nil
}

func answer(c *winnowhttp.Conversation, tool, arguments string) (text string, ok bool) {
	result, ok := c.Archive().Handle(winnow.Block{Kind: winnow.BlockToolCall, Name: tool, Arguments: arguments})
	return result.Text(), ok
}
