package decode_test

// This file measures the peak memory of the command on the two shapes of input
// that cost most: very many messages, and one very large one.

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/wire"
)

// capTimesInput is the cap on memory, as a multiple of the input's size.
const capTimesInput = 8

// writeMessages writes about 40 MB of messages that have so many words each.
func writeMessages(words int) func(*bufio.Writer) {
	return func(w *bufio.Writer) {
		for i, size := 0, 0; size < 40e6; i++ {
			text := fmt.Sprint("m", i%1000)
			for j := 1; j < words; j++ {
				text += fmt.Sprint(" m", (i+j*j)%1000)
			}
			n, _ := fmt.Fprintf(w, `{"role":%q,"content":%q},`, []string{"user", "assistant"}[i%2], text)
			size += n
		}
		fmt.Fprint(w, `{"role":"user","content":"Go on."}`)
	}
}

// writeResult writes one result of just under the limit of a body.
func writeResult(w *bufio.Writer) {
	fmt.Fprint(w, `{"role":"user","content":"Read the log."},`,
		`{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"bash","arguments":"{}"}}]},`,
		`{"role":"tool","tool_call_id":"a","content":"`)
	for i, size := 0, 0; size < wire.MaxBodyBytes-1000; i++ {
		n, _ := fmt.Fprintf(w, `line %d: parcel %d left the depot for route %d\n`, i, i%977, i%31)
		size += n
	}
	fmt.Fprint(w, `"}`)
}

// BenchmarkPeakMemory reports the resident memory of `winnow fit` at its peak, as
// a multiple of the input. WINNOW_BINARY names another build to measure.
//
//	go -C bench test ./decode -run '^$' -bench PeakMemory -benchtime 1x
func BenchmarkPeakMemory(b *testing.B) {
	binary := os.Getenv("WINNOW_BINARY")
	if binary == "" {
		binary = filepath.Join(b.TempDir(), "winnow")
		out, err := exec.CommandContext(b.Context(), "go", "build", "-C", "../..", "-o", binary, "./cmd/winnow").CombinedOutput()
		require.NoError(b, err, "%s", out)
	}
	for _, shape := range []struct {
		name  string
		write func(*bufio.Writer)
	}{
		{"one-word-messages", writeMessages(1)},
		{"twenty-word-messages", writeMessages(20)},
		{"one-result", writeResult},
	} {
		b.Run(shape.name, func(b *testing.B) {
			path, size := writeBody(b, shape.write)
			var peakBytes int64
			for b.Loop() {
				fit := exec.CommandContext(b.Context(), binary, "fit", path)
				fit.Env = append(os.Environ(), fmt.Sprint("GOMEMLIMIT=", capTimesInput*size))
				if os.Getenv("WINNOW_NO_CAP") != "" {
					fit.Env = nil
				}
				require.NoError(b, fit.Run())
				peakBytes = max(peakBytes, fit.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
			}
			b.ReportMetric(float64(peakBytes)/1e6, "peak-MB")
			b.ReportMetric(float64(peakBytes)/float64(size), "peak/input")
		})
	}
}

func writeBody(b *testing.B, writeHistory func(*bufio.Writer)) (path string, size int64) {
	file, err := os.Create(filepath.Join(b.TempDir(), "body.json"))
	require.NoError(b, err)
	defer file.Close()
	w := bufio.NewWriter(file)
	fmt.Fprint(w, `{"model":"gpt-4o","messages":[`)
	writeHistory(w)
	fmt.Fprint(w, `]}`)
	require.NoError(b, w.Flush())
	info, err := file.Stat()
	require.NoError(b, err)
	return file.Name(), info.Size()
}
