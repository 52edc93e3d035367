package winnowhttp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/reply"
)

// maxTapBytes is the most that a tap holds: one line of a stream, or a whole
// reply that is plain or compressed. Nothing is learned from a larger one.
const maxTapBytes = 4 << 20

// A tap is the body of a successful reply. It hands on each read as it comes,
// and notes the usage and any overflow in passing. It starts no goroutine.
type tap struct {
	body     io.ReadCloser
	format   winnow.Format
	encoding string // a compressed body can be read only at its end

	// overflowed is called at most once, before the reader sees the overflow.
	// billed is called at most once, at the end of the body.
	overflowed func(overflow)
	billed     func(promptTokens int)

	mu       sync.Mutex // Close may be called during a Read.
	held     []byte
	begun    bool
	events   bool // the body is a stream of server-sent events
	skipping bool // held outgrew its bound
	ended    bool
	refused  bool
	summed   bool // the bill covers several calls to the model
	prompt   int
}

func newTap(resp *http.Response, format winnow.Format, overflowed func(overflow), billed func(int)) *tap {
	return &tap{
		body: resp.Body, format: format, overflowed: overflowed, billed: billed,
		encoding: contentEncoding(resp.Header),
	}
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.body.Read(p)
	t.mu.Lock()
	if !t.ended {
		t.write(p[:n])
	}
	t.mu.Unlock()
	if errors.Is(err, io.EOF) {
		if n > 0 {
			return n, nil // The last bytes do not wait for a store to note the bill.
		}
		t.end()
	}
	return n, err
}

func (t *tap) Close() error {
	err := t.body.Close()
	t.end()
	return err
}

func (t *tap) write(p []byte) {
	if !t.begun && t.encoding == "" {
		// Not every server labels its stream, but only JSON opens with a bracket.
		if p = bytes.TrimLeft(p, " \t\r\n"); len(p) > 0 {
			t.begun, t.events = true, p[0] != '{' && p[0] != '['
		}
	}
	for t.events {
		line, rest, found := bytes.Cut(p, []byte("\n"))
		if !found {
			break
		}
		t.hold(line)
		t.flush()
		p = rest
	}
	t.hold(p)
}

func (t *tap) hold(p []byte) {
	if t.skipping = t.skipping || len(t.held)+len(p) > maxTapBytes; t.skipping {
		t.held = nil
	} else {
		t.held = append(t.held, p...)
	}
}

// flush reads what is held: a line of a stream, or else the whole reply.
func (t *tap) flush() {
	data := t.held
	t.held, t.skipping = t.held[:0], false
	if t.events {
		_, data, _ = bytes.Cut(data, []byte(":")) // "data:", or llama.cpp's "error:"
	}
	if !bytes.Contains(data, []byte(`"usage`)) && !bytes.Contains(data, []byte(`error"`)) || !gjson.ValidBytes(data) {
		return
	}
	// Gemini streams an array unless it is asked for events.
	for _, event := range gjson.ParseBytes(bytes.TrimSpace(data)).Array() {
		t.note(event)
	}
}

func (t *tap) end() {
	t.mu.Lock()
	if t.ended {
		t.mu.Unlock()
		return
	}
	if t.encoding != "" {
		plain, _ := decompress(t.encoding, t.held, 4*maxTapBytes) // A part will do.
		t.encoding, t.held = "", nil
		t.write(plain)
	}
	t.flush()
	t.ended, t.held = true, nil
	t.mu.Unlock()
	if t.prompt > 0 && !t.summed {
		t.billed(t.prompt)
	}
}

// note takes what there is to learn from a reply or an event.
func (t *tap) note(event gjson.Result) {
	usage := reply.Usage(t.format, event)
	prompt, output := reply.Tokens(t.format, usage)
	t.summed = t.summed || usage.Exists() && ranOnServer(event, usage)
	// Figures in a stream are running totals, and a later event may omit some.
	t.prompt = max(t.prompt, prompt)

	if v, ok := overflowInReply(event, t.prompt, output); ok && !t.refused && !t.summed {
		t.refused = true
		t.overflowed(v)
	}
}

// ranOnServer reports whether the provider ran tools of its own or compacted
// the history, so that it billed for a prompt other than the request's.
func ranOnServer(event, usage gjson.Result) bool {
	if usage.Get("iterations.#").Int() > 1 {
		return true
	}
	for _, count := range usage.Get("server_tool_use.@values").Array() {
		if count.Int() > 0 {
			return true
		}
	}
	for _, kind := range event.Get("[output.#.type,response.output.#.type,content.#.type]|@flatten").Array() {
		switch kind.Str {
		case "web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call",
			"server_tool_use", "mcp_tool_use":
			return true
		}
	}
	return false
}

// overflowInReply finds an overflow behind a status of 200. It looks only
// where a provider puts one, never at what the model wrote.
func overflowInReply(event gjson.Result, prompt, output int) (overflow, bool) {
	found := event.Get("[stop_reason,delta.stop_reason].0").Str
	if found == "model_context_window_exceeded" {
		if prompt == 0 {
			return overflow{}, true
		}
		return overflow{limit: prompt + output, prompt: prompt}, true
	}
	for _, path := range []string{"error", "response.error"} {
		if problem := event.Get(path); problem.IsObject() || problem.Str != "" {
			return overflowIn(`{"error":` + problem.Raw + `}`)
		}
	}
	if strings.HasSuffix(event.Get("type").Str, "error") {
		return overflowIn(`{"error":` + event.Raw + `}`)
	}
	return overflow{}, false
}
