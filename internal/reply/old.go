package reply

import (
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
)

// Usage returns the usage object of a reply, or of one event of a stream.
func Usage(format winnow.Format, body gjson.Result) gjson.Result {
	return first(body, formats[format].usage)
}

// Tokens returns the whole prompt and the whole output from a usage object.
func Tokens(format winnow.Format, usage gjson.Result) (prompt, output int) {
	return sum(usage, formats[format].prompt), sum(usage, formats[format].output)
}
