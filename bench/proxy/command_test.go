package proxy

// This file builds the command, and runs it as a process.

import (
	"bufio"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/winnow/winnow/internal/testkit"
)

const (
	window = 32_000

	// scale makes the provider count more than winnow estimates, so that the
	// proxy has to learn from the usage in replies.
	scale = 1.3
)

var command string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "winnow")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	command = filepath.Join(dir, "winnow")
	if out, err := exec.Command("go", "build", "-C", "../..", "-o", command, "./cmd/winnow").CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

func steps() int {
	if testkit.Long() {
		return 200
	}
	return 80
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// A process is a running proxy.
type process struct {
	*exec.Cmd
	url string

	// wait returns the log, once the process has ended.
	wait func() ([]logLine, error)
}

type logLine struct {
	Level, Msg, Address string
	Billed              int
}

func startProxy(t *testing.T, upstream string, flags ...string) *process {
	t.Helper()
	args := append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", upstream, "--window", strconv.Itoa(window), "--json"}, flags...)
	p := &process{Cmd: exec.CommandContext(t.Context(), command, args...)}
	stderr, err := p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())

	lines := bufio.NewReader(stderr)
	first, _ := lines.ReadBytes('\n') // Without one, the next line fails.
	var listening logLine
	require.NoError(t, json.Unmarshal(first, &listening), "%s", first)
	p.url = "http://" + listening.Address

	logged := make(chan []logLine, 1)
	go func() {
		var all []logLine
		for decoder := json.NewDecoder(lines); decoder.More(); {
			var line logLine
			if decoder.Decode(&line) != nil {
				break
			}
			all = append(all, line)
		}
		_, _ = io.Copy(io.Discard, lines)
		logged <- all
	}()
	p.wait = sync.OnceValues(func() ([]logLine, error) { return <-logged, p.Wait() })
	t.Cleanup(func() { _, _ = p.wait() })
	return p
}

// stop ends the proxy as an orchestrator does, and returns its log.
func (p *process) stop(t *testing.T) []logLine {
	t.Helper()
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	lines, err := p.wait()
	require.NoError(t, err)
	return lines
}

// cuts returns the billed size of each request that the log calls a cut.
func cuts(lines []logLine) (billed []int) {
	for _, line := range lines {
		if line.Msg == "cut" {
			billed = append(billed, line.Billed)
		}
	}
	return billed
}
