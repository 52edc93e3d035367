package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// stopTimeout is how long the proxy has to stop when it is asked to.
const stopTimeout = 10 * time.Second

// What the proxy's log says, and what Linux says of its memory.
var (
	listening = regexp.MustCompile(`listening.*?(127\.0\.0\.1:\d+)`)
	cutLine   = regexp.MustCompile(`\bmsg=cut\b`)
	peak      = regexp.MustCompile(`VmHWM:\s*(.*)`)
)

// throughProxy runs the load through a winnow proxy on loopback. The added
// latency then includes both hops. The log does not say whose cut a line is for,
// so the breaks with no cut reported are those beyond the number of lines.
func throughProxy(ctx context.Context, c config) (result, error) {
	p := &upstream{conversations: make([]seen, c.conversations)}
	server := httptest.NewServer(p)
	defer server.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	args := []string{"proxy", "--listen", "127.0.0.1:0", "--upstream", server.URL, "--budget", strconv.Itoa(budget)}
	proxy := exec.CommandContext(ctx, c.proxy, append(args, c.proxyFlags...)...)
	proxy.Cancel, proxy.WaitDelay = func() error { return proxy.Process.Signal(os.Interrupt) }, stopTimeout
	stderr, err := proxy.StderrPipe()
	if err != nil {
		return result{}, err
	}
	if err := proxy.Start(); err != nil {
		return result{}, err
	}
	log := bufio.NewScanner(stderr)
	var address, said string
	for address == "" && log.Scan() {
		said += log.Text() + "\n"
		if match := listening.FindStringSubmatch(log.Text()); match != nil {
			address = match[1]
		}
	}
	if address == "" {
		return result{}, errors.Join(fmt.Errorf("the proxy did not start: %s", said), proxy.Wait())
	}

	var cuts, forgotten int
	logged := make(chan struct{})
	go func() {
		defer close(logged)
		for log.Scan() {
			cuts += len(cutLine.FindAllString(log.Text(), 1))
			forgotten += strings.Count(log.Text(), forgottenWarning)
		}
	}()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: c.workers}}
	r, err := drive(ctx, c, client, "http://"+address, p)
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", proxy.Process.Pid)) // Other systems have none.
	if match := peak.FindSubmatch(status); match != nil {
		r.resident = string(match[1])
	}
	client.CloseIdleConnections()
	stop()
	<-logged
	_ = proxy.Wait() // It reports that it was stopped.
	r.way, r.cuts, r.unreported, r.forgotten = "proxy", cuts, max(r.breaks-cuts, 0), forgotten
	return r, err
}
