// Stored checks that what one version of winnow stored opens in another. It uses
// only the released API, so that both can build it:
//
//	stored write DIR DATABASE   fills the database, and notes in DIR what it holds
//	stored read DIR DATABASE    compares the two
//
// DATABASE is a SQLite file or a postgres:// URL.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/dbtest"
	"github.com/winnow/winnow/memory"
	"github.com/winnow/winnow/store"
)

const (
	summary    = "The tables so far were copied."
	billedOver = 1.3 // the provider's count, over the estimate
)

var (
	options   = winnow.Options{Model: "claude-sonnet-4-5", Budget: 3000}
	reference = regexp.MustCompile(`ref ((?:upto-)?[0-9a-f]{12})`)

	// Each query's best hit is the text that it maps to.
	memories = map[string]string{"buying": "I bought boots.", "北京": "我住在北京。", "order": "Call parseOrder first."}
)

// notes is what the writer leaves for the reader.
type notes struct {
	State json.RawMessage

	// Originals has the text behind each reference in a request that was sent.
	Originals map[string]string

	// Sent is a request with pointers and a ledger, as a loop would feed it back.
	Sent []winnow.Message
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 4 || os.Args[1] != "write" && os.Args[1] != "read" {
		log.Fatal("usage: stored write|read DIR DATABASE")
	}
	ctx, path := context.Background(), filepath.Join(os.Args[2], "notes.json")
	db, closeDB, err := dbtest.Connect(ctx, os.Args[3])
	must(err)
	var n notes
	if os.Args[1] == "write" {
		must(os.WriteFile(path, get(json.Marshal(write(ctx, db))), 0o600))
	} else {
		must(json.Unmarshal(get(os.ReadFile(path)), &n))
		readState(ctx, n)
		readSessions(ctx, db, n)
		readMemory(ctx, db)
	}
	must(closeDB())
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		log.Fatalf("not so: "+format, args...)
	}
}

func history() []winnow.Message {
	messages := []winnow.Message{winnow.System("Be brief."), winnow.User("Copy the tables of Müller & Söhne.")}
	for i := range 60 {
		id := fmt.Sprint("call", i)
		messages = append(messages,
			winnow.ToolCall(id, "copy", fmt.Sprintf(`{"table":"orders_%d"}`, i)),
			winnow.ToolResult(id, strings.Repeat(id+" copied a row\n", 40)))
	}
	return messages
}

// summarizing returns a Compaction whose summariser fails with err, if not nil.
func summarizing(err error) *winnow.Compaction {
	return &winnow.Compaction{Summarizer: func(context.Context, winnow.SummaryRequest) (winnow.Summary, error) {
		return winnow.Summary{Text: summary}, err
	}}
}

func session(ctx context.Context, db store.DB, id string) *store.Session {
	return get(store.Open(ctx, db, store.Key{Namespace: "shop", User: "ann", ID: id}))
}

func write(ctx context.Context, db store.DB) notes {
	opts := options
	opts.State = new(winnow.State)
	report := get(winnow.ApplyStrategy(ctx, summarizing(nil), history(), opts)).Report
	opts.State.Observe(report, int(billedOver*float64(report.After)))

	// One session is given whole histories, and the other message by message.
	get(session(ctx, db, "fit").Fit(ctx, summarizing(nil), history(), options))
	appended := session(ctx, db, "view")
	must(appended.Append(ctx, history()...))
	get(appended.View(ctx, summarizing(nil), options))

	auto := session(ctx, db, "auto")
	n := notes{State: get(json.Marshal(opts.State)), Originals: map[string]string{}}
	n.Sent = get(auto.Fit(ctx, winnow.Auto{}, history(), options)).Messages
	for _, match := range reference.FindAllSubmatch(get(json.Marshal(n.Sent)), -1) {
		n.Originals[string(match[1])] = get(auto.Recall(ctx, string(match[1])))
	}
	expect(len(n.Originals) > 1, "the request has references")

	for id, text := range memories {
		c := memory.Conversation{User: "ann", ID: id, Time: time.Unix(1e9, 0), Messages: []winnow.Message{winnow.User(text)}}
		must(memory.Memory{Index: db, Namespace: "shop"}.AddConversation(ctx, c))
	}
	return n
}

var errPaidTwice = errors.New("a stored summary was asked for again")

func expectSummary(res winnow.Result, err error) {
	must(err)
	expect(slices.ContainsFunc(res.Messages, func(m winnow.Message) bool { return strings.Contains(m.Text(), summary) }), "the summary is sent")
}

func readState(ctx context.Context, n notes) {
	opts := options
	plain, _, err := winnow.Count(history(), opts)
	must(err)
	opts.State = new(winnow.State)
	must(json.Unmarshal(n.State, opts.State))
	corrected, _, err := winnow.Count(history(), opts)
	must(err)
	expect(corrected > plain, "the State corrects the estimate of %d upwards, to %d", plain, corrected)
	expectSummary(winnow.ApplyStrategy(ctx, summarizing(errPaidTwice), history(), opts))
}

func readSessions(ctx context.Context, db store.DB, n notes) {
	for _, id := range []string{"fit", "view", "auto"} {
		stored := get(session(ctx, db, id).History(ctx))
		expect(slices.EqualFunc(stored, history(), winnow.Message.Equal), "session %q has its history", id)
	}
	expectSummary(session(ctx, db, "fit").Fit(ctx, summarizing(errPaidTwice), history(), options))
	expectSummary(session(ctx, db, "view").View(ctx, summarizing(errPaidTwice), options))

	auto := session(ctx, db, "auto")
	for ref, original := range n.Originals {
		expect(get(auto.Recall(ctx, ref)) == original, "%s recalls what it did", ref)
	}
	must(auto.Append(ctx, winnow.Assistant("Done."), winnow.User("Thanks.")))
	view := get(auto.View(ctx, winnow.Auto{}, options))
	expect(view.Messages[len(view.Messages)-1].Text() == "Thanks.", "the session goes on")

	// Old pointers and ledgers can be cut again.
	tighter := options
	tighter.Budget /= 3
	again := get(winnow.ApplyStrategy(ctx, winnow.Auto{}, n.Sent, tighter))
	expect(again.Report.Cut && again.Report.After <= tighter.Budget, "a request that was fed back is cut: %s", again.Report)
}

func readMemory(ctx context.Context, db store.DB) {
	for query, text := range memories {
		hits := get(memory.Memory{Index: db, Namespace: "shop"}.Search(ctx, memory.Query{User: "ann", Text: query}))
		expect(len(hits) > 0 && hits[0].Text == text, "%q finds %q, in %v", query, text, hits)
	}
}
