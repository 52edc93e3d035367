package wire

import (
	"cmp"

	"github.com/winnow/winnow"
)

// Options returns base with what it leaves unset filled in from the request:
// Model, Format, Reserve, Tools and Overhead, and Rules where the body bears
// on them.
func (r *Request) Options(base winnow.Options) winnow.Options {
	opts := base
	opts.Model = cmp.Or(opts.Model, r.Model)
	// A bare array of plain text does not say where it is going. Its model does.
	if !r.guessed || !r.bare() || opts.Model == "" {
		opts.Format = cmp.Or(opts.Format, r.Format)
	}
	opts.Reserve = cmp.Or(opts.Reserve, r.Reserve)
	if opts.Tools == nil {
		opts.Tools = r.promptTools()
	}
	if opts.Overhead == 0 {
		opts.Overhead = r.overhead(opts)
	}
	return opts
}
