package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/llm"
	"github.com/winnow/winnow/wire"
	"github.com/spf13/cobra"
)

// fitFlags is the flags of fit.
type fitFlags struct {
	input
	opts       winnow.Options
	strategy   string
	keep       int
	summarizer llm.Client
	session    storeFlags
}

func fitCommand() *cobra.Command {
	var f fitFlags
	cmd := &cobra.Command{
		Use:   "fit [FILE]",
		Short: "Print a request with its history fitted to a budget",
		Long: `Print a request with its history fitted to a budget. The report goes to
standard error. With --store and --session, the originals and each cut are
recorded first.

The summariser's key, if it needs one, is read from WINNOW_API_KEY.`,
		Args: cobra.MaximumNArgs(1),
		RunE: f.run,
	}
	f.addFlags(cmd)
	f.addLinesFlag(cmd)
	f.session.addSessionFlags(cmd)
	addRulesFlag(cmd, &f.opts.Strict)
	addNumberFlag(cmd, &f.opts.Budget, "budget", 1, "the limit for the whole prompt, in `tokens` (default: the window less the reserve)")
	addNumberFlag(cmd, &f.opts.Window, "window", 1, "the context window, in `tokens` (default: the model's)")
	addNumberFlag(cmd, &f.opts.Reserve, "reserve", 1, "the `tokens` left for the reply (default: the body's reply limit, or the model's)")
	addNumberFlag(cmd, &f.keep, "keep", 0, fmt.Sprintf("the `number` of newest messages for sliding-window (default %d) and selective (default 10)", defaultWindow))
	flags := cmd.Flags()
	flags.StringVar(&f.strategy, "strategy", "auto", "`names` of "+strategyNames+"; commas make a chain")
	flags.StringVar(&f.summarizer.BaseURL, "summarizer", "", "the base `URL` of an OpenAI-compatible server, such as http://localhost:8080/v1")
	flags.StringVar(&f.summarizer.Model, "summarizer-model", "", "the `name` of the model that writes summaries")
	cmd.MarkFlagsRequiredTogether("summarizer", "summarizer-model")
	return cmd
}

func (f *fitFlags) run(cmd *cobra.Command, args []string) error {
	strategy, err := f.parseStrategy(cmd)
	if err != nil {
		return err
	}
	return f.session.withFitter(cmd, func(fit fitter) error { return f.fitAll(cmd, args, strategy, fit) })
}

func (f *fitFlags) fitAll(cmd *cobra.Command, args []string, strategy winnow.Strategy, fit fitter) error {
	return f.answer(cmd, args, func(req *wire.Request) ([]byte, error) {
		if req.Remote {
			cmd.PrintErrln("part of the history is on the provider's server, so it is left as it is, and not recorded")
			return req.Encode(req.Messages)
		}
		res, err := fit(req, strategy, req.Options(f.opts))
		if err != nil {
			return nil, err
		}
		cmd.PrintErrln(res.Report)
		return req.Encode(res.Messages)
	})
}

func (f *fitFlags) parseStrategy(cmd *cobra.Command) (winnow.Strategy, error) {
	var cfg strategyConfig
	if cmd.Flags().Changed("keep") {
		cfg.keep = &f.keep
	}
	if cmd.Flags().Changed("summarizer") {
		// Auto would only warn of this, and only once a summary was due.
		if u, err := url.Parse(f.summarizer.BaseURL); err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return nil, errors.New("--summarizer must be a URL that starts with http:// or https://")
		}
		f.summarizer.APIKey = os.Getenv("WINNOW_API_KEY")
		cfg.summarizer = f.summarizer.Summarize
	}
	return parseStrategy(f.strategy, cfg)
}
