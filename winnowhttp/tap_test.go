package winnowhttp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/testkit"
)

// lesson is what a tap learned.
type lesson struct {
	bills     []int
	overflows []overflow
}

func (l *lesson) tap(format winnow.Format, encoding string, body io.Reader) *tap {
	resp := &http.Response{Header: http.Header{"Content-Encoding": {encoding}}, Body: io.NopCloser(body)}
	return newTap(resp, format, func(v overflow) { l.overflows = append(l.overflows, v) }, func(n int) { l.bills = append(l.bills, n) })
}

// learnFrom reads a body whole, a byte at a time and gzipped, and requires
// that it passes intact and teaches the same each way.
func learnFrom(t *testing.T, format winnow.Format, body []byte) lesson {
	var lessons [3]lesson
	for i, way := range []struct {
		encoding string
		wrap     func(io.Reader) io.Reader
	}{{"", iotest.DataErrReader}, {"", iotest.OneByteReader}, {"gzip", iotest.HalfReader}} {
		sent := compress(way.encoding, body)
		tap := lessons[i].tap(format, way.encoding, way.wrap(bytes.NewReader(sent)))
		require.Equal(t, string(sent), string(must(io.ReadAll(tap))))
		require.NoError(t, tap.Close())
		require.Equal(t, lessons[0], lessons[i])
	}
	return lessons[0]
}

var replies = []struct {
	format winnow.Format
	body   string
	want   lesson
}{
	{winnow.FormatOpenAIChat, `{"usage":{"prompt_tokens":9}}`, lesson{bills: []int{9}}},
	{winnow.FormatOpenAIChat, "data: {\"usage\":null}\r\n\r\ndata:{\"usage\":{\"prompt_tokens\":9}}\r\n\r\ndata: [DONE]", lesson{bills: []int{9}}},
	{winnow.FormatOpenAIChat, "data: {\"choices\":[]}\n\ndata: [DONE]\n\n", lesson{}},
	{winnow.FormatOpenAIChat, `{"usage":{"prompt_tokens":9`, lesson{}},
	{winnow.FormatOpenAIChat, `data: {"choices":[{"delta":{"content":"error\": prompt is too long"}}],"error":null}`, lesson{}},
	{winnow.FormatOpenAIChat, `data: {"error":{"message":"maximum context length is 80 tokens"}}`, lesson{overflows: []overflow{{limit: 80}}}},
	{winnow.FormatOpenAIChat, `data: {"error":{"message":"overloaded"}}`, lesson{}},
	{winnow.FormatOpenAIChat, noFigures, lesson{overflows: []overflow{{}}}},
	{winnow.FormatGemini, `[{"usageMetadata":{"promptTokenCount":7}},` + "\n" + `{"usageMetadata":{"promptTokenCount":9}}]`, lesson{bills: []int{9}}},
	{
		winnow.FormatAnthropic,
		`data: {"message":{"usage":{"input_tokens":2,"cache_read_input_tokens":3,"cache_creation_input_tokens":4}}}` + "\n\n" +
			`data: {"usage":{"input_tokens":2,"output_tokens":5,"server_tool_use":{"web_search_requests":0}}}`,
		lesson{bills: []int{9}},
	},
	{winnow.FormatAnthropic, `{"usage":{"input_tokens":90,"server_tool_use":{"web_search_requests":1}}}`, lesson{}},
	{
		winnow.FormatAnthropic,
		`data: {"message":{"usage":{"input_tokens":70}}}` + "\n" + `data: {"usage":{"iterations":[{"type":"compaction","input_tokens":70},{"type":"message","input_tokens":9}]}}`,
		lesson{},
	},
	{winnow.FormatAnthropic, `{"usage":{"input_tokens":9,"iterations":[{"type":"message","input_tokens":9}]}}`, lesson{bills: []int{9}}},
	{
		winnow.FormatAnthropic, `{"stop_reason":"model_context_window_exceeded","usage":{"input_tokens":90,"output_tokens":10}}`,
		lesson{[]int{90}, []overflow{{limit: 100, prompt: 90}}},
	},
	{
		winnow.FormatAnthropic,
		`data: {"message":{"stop_reason":null,"usage":{"input_tokens":90}}}` + "\n" + `data: {"delta":{"stop_reason":"model_context_window_exceeded"},"usage":{"output_tokens":10}}`,
		lesson{[]int{90}, []overflow{{limit: 100, prompt: 90}}},
	},
	{winnow.FormatOpenAIResponses, `data: {"response":{"error":null,"usage":{"input_tokens":9}}}`, lesson{bills: []int{9}}},
	{winnow.FormatOpenAIResponses, `{"output":[{"type":"web_search_call"}],"usage":{"input_tokens":90}}`, lesson{}},
	{
		winnow.FormatOpenAIResponses,
		`data: {"type":"error","code":"context_length_exceeded"}` + "\n\n" + `data: {"type":"response.failed","response":` + noFigures + `}`,
		lesson{overflows: []overflow{{}}},
	},
	{winnow.FormatOpenAIResponses, `data: {"type":"response.failed","response":` + noFigures + `}`, lesson{overflows: []overflow{{}}}},
}

