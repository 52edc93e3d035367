// Package decode_test measures what reading requests costs: time, waiting for
// locks, and peak memory.
package decode_test

import (
	"encoding/json"
	"fmt"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/wire"
)

// conversation returns a body of a hundred tool rounds, about 130 kB.
func conversation(n int) []byte {
	var body strings.Builder
	fmt.Fprintf(&body, `{"model":"gpt-4o","messages":[{"role":"user","content":"Task %d."}`, n)
	for i := range 100 {
		fmt.Fprintf(&body, `,{"role":"assistant","tool_calls":[{"id":"c%d_%d","type":"function","function":{"name":"read","arguments":"{\"part\":%[2]d}"}}]}`, n, i)
		fmt.Fprintf(&body, `,{"role":"tool","tool_call_id":"c%d_%d","content":"%s"}`, n, i, strings.Repeat(`a line of the file\n`, 55))
	}
	return []byte(body.String() + "]}")
}

func lockWaitSeconds() float64 {
	sample := []metrics.Sample{{Name: "/sync/mutex/wait/total:seconds"}}
	metrics.Read(sample)
	return sample[0].Value.Float64()
}

// BenchmarkSharedDecoder reads 64 conversations from 16 goroutines a core.
//
//	go -C bench test ./decode -run '^$' -bench SharedDecoder
func BenchmarkSharedDecoder(b *testing.B) {
	bodies := make([][]byte, 64)
	for i := range bodies {
		bodies[i] = conversation(i)
	}
	var decoder wire.Decoder
	for _, way := range []struct {
		name string
		read func([]byte) error
	}{
		{"Decoder", func(body []byte) error { _, err := decoder.Decode(winnow.FormatOpenAIChat, body); return err }},
		{"Decode", func(body []byte) error { _, err := wire.Decode(winnow.FormatOpenAIChat, body); return err }},
		{"encoding-json", func(body []byte) error { return json.Unmarshal(body, new(any)) }},
	} {
		b.Run(way.name, func(b *testing.B) {
			var next atomic.Int64
			b.ReportAllocs()
			b.SetBytes(int64(len(bodies[0])))
			b.SetParallelism(16)
			before := lockWaitSeconds()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					if err := way.read(bodies[next.Add(1)%int64(len(bodies))]); err != nil {
						b.Error(err)
					}
				}
			})
			b.ReportMetric((lockWaitSeconds()-before)*1e9/float64(b.N), "lock-wait-ns/op")
		})
	}
}
