package main

import "github.com/winnow/winnow"

func init() {
	newer = append(newer, contender{"winnow-auto-recall", autoWith(func(opts *winnow.Options) { opts.Recall = true })})
}
