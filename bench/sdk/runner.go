package sdk

import "github.com/anthropics/anthropic-sdk-go/v2"

func newToolRunner(client anthropic.Client, tools []anthropic.BetaTool, params anthropic.BetaMessageNewParams) *anthropic.BetaToolRunner {
	return client.Beta.Messages.NewToolRunner(tools, anthropic.BetaToolRunnerParams{
		BetaMessageNewParams: params,
		DisableThread:        true, // so that each request has the history
	})
}
