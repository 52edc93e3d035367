package wire

import (
	"fmt"

	"github.com/winnow/winnow"
	"github.com/tidwall/gjson"
)

// A codec reads and writes one format.
//
// Each write method is given the value as it is now and, as was, the value
// that its Raw decodes to. It writes the differences into that Raw. For a
// value with no Raw of this format, was is zero and it starts afresh.
type codec interface {
	layout() layout

	// readSystem reads the member that layout.system names.
	readSystem(r *reader, v gjson.Result) []winnow.Block
	readMessage(o object) winnow.Message
	// readBlock reads anything that readMessage gives a block as its Raw.
	readBlock(o object) winnow.Block
	// readSettings fills in Tools and Remote.
	readSettings(body object, req *Request)

	writeSystem(w *writer, m winnow.Message) string
	// writeMessage may need several of the format's messages for one of ours.
	writeMessage(w *writer, m, was winnow.Message) []string
	writeBlock(w *writer, role winnow.Role, b, was winnow.Block) patch
	writeTools(tools []winnow.Tool) string
}

// layout says where a format keeps things. Of several spellings, the first is
// the one to write.
type layout struct {
	history string
	system  []string
	reserve []string // paths
	marks   []string // the keys of cache marks

	// resultsTogether says that the results of parallel calls share a message.
	resultsTogether bool
}

func codecFor(format winnow.Format) (codec, error) {
	switch format {
	case winnow.FormatAnthropic:
		return anthropic{}, nil
	case winnow.FormatOpenAIChat:
		return chat{}, nil
	case winnow.FormatOpenAIResponses:
		return responses{}, nil
	case winnow.FormatGemini:
		return gemini{}, nil
	}
	return nil, fmt.Errorf("wire: unknown format %q: want %s, %s, %s or %s", format,
		winnow.FormatAnthropic, winnow.FormatOpenAIChat, winnow.FormatOpenAIResponses, winnow.FormatGemini)
}
