package main

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
	"github.com/spf13/cobra"
)

// The flags here are checked as they are parsed, before any input is read.

type formatFlag winnow.Format

func (f *formatFlag) String() string { return string(*f) }
func (*formatFlag) Type() string     { return "name" }

func (f *formatFlag) Set(name string) error {
	*f = formatFlag(name)
	_, err := wire.Decode(winnow.Format(name), []byte("[]"))
	return err
}

// addRulesFlag adds --rules.
func addRulesFlag(cmd *cobra.Command, strict *bool) {
	usage := "the `name` of the rules: provider (default), or strict for the shape that every compatible server takes"
	cmd.Flags().Func("rules", usage, func(name string) error {
		if *strict = name == "strict"; !*strict && name != "provider" {
			return errors.New("want provider or strict")
		}
		return nil
	})
}

// addNumberFlag adds a flag for a whole number that is at least least.
func addNumberFlag(cmd *cobra.Command, value *int, name string, least int, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *value, err = strconv.Atoi(text); err != nil || *value < least {
			return fmt.Errorf("want a whole number, %d or more", least)
		}
		return nil
	})
}
