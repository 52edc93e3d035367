package main

import (
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
	"github.com/spf13/cobra"
)

func countCommand() *cobra.Command {
	in := input{anyBytes: true}
	cmd := &cobra.Command{
		Use:   "count [FILE]",
		Short: "Print the tokens in a request's prompt",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return in.answer(cmd, args, func(req *wire.Request) ([]byte, error) {
				tokens, _, err := winnow.Count(req.Messages, req.Options(winnow.Options{}))
				if err != nil {
					return nil, err
				}
				if req.Remote {
					cmd.PrintErrln("part of the history is on the provider's server, and is not counted")
				}
				return strconv.AppendInt(nil, int64(tokens), 10), nil
			})
		},
	}
	in.addFlags(cmd)
	in.addLinesFlag(cmd)
	return cmd
}