func TestWhatRepliesTeach(t *testing.T) {
	for _, tc := range replies {
		assert.Equal(t, tc.want, learnFrom(t, tc.format, []byte(tc.body)), tc.body)
	}
}

func FuzzTap(f *testing.F) {
	for _, tc := range replies {
		f.Add(string(tc.format), []byte(tc.body))
	}
	f.Fuzz(func(t *testing.T, format string, body []byte) {
		got := learnFrom(t, winnow.Format(format), body)
		require.LessOrEqual(t, max(len(got.bills), len(got.overflows)), 1)
	})
}

func TestRecordedReplies(t *testing.T) {
	dir := filepath.Join(testkit.Corpus(t), "requests", "replies")
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(dir, "index.jsonl"))))) {
		file := gjson.Get(line, "file").Str
		format, _, _ := strings.Cut(file, ".")
		body := must(os.ReadFile(filepath.Join(dir, file)))
		want := lesson{bills: []int{int(gjson.Get(line, "input_tokens").Int())}}
		if bytes.Contains(body, []byte(`"web_search_call"`)) {
			want = lesson{}
		}
		assert.Equal(t, want, learnFrom(t, winnow.Format(format), body), file)
	}
}

func TestATapHoldsABoundedAmount(t *testing.T) {
	huge := strings.Repeat("x", 3*maxTapBytes)
	for opening, want := range map[string][]int{"data:": {9}, "{": nil} {
		var l lesson
		tap := l.tap(winnow.FormatOpenAIChat, "", strings.NewReader(opening+huge+"\n\ndata: {\"usage\":{\"prompt_tokens\":9}}\n\n"))
		buffer := make([]byte, 64<<10)
		for err := error(nil); err == nil; {
			_, err = tap.Read(buffer)
			require.LessOrEqual(t, len(tap.held), maxTapBytes)
		}
		assert.Equal(t, want, l.bills)
	}
}

// A read that waited for more than has arrived would deadlock the bubble.
func TestAStreamIsNotDelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		transport := &Transport{Base: roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: reader}, nil
		})}
		resp, err := transport.RoundTrip(must(http.NewRequest(http.MethodPost, chatURL, strings.NewReader(chat(1))))) //nolint:bodyclose // it is closed during the last read
		require.NoError(t, err)
		buffer := make([]byte, 100)
		for _, piece := range []string{"da", `ta: {"usage"`, ":null}\n\n"} {
			go func() { _, _ = io.WriteString(writer, piece) }()
			assert.Equal(t, piece, string(buffer[:must(resp.Body.Read(buffer))]))
		}

		// Close ends a read that is waiting.
		go func() {
			synctest.Wait()
			assert.NoError(t, resp.Body.Close())
		}()
		_, err = resp.Body.Read(buffer)
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestUsageMovesOnlyFutureCuts(t *testing.T) {
	const budget = 8000
	percent := 100
	g := newRig(t, winnow.Options{Budget: budget}, func(w http.ResponseWriter, _ *http.Request, body string) {
		_, _ = fmt.Fprintf(w, `{"usage":{"prompt_tokens":%d}}`, tokens(t, body)*percent/100)
	})
	messages := func(body string) string { return strings.TrimSuffix(gjson.Get(body, "messages").Raw, "]") }
	cuts := 0
	g.post(chatURL, chat(0))
	for rounds := 1; rounds < 80; rounds++ {
		if rounds == 30 {
			percent = 140
		}
		previous := g.last()
		g.post(chatURL, chat(rounds))
		if g.lastReport().Cut {
			cuts++
		} else {
			require.True(t, strings.HasPrefix(messages(g.last()), messages(previous)), "round %d", rounds)
		}
		if rounds > 50 {
			assert.InEpsilon(t, tokens(t, g.last())*140/100, g.lastReport().After, 0.05)
		}
	}
	assert.Less(t, cuts, 20)
}
